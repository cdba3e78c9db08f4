#!/usr/bin/env bash
# Stage 0 for LibriSpeech, which it can download.
# Usage: local/librispeech.sh --corpus DIR [options] <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit prepare-librispeech "$@"
