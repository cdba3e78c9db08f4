#!/usr/bin/env bash
# Sanderson (2002) on NTIMIT or TIMIT: stages 0 to 7, then the paper's experiments.
prepare=local/ntimit.sh
default_config=sanderson
how_to_obtain="NTIMIT is licensed by the Linguistic Data Consortium as LDC93S2, and TIMIT as LDC93S1."
corpus_options=('--impostors N of each gender (default: 10)')
# shellcheck source=../../run.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../../run.sh"

if in_stage 8 "Table 1: the number of Gaussians" && trains cohort_gmm; then
  step sweep.sh table1 data exp/table1
fi

if in_stage 9 "Figures 5 to 7: features in white noise" && trains cohort_gmm; then
  step sweep.sh noise data exp/white_noise
fi

if in_stage 10 "The same features in babble and car noise" && trains cohort_gmm; then
  for noise in babble car; do
    step sweep.sh --set "test_distortion.noise=$noise" noise data "exp/${noise}_noise"
  done
fi
