#!/usr/bin/env bash
# Stage 0 for NIST SRE 2010, with SRE 2004 as the background.
# Usage: local/sre10.sh --corpus DIR [options] <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit prepare-sre10 "$@"
