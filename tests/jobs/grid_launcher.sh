#!/usr/bin/env bash
# A stand-in for Kaldi's queue.pl and slurm.pl, with the habits that matter to svkit: it reads
# conf/grid.conf or --config, joins the line for bash, replaces JOB as text, passes on only PATH,
# writes its directory into the script unquoted, sources ./path.sh there, and never cancels a job.
config=conf/grid.conf
while [[ $1 == --* ]]; do
  if [ "$1" = --config ]; then config=$2; fi
  shift 2
done
grep -q '^command' "$config" || exit 1
echo "$*" >>"$GRID_RECORD"
last=${1##*:} log=$2
shift 2
queue=${log%/*}/q
mkdir -p "${queue/\/log\/q//q}"
line="cd $(pwd -P) && . ./path.sh"
work="( $* ) >$log 2>&1"
set -m # Like a scheduler's, the jobs are beyond the caller's reach.
for job in $(seq "$last"); do
  env -i PATH="$PATH" bash -c "$line && ${work//JOB/$job}" &
done
status=0
for pid in $(jobs -p); do wait "$pid" || status=1; done
exit $status
