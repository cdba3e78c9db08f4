#!/usr/bin/env bash
# Stage 0 for VoxCeleb1.
# Usage: local/voxceleb.sh --corpus DIR [options] <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit prepare-voxceleb "$@"
