#!/usr/bin/env bash
# Stage 0 for a folder of recordings, a table of them, or a Kaldi data directory.
# Usage: local/folder.sh --corpus DIR [--train-corpus DIR] [--trials FILE] ... <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit prepare-folder "$@"
