#!/usr/bin/env bash
# Stage 1: compute static features, and write the data directory's feats.scp.
# Usage: steps/make_features.sh [--config C] [--nj N] [--cmd CMD] <data-dir> [<out-dir>]
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step make_features "$@"
