#!/usr/bin/env bash
# An experiment: stages 1 to 6 for each point of a sweep, then a table, a CSV and plots.
# Usage: steps/sweep.sh [--config C] [--nj N] [--cmd CMD] <sweep> <data-dir> <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit sweep "$@"
