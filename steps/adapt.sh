#!/usr/bin/env bash
# Part of stage 6 with --adapt-corpus: adapt a model to unlabelled recordings of the tests' setting.
# Usage: steps/adapt.sh [--config C] <model.svkit> <recordings> <out-dir>
# shellcheck source=path.sh
. "$(dirname -- "$0")/../path.sh" && exec svkit step adapt "$@"
