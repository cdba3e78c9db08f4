#!/usr/bin/env bash
# Set up the environment and run the tests on every core. Arguments go to pytest.
# Tests that need Kaldi, Slurm, ffmpeg or ../shared skip, saying so, where those are absent.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."
SVKIT_EXTRAS=${SVKIT_EXTRAS:-test}
. ./path.sh
# Tests that copy the tree use this environment, and do not each build their own.
export SVKIT_PYTHON=$SVKIT_INTERPRETER
exec "$SVKIT_PYTHON" -m pytest --numprocesses auto --dist worksteal -q -rfEs "$@"
