# shellcheck shell=bash
# Kaldi's option parsing, for scripts of your own. Give each option a default, then source this:
#
#   nj=4             # Parallel jobs.
#   skip_bad=false   # An option that starts as true or false takes only those words.
#   . utils/parse_options.sh
#
# `--nj 8` or `--nj=8` then sets nj, `--skip-bad true` sets skip_bad, and "$@" keeps the arguments
# after the options. Values are never evaluated. `--help` prints $help_message, or else the script's
# opening comment and its options. `--config FILE` is sourced first, as in Kaldi, so that the
# command line wins; but a script with a `config` option just receives svkit's NAME or YAML file.

parse_options_fail() {
  printf '%s: error: %s; see --help\n' "$0" "$1" >&2
  exit 2
}

parse_options_help() {
  if [ -n "${help_message:-}" ]; then
    printf '%s\n' "$help_message"
    return
  fi
  awk '
    NR == 1 && /^#!/ { next }
    !body && sub(/^# ?/, "") { print; next }
    { body = 1 }
    /parse_options\.sh/ { exit }
    /^[a-z][a-z0-9_]*=/ {
      name = value = $0; note = ""
      sub(/=.*/, "", name); gsub(/_/, "-", name); sub(/^[^=]*=/, "", value)
      if (match(value, /[ \t]+# */)) {
        note = substr(value, RSTART + RLENGTH) " "; value = substr(value, 1, RSTART - 1)
      }
      if (!options++) print "\noptions:"
      printf "  --%-18s %s(default: %s)\n", name, note, value == "" ? "none" : value
    }' "$0"
}

# Source the file after --config, unless it is one of svkit's.
parse_options_config() {
  if [ -n "${config+set}" ]; then
    case $1 in *.yaml | *.yml) return ;; esac
    [ -f "$1" ] || return 0
  fi
  [ -f "$1" ] || parse_options_fail "--config: there is no file $1"
  # shellcheck source=/dev/null
  case $1 in /*) . "$1" ;; *) . "./$1" ;; esac
}

# Locals have a prefix, so that they hide none of the script's options.
parse_options_set() {
  local parse_options_name=${1#--}
  parse_options_name=${parse_options_name//-/_}
  # Spelt out, because in some locales a-z takes in capitals, and --PATH must be no option.
  case $parse_options_name in
    "" | [0-9]* | *[!abcdefghijklmnopqrstuvwxyz0-9_]*) parse_options_fail "there is no option $1" ;;
  esac
  if [ -z "${!parse_options_name+set}" ]; then
    [ "$1" = --config ] || parse_options_fail "there is no option $1"
    return
  fi
  case ${!parse_options_name} in true | false)
    [ "$2" = true ] || [ "$2" = false ] || parse_options_fail "$1 takes true or false, not '$2'" ;;
  esac
  [ "$1" != --cmd ] || [ -n "$2" ] || parse_options_fail "--cmd is empty"
  printf -v "$parse_options_name" %s "$2"
}

parse_options_pairs=()
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) parse_options_help; exit 0 ;;
    --) shift; break ;;
    --*=*) parse_options_pairs+=("${1%%=*}" "${1#*=}"); shift ;;
    --*)
      [ $# -ge 2 ] || parse_options_fail "$1 needs a value"
      parse_options_pairs+=("$1" "$2"); shift 2 ;;
    *) break ;;
  esac
done
for ((parse_options_i = 0; parse_options_i < ${#parse_options_pairs[@]}; parse_options_i += 2)); do
  if [ "${parse_options_pairs[parse_options_i]}" = --config ]; then
    parse_options_config "${parse_options_pairs[parse_options_i + 1]}"
  fi
done
for ((parse_options_i = 0; parse_options_i < ${#parse_options_pairs[@]}; parse_options_i += 2)); do
  parse_options_set "${parse_options_pairs[@]:parse_options_i:2}"
done
unset parse_options_pairs parse_options_i
