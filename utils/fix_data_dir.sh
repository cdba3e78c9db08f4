#!/usr/bin/env bash
# Kaldi's name for `svkit fix-data-dir`.
set -euo pipefail
# shellcheck source=path.sh
. "$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/path.sh"
exec svkit fix-data-dir "$@"
