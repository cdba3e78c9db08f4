#!/usr/bin/env bash
# Stage 0 for MOBIO's phone recordings.
# Usage: local/mobio.sh --corpus DIR [options] <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit prepare-mobio "$@"
