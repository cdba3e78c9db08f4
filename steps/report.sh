#!/usr/bin/env bash
# Stage 7: write index.html, results.json and the plots.
# Usage: steps/report.sh [--config C] <final-dir> <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step report "$@"
