#!/usr/bin/env bash
# Kaldi's name and order for `svkit combine-data-dirs`: the output comes first.
set -euo pipefail
# shellcheck source=path.sh
. "$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/path.sh"
if [ $# -lt 2 ]; then
  echo "usage: $0 OUT_DIR DATA_DIR..."
  case ${1:-} in -h | --help) exit 0 ;; *) exit 2 ;; esac
fi
exec svkit combine-data-dirs --output-first "$@"
