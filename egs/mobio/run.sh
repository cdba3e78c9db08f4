#!/usr/bin/env bash
# García Perera et al. (2011) on MOBIO: stages 0 to 7 run system 2, then come the experiments.
prepare=local/mobio.sh
default_config=system2
how_to_obtain="Idiap gives MOBIO out under a research licence, at https://www.idiap.ch/dataset/mobio."
corpus_options=(
  '--protocol NAME phase1 (the default), mobile0, mobile0-male or mobile0-female'
  '--enrol-shots LETTERS the shots of the first session that enrol (default: p)'
  '--probe-shots LETTERS the shots of the other sessions that are tested (default: rf)'
  "--speakers WHICH listed (the default: the 150 of Idiap's protocols) or all"
)
# shellcheck source=../../run.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../../run.sh"

if in_stage 8 "Table 2: systems 1 and 2" && trains gmm_ubm; then
  step sweep.sh table2 data exp/table2
fi

if in_stage 9 "The size of the UBM" && trains gmm_ubm; then
  step sweep.sh ubm_size data exp/ubm_size
fi
