#!/usr/bin/env bash
# Build the wheel, install it in a clean environment outside the checkout, and run the demo from
# `svkit init`, then `enrol` and `verify`. Check that installing through git gives a tree too.
# usage: wheel.sh [PYTHON]
set -euo pipefail
root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONDONTWRITEBYTECODE "${!SVKIT_@}"
export PYTHONPATH=$root/tests/site # Deprecation warnings are errors.

"${1:-python3}" -m venv env
env/bin/python --version
env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$root"
wheels=(dist/svkit-*.whl)
env/bin/pip install --quiet --no-compile "${wheels[0]}[shorten,onnx]"
env/bin/svkit init "my recipes"

# Each tracked file of the tree has arrived, with its links and executable bits.
git -C "$root" ls-files -z run.sh path.sh conf steps utils local egs ':!utils/build_venv.py' |
  while IFS= read -r -d '' file; do
    ours=$root/$file copy="my recipes/$file"
    if [ -L "$ours" ]; then
      [ "$(readlink "$ours")" = "$(readlink "$copy")" ]
    else
      cmp "$ours" "$copy" && { [ ! -x "$ours" ] || [ -x "$copy" ]; }
    fi || { echo "$0: svkit init does not reproduce $file" >&2; exit 1; }
  done

"my recipes/run.sh"
test -s "my recipes/demo/exp/report/index.html"
test ! -e "my recipes/.venv"

model="my recipes/demo/exp/model.svkit" speaker="my recipes/demo/corpus/f01"
env/bin/svkit enrol "$model" speakers.db Alice "$speaker"/session1/*.wav
env/bin/svkit verify "$model" speakers.db Alice "$speaker/session2/take1.wav"

if ! env/bin/python -c 'import onnxruntime' 2>/dev/null; then
  if "my recipes/run.sh" --config fused 2>network.log; then exit 1; fi
  grep 'install Python 3.14' network.log
fi

uri=$(python3 -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$root")
env/bin/pip install --quiet --no-deps --force-reinstall "git+$uri"
env/bin/svkit init from-git
from-git/run.sh --help >/dev/null
