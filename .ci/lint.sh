#!/usr/bin/env bash
# Check style, types, shell scripts and the direction of imports. All checks run, whatever fails.
set -uo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." || exit
SVKIT_EXTRAS=${SVKIT_EXTRAS:-test,lint}
. ./path.sh || exit

scripts=(.ci/run utils/svkit)
while IFS= read -r -d '' file; do
  [ -L "$file" ] || scripts+=("$file")
done < <(git ls-files -z --cached --others --exclude-standard '*.sh')

status=0
ruff check . || status=1
ruff format --check . || status=1
"$SVKIT_INTERPRETER" -m mypy || status=1
"$SVKIT_INTERPRETER" -m mypy utils || status=1
shellcheck --external-sources --source-path=SCRIPTDIR "${scripts[@]}" || status=1
lint-imports --no-cache --no-logo || status=1
exit $status
