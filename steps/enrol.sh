#!/usr/bin/env bash
# Stage 4: make a model for each speaker, and write models.scp.
# Usage: steps/enrol.sh [--config C] [--nj N] [--cmd CMD] <background-dir> <data-dir> <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step enrol "$@"
