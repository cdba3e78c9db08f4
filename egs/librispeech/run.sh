#!/usr/bin/env bash
# LibriSpeech: trained on its train-* parts, with trials across chapters in test-* or dev-*.
prepare=local/librispeech.sh
how_to_obtain="Name a copy of LibriSpeech, or name a new folder and add --download mini (460 MB from https://www.openslr.org/31/)."
corpus_options=(
  '--corpus PATH a copy of LibriSpeech, or where to download it to'
  '--download PARTS mini, or some of dev-clean,test-clean,train-clean-100'
  "--mirror URL in place of OpenSLR's resources folder"
  '--eval-parts PARTS the parts to evaluate on, with commas between (default: test-*, or dev-*)'
)
# shellcheck source=../../run.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../../run.sh"
