#!/usr/bin/env bash
# The stages of every recipe. `./run.sh --help` lists the options; without any, a demo runs.
set -euo pipefail
# shellcheck source=utils/stages.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/utils/stages.sh"
start_run "$@" # From here on, the current directory is the work directory.

extract_features() {
  for name in $(data_sets); do step make_features.sh --role "$name" "data/$name"; done
}

find_speech() {
  for name in $(data_sets); do step compute_vad.sh "data/$name"; done
  for list in $(trial_lists); do
    find_list "$list"
    step check_trials.sh "$enrol" "$test" "$trials" ${train:+"$train"}
  done
}

train_background() {
  step train_background.sh ${model:+--model "$model"} ${train:+"$train"} "$exp/background"
}

enrol_speakers() {
  tests=()
  for name in $(data_sets); do
    case $name in *test) tests+=(--for "data/$name") ;; esac
  done
  for list in $(trial_lists); do
    find_list "$list"
    step enrol.sh "${tests[@]}" "$exp/background" "$enrol" "$exp/$models"
  done
}

score_trials() {
  for list in $(trial_lists); do
    find_list "$list"
    step score.sh --background "$exp/background" "$exp/$models" "$test" "$trials" \
      "$exp/raw_scores/$list"
  done
}

calibrate_scores() {
  for list in $(evaluation_lists); do
    find_list "$list"
    more=(--trials "$trials" ${cohort:+--cohort "$cohort"})
    [ -z "$dev" ] || more+=(--dev "$dev" --dev-trials data/dev_trials)
    if [ "$list" != eval ]; then more+=(--no-model); elif [ -z "$adapt" ]; then more+=(--copy-to exp); fi
    step calibrate.sh "${more[@]}" "$exp/raw_scores/$list" "$exp/final$suffix"
  done
  [ -z "$adapt" ] || adapt_and_score_again
}

# Run stages 3 to 6 again under exp/adapted, with the model adapted to --adapt-corpus. Afterwards
# $exp, $final_conf, $cohort and $dev refer to the adapted system, for a recipe's later stages.
adapt_and_score_again() {
  local unadapted=exp/final
  if [ -n "$dev" ]; then # The development set calibrates the adapted model, so it must be unseen.
    unadapted=exp/adapted/uncalibrated
    step calibrate.sh --set calibration.method=none --trials data/trials \
      ${cohort:+--cohort "$cohort"} exp/raw_scores/eval "$unadapted"
  fi
  step adapt.sh "$unadapted/model.svkit" "$adapt" exp/adapted/model
  exp=exp/adapted final_conf=exp/adapted/model/conf.yaml adapt='' cohort=''
  dev=${dev:+exp/adapted/${dev#exp/}}
  local model=$exp/model/model.svkit train=''
  local step_options=("${step_options[@]}" --config "$final_conf")
  train_background
  enrol_speakers
  score_trials
  calibrate_scores
}

write_report() {
  for list in $(evaluation_lists); do
    find_list "$list"
    step report.sh --trials "$trials" "$exp/final$suffix" "exp/report$suffix"
  done
}

stage 0 "Prepare the data" prepare_data "$@"

# Where results go, and the optional inputs, as arguments for the steps.
exp=exp final_conf=exp/conf.yaml model=$SVKIT_MODEL adapt=$SVKIT_ADAPT_CORPUS
train='' cohort='' dev=''
if has train; then train=data/train; fi
if has cohort; then cohort=data/cohort; fi
if has dev_test; then dev=exp/raw_scores/dev; fi
if [ -n "${SVKIT_ONLY_CALIBRATES:-}" ]; then dev=exp/raw_scores/eval; fi

stage 1 "Extract features" extract_features
stage 2 "Find the speech" find_speech
stage 3 "Train the background model" train_background
stage 4 "Enrol the speakers" enrol_speakers
stage 5 "Score the trials" score_trials
stage 6 "Normalise, fuse and calibrate" calibrate_scores
stage 7 "Write the report" write_report
