#!/usr/bin/env bash
# Kaldi's name for `svkit validate-data-dir`.
set -euo pipefail
# shellcheck source=path.sh
. "$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/path.sh"
# These flags waive files and an order that svkit does not require.
while [[ ${1:-} =~ ^--no-(feats|text|wav|spk-sort)$ ]]; do shift; done
exec svkit validate-data-dir "$@"
