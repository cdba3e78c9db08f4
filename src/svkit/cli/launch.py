"""Run jobs in Kaldi's manner, here or on Slurm. This is utils/run.py and utils/slurm.py.

  utils/run.py   [options] [JOB=1:N] log-file command...
  utils/slurm.py [options] [JOB=1:N] log-file command...

bash runs the command once for each number, with JOB replaced by it in the command and in the
log's name. The call waits for all jobs, and fails if any did. A failure is named at once.

  --max-jobs-run N   at most N jobs at a time (run.py: by default, the cores available)

run.py ignores all other options. slurm.py takes these, and hands any other to sbatch:

  --mem 2G           memory for each job
  --time 1:30:00     time limit for each job
  --partition NAME   the partition
  --num-threads N    cores for each job
  --gpu N            GPUs for each job
  --stop-on-failure= cancel the other jobs as soon as one fails
"""

from argparse import REMAINDER, ArgumentParser, Namespace

from svkit.jobs.local import run_local
from svkit.jobs.request import parse_request
from svkit.jobs.slurm import run_slurm

_LAUNCHERS = {"local": run_local, "slurm": run_slurm}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("where", choices=_LAUNCHERS, help="where the jobs run")
    parser.add_argument("words", nargs=REMAINDER, help="[options] [JOB=1:N] log-file command...")


def run(args: Namespace) -> None:
    if args.words[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return
    request = parse_request(args.words)
    request.raise_for(_LAUNCHERS[args.where](request))
