#!/usr/bin/env bash
# Stage 5: write each subsystem's raw scores.
# Usage: steps/score.sh [--config C] [--nj N] [--cmd CMD] <models-dir> <data-dir> <trials> <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step score "$@"
