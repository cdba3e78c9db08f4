# shellcheck shell=bash
# What run.sh is written with. A recipe may set these before it sources run.sh:
#   prepare         its stage 0, called as `script --corpus DIR [options] out-dir`
#   default_config  its conf
#   how_to_obtain   what to say when there is no --corpus
#   corpus_options  more options for `prepare`, each as '--flag DIR|FILE|PATH|WORD what it means'
# It may also define the functions stage_N, which replaces stage N from 1 up, and after_stage_N.

# shellcheck source=path.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh"

# Settle the options and start the script again, in its locked work directory, with only the
# corpus options as arguments.
start_run() {
  if [ -z "${SVKIT_STARTED:-}" ]; then
    local option script=$0 recipe=("--default-config=${default_config:-default}")
    recipe+=("--how-to-obtain=${how_to_obtain:-}")
    # shellcheck disable=SC2154 # A recipe may set it.
    for option in ${corpus_options[@]+"${corpus_options[@]}"}; do recipe+=("--option=$option"); done
    case $script in /*) ;; *) script=$PWD/$script ;; esac
    exec svkit start-run "${recipe[@]}" "$script" "$@"
  fi
  # Descriptors of the Python process that started this one: see src/svkit/run/script.py.
  read -r to_python from_python python_stdout python_stderr <<<"$SVKIT_STARTED"
  unset SVKIT_STARTED
  export SVKIT_STAGE=0
  first_environment=$(SVKIT_STAGE='' env) last_stage_seen=0
  step_options=(--config exp/conf.yaml)
  [ -z "$SVKIT_NJ" ] || step_options+=(--nj "$SVKIT_NJ")
  [ -z "$SVKIT_CMD" ] || step_options+=("--cmd=$SVKIT_CMD")
  [ -z "$SVKIT_ALLOW_COMMANDS" ] || step_options+=(--allow-commands)
  [ -z "$SVKIT_SKIP_UNUSABLE" ] || step_options+=(--skip-unusable)
  # Ended by an untrapped signal, bash would give the exit trap the last command's status.
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
  trap '[ $? -ne 0 ] || end_run' EXIT
}

end_run() {
  [ "${SVKIT_FIRST_STAGE:-0}" -gt "$last_stage_seen" ] || return 0
  echo "svkit: error: there is no stage $SVKIT_FIRST_STAGE; this recipe's last is $last_stage_seen" >&2
  exit 2
}

# Succeed if stage $1, titled $2, is to run. A recipe's experiments, from 8 up, are written with this.
in_stage() {
  last_stage_seen=$1
  [ "$1" -ge "${SVKIT_FIRST_STAGE:-0}" ] && [ "$1" -le "${SVKIT_LAST_STAGE:-$1}" ] || return 1
  SVKIT_STAGE=$1
  [ -n "${SVKIT_IN_SWEEP:-}" ] || echo "Stage $1: $2" >&2
}

# Run stage $1, titled $2: the command in the other arguments, or the recipe's own stage_N.
# Before --stage, svkit's steps only check that they are up to date, and nothing else runs.
stage() {
  if in_stage "$1" "$2"; then
    [ "$1" -ne 0 ] || [ -z "$SVKIT_DATA_BY_HAND" ] || return 0
    if [ "$1" -ne 0 ] && is_defined "stage_$1"; then "stage_$1"; else "${@:3}"; fi
    if is_defined "after_stage_$1"; then "after_stage_$1"; fi
  elif [ "$1" -gt 0 ] && [ "$1" -lt "${SVKIT_FIRST_STAGE:-0}" ] && ! is_defined "stage_$1"; then
    SVKIT_STAGE=$1
    "${@:3}"
  fi
}

is_defined() {
  declare -F "$1" >/dev/null
}

# Have the Python process do what the script $1 would with the other arguments. Its `answer` is an
# exit status, or `-` if the script does more than call a tool.
ask_python() {
  { echo $(($# + 1)) && printf '%s\0' "$SVKIT_STAGE" "$@"; } >&"$to_python"
  read -r -u "$from_python" answer || exit
}

# Succeed unless the caller has changed what a program would inherit, or runs it in the background.
is_as_python_started_it() {
  [ "$BASH_SUBSHELL" -eq 0 ] && [ /dev/fd/1 -ef "/dev/fd/$python_stdout" ] &&
    [ /dev/fd/2 -ef "/dev/fd/$python_stderr" ] && [ "$(SVKIT_STAGE='' env)" = "$first_environment" ]
}

# Run the recipe's script $1, or else the shared one.
run_script() {
  local script=$SVKIT_RECIPE/$1 answer=-
  [ -e "$script" ] || script=$SVKIT_ROOT/$1
  if is_as_python_started_it; then ask_python "$script" "${@:2}"; fi
  [ "$answer" = - ] || return "$answer"
  [ "$SVKIT_STAGE" -lt "${SVKIT_FIRST_STAGE:-0}" ] ||
    (cd -- "${script_directory:-.}" && exec "$script" "${@:2}")
}

# Run steps/$1 with the run's conf and job options.
step() {
  run_script "steps/$1" "${step_options[@]}" "${@:2}"
}

# Fill data/ by the recipe's preparation script. As in Kaldi, that runs in the recipe's directory,
# so it can call utils/... and local/... wherever the work directory is.
prepare_data() {
  local answer script_directory=$SVKIT_RECIPE
  run_script "${prepare:-local/folder.sh}" "$@" "$PWD/exp/prepared"
  ask_python "" prepared
  return "$answer"
}

# Succeed if this run uses the data set $1. A given model brings its own background and cohort.
has() {
  case $1 in train | cohort) [ -z "$SVKIT_MODEL" ] || return 1 ;; esac
  [ -f "data/$1/utt2spk" ]
}

# Succeed if this run trains the model family $1 alone, as an experiment on its settings needs.
trains() {
  [ -z "$SVKIT_MODEL" ] && [ "$SVKIT_FAMILIES" = "$1" ] && return
  echo "Skipped: this experiment is for a run that trains the family $1." >&2
  return 1
}

# Print the data sets that this run uses.
data_sets() {
  local name
  for name in train cohort enrol test data/*_enrol data/*_test; do
    if has "${name#data/}"; then echo "${name#data/}"; fi
  done
}

# Print the names of the trial lists: `eval` for data/trials, and NAME for each data/NAME_trials.
trial_lists() {
  local file
  echo eval
  for file in data/*_trials; do
    [ ! -f "$file" ] || basename "$file" _trials
  done
}

evaluation_lists() {
  trial_lists | grep -vx dev
}

# Set trials, enrol, test, models and suffix for the list $1. Without data directories of its own,
# it shares those of data/trials.
# shellcheck disable=SC2034 # run.sh reads them.
find_list() {
  trials=data/$1_trials enrol=data/enrol test=data/test models=models/eval suffix=_$1
  [ "$1" != eval ] || trials=data/trials suffix=''
  if has "$1_enrol"; then enrol=data/$1_enrol models=models/$1; fi
  if has "$1_test"; then test=data/$1_test; fi
}
