#!/usr/bin/env bash
# Stage 2: find the speech, and write the data directory's vad.scp.
# Usage: steps/compute_vad.sh [--config C] [--nj N] [--cmd CMD] <data-dir> [<out-dir>]
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step compute_vad "$@"
