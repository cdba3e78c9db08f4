#!/usr/bin/env bash
# Stage 0 for NTIMIT, TIMIT or a stand-in, with the protocol of Sanderson (2002).
# Usage: local/ntimit.sh --corpus DIR [options] <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit prepare-ntimit "$@"
