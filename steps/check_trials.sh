#!/usr/bin/env bash
# Check, before anything is trained, that no trial needs unusable or training audio.
# Usage: steps/check_trials.sh <enrol-data-dir> <test-data-dir> <trials> [<train-data-dir>]
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step check_trials "$@"
