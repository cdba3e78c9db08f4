# shellcheck shell=bash
# Source this file to get `svkit` and the launchers on PATH, Kaldi's locale, and one thread a job.
# In a checkout, the first use builds .venv with the Python that .python-version names.
#   SVKIT_PYTHON  an interpreter that already has svkit; nothing is built
#   SVKIT_EXTRAS  further extras of pyproject.toml for .venv, such as "test,lint"

# Set SVKIT_ROOT to the directory that really holds the file $1, which each recipe links to.
svkit_find_root() {
  local file=$1 target
  case $file in /*) ;; *) file=$PWD/$file ;; esac
  while [ -L "$file" ]; do
    target=$(readlink "$file")
    case $target in /*) file=$target ;; *) file=${file%/*}/$target ;; esac
  done
  SVKIT_ROOT=$(cd -P "${file%/*}/" && pwd)
}

# Print the path of Python $1, or else of a later version, if PATH has one.
svkit_select_python() {
  local comparison directory python
  for comparison in '==' '>'; do
    # In a checkout, pyenv's shims fail unless pyenv has the version in .python-version.
    for directory in "$SVKIT_ROOT" /; do
      for python in "python$1" python3 python python3.15; do
        (cd "$directory" && "$python" -I -c "import sys
sys.version_info[:2] $comparison (${1/./, }) or sys.exit(1)
print(sys.executable)") 2>/dev/null && return
      done
    done
  done
  return 1
}

# Build .venv unless it was completed for this .python-version and this pyproject.toml, whose
# [tool.*] tables do not count.
svkit_need_venv() {
  local stamp=$SVKIT_ROOT/.venv/ready${SVKIT_EXTRAS:+-$SVKIT_EXTRAS} python version
  version=$(tr -d '[:space:]' <"$SVKIT_ROOT/.python-version") || return
  if [ -x "$SVKIT_INTERPRETER" ] && [ -f "$stamp" ] &&
    [ "$(<"$stamp")" = "$(echo "$version" && sed '/^\[tool\./,$d' "$SVKIT_ROOT/pyproject.toml")" ]; then
    return 0
  fi
  case ${SLURM_ARRAY_TASK_ID:-${SGE_TASK_ID:-}} in [0-9]*)
    echo "svkit: error: a job does not build .venv; first source $SVKIT_ROOT/path.sh yourself" >&2
    return 1 ;;
  esac
  if ! python=$(svkit_select_python "$version"); then
    echo "svkit: error: there is no Python $version or later on PATH; install Python $version" >&2
    return 1
  fi
  "$python" -I "$SVKIT_ROOT/utils/build_venv.py" "$version" "${SVKIT_EXTRAS:-}"
}

# Set SVKIT_INTERPRETER, which `utils/svkit` runs.
svkit_find_python() {
  if [ -n "${SVKIT_PYTHON:-}" ]; then
    SVKIT_INTERPRETER=$(command -v "$SVKIT_PYTHON") || SVKIT_INTERPRETER=$SVKIT_PYTHON
    case $SVKIT_INTERPRETER in /*) ;; *) SVKIT_INTERPRETER=$PWD/$SVKIT_INTERPRETER ;; esac
  elif [ -f "$SVKIT_ROOT/.svkit-python" ]; then # Written by `svkit init`.
    SVKIT_INTERPRETER=$(<"$SVKIT_ROOT/.svkit-python")
  else
    SVKIT_INTERPRETER=$SVKIT_ROOT/.venv/bin/python
    svkit_need_venv || return
    # Its modules are compiled at their first import; if that is not kept, every step repeats it.
    unset PYTHONDONTWRITEBYTECODE
  fi
  [ -x "$SVKIT_INTERPRETER" ] && return
  echo "svkit: error: there is no interpreter $SVKIT_INTERPRETER;" \
    "set SVKIT_PYTHON to a Python in which svkit is installed" >&2
  return 1
}

svkit_set_up() {
  svkit_find_root "$1" || return
  case $SVKIT_ROOT in *:*)
    echo "svkit: error: PATH cannot hold $SVKIT_ROOT, because of the colon; rename it" >&2
    return 1 ;;
  esac
  svkit_find_python || return

  local first=$SVKIT_ROOT/utils bin=${SVKIT_INTERPRETER%/*}
  if [ -f "$bin/../pyvenv.cfg" ]; then first=$first:$bin; fi
  case $PATH in "$first":*) ;; *) PATH=$first:$PATH ;; esac
  export PATH SVKIT_ROOT SVKIT_INTERPRETER
  # Kaldi's tables are sorted by bytes. Names are UTF-8 all the same.
  export LC_ALL=C PYTHONUTF8=1
  # The parallelism is in the jobs.
  export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1
}

svkit_set_up "${BASH_SOURCE[0]:-$0}"
