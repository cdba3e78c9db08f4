#!/usr/bin/env bash
# Stage 6: normalise, fuse and calibrate; write scores.txt, trials and model.svkit.
# Usage: steps/calibrate.sh [--config C] [--nj N] [--cmd CMD] [--dev <scores-dir>] <scores-dir> <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step calibrate "$@"
