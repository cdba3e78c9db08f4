#!/usr/bin/env bash
# García Perera et al. (2011) on NIST SRE 2010, with UBMs from SRE 2004.
prepare=local/sre10.sh
default_config=techila
how_to_obtain="The Linguistic Data Consortium licenses SRE 2010 as LDC2017S06, and SRE 2004, for --train-corpus, as LDC2006S44."
corpus_options=(
  '--train-corpus CORPUS... SRE 2004, if it is not under the corpus; or any other background'
  '--protocol NAME core, or extended (the default if only its lists exist)'
  '--keys DIR the keys, if they are not under the corpus'
  '--model-list FILE in place of core.trn'
  '--index FILE in place of core-core.ndx'
  '--trial-key FILE in place of core-core.trialkey.csv'
  '--model-key FILE in place of core.modelkey.csv'
  "--train-lists NAMES SRE 2004's lists to train on, with commas between (default: 1side)"
  "--speaker-list FILE SRE 2004's speakers, as lines '1234 f sre2004 tabc A'"
)
# shellcheck source=../../run.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../../run.sh"

# Stage 0 writes the conditions only if there is a key, and the index only for NIST's own trials.
if [ -f data/trial2cond ] && in_stage 8 "Table 3: the nine conditions"; then
  svkit sre-table "$exp/final" exp/table3
fi

if [ -f data/index ] && in_stage 9 "Write the submission"; then
  # The key may label fewer trials than the index holds. If it does not, the scores are reused.
  step score.sh --config "$final_conf" "$exp/models/eval" data/test data/index \
    "$exp/raw_scores/index"
  step calibrate.sh --config "$final_conf" ${dev:+--dev "$dev"} ${cohort:+--cohort "$cohort"} \
    --no-model "$exp/raw_scores/index" "$exp/final_index"
  svkit sre-submission "$exp/final_index" data exp/submission.txt
fi
