#!/usr/bin/env bash
# Stage 3: train each subsystem's UBM, cohort pool, subspaces and back end.
# Usage: steps/train_background.sh [--config C] [--nj N] [--cmd CMD] <data-dir> <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step train_background "$@"
