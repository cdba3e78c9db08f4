"""Running a launcher's request as one Slurm job array.

`sbatch --wait` reports success when a pending job was cancelled, and `sacct` needs accounting. So
each job leaves its exit status in a file, and `squeue` explains the jobs that leave none.
"""

import os
import re
import shlex
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

from svkit.errors import SvkitError, UsageError
from svkit.jobs.guard import Guard, temporary_directory
from svkit.jobs.logs import FILE_SYSTEM_LAG_SECONDS, describe_exit
from svkit.jobs.progress import Meter
from svkit.jobs.request import BASH, Request

_SCRIPT = """\
#!/usr/bin/env bash
variable={variable} log={log} command={command} statuses={statuses}
job=$SLURM_ARRAY_TASK_ID
if [ -n "$variable" ]; then log=${{log//$variable/$job}} command=${{command//$variable/$job}}; fi
cd -- {cwd} && exec >>"$log" 2>&1 || exit
printf '# %s\\n' "$command" "Running on $HOSTNAME as Slurm job ${{SLURM_ARRAY_JOB_ID}}_$job"
printf '# Started at %s\\n#\\n' "$(date)"
{bash} "$command"
status=$?
echo "# Accounting: time=$SECONDS threads=${{SLURM_CPUS_PER_TASK:-1}}"
echo "# Ended (code $status) at $(date), elapsed time $SECONDS seconds"
: >"$statuses/$job.$status"
exit $status
"""
_ENDINGS = {
    "TIMEOUT": "timed out; raise the launcher's --time",
    "DEADLINE": "timed out at its deadline",
    "OUT_OF_MEMORY": "ran out of memory; raise the launcher's --mem",
    "CANCELLED": "was cancelled",
    "PREEMPTED": "was killed to make room for another job",
    "NODE_FAIL": "was killed by the failure of its node",
    "BOOT_FAIL": "could not start on its node",
    "FAILED": "was killed",
    "COMPLETED": "left no exit status; do all nodes share this directory?",
    "": "was cancelled",  # Slurm keeps no record of a job that never left the array's queue.
}
# Slurm accepts such a job, and then leaves it pending for ever. PartitionNodeLimit is not among
# these, because it can also mean that the nodes are down or drained.
_HOPELESS = re.compile(r"Partition(TimeLimit|Config)|BadConstraints|MaxMemPerLimit|\w+PerJob\w*")
# Any other reason for waiting is shown. JobArrayTaskLimit is the user's own --max-jobs-run.
_ORDINARY = {"None", "Priority", "Resources", "JobArrayTaskLimit"}
_CANCEL = 'scancel --name="$0" $(cat "$1/cluster"); rm -rf "$1"'
_POLL_SECONDS = 0.05
_OUTAGE_SECONDS = 600.0


def run_slurm(request: Request) -> dict[int, str]:
    """Submit the jobs and wait for them all; return what happened to those that failed."""
    options = sbatch_options(request)
    if not shutil.which("sbatch"):
        raise SvkitError("there is no sbatch on PATH; work on a Slurm node, or use utils/run.py")
    for job in request.numbers:
        request.log(job).parent.mkdir(parents=True, exist_ok=True)
        request.log(job).write_bytes(b"")
    with temporary_directory(request.log(request.numbers[0]).parent) as statuses:
        # A name of its own lets the array be cancelled even before sbatch has given its number.
        name = re.sub(r"[^\w.-]", "_", request.title, flags=re.ASCII) + statuses.name
        asked = request.options.get("--clusters") or request.options.get("-M")
        _note_cluster(statuses, asked)
        cancel = ["sh", "-c", _CANCEL, name, str(statuses)]
        with closing(Guard(cancel)) as guard:
            array = None
            try:
                number, cluster = _submit(
                    request, [*options, f"--job-name={name}"], statuses, guard
                )
                array = _Array(number, _note_cluster(statuses, cluster), request, statuses)
                return array.wait()
            finally:
                if array is None or array.unfinished:
                    _call(*cancel, guard=guard)


def _note_cluster(statuses: Path, cluster: str | None) -> list[str]:
    """Return the option that names the array's cluster, and leave it where `_CANCEL` looks."""
    option = [f"--clusters={cluster}"] if cluster else []
    (statuses / "cluster").write_text("".join(option))
    return option


def sbatch_options(request: Request) -> list[str]:
    """Return the request's options as sbatch takes them. Those that Kaldi lacks pass unchanged."""
    array = f"--array={request.numbers[0]}-{request.numbers[-1]}"
    words = []
    for name, value in request.options.items():
        match name, value:
            case ("--mem" | "--gpu", "0") | ("-V" | "-sync" | "--stop-on-failure", _):
                pass
            case "--max-jobs-run", _:
                array += f"%{value}"
            case "--num-threads" | "-pe", _:
                words.append(f"--cpus-per-task={value.rpartition(' ')[2]}")
            case "--gpu", _:
                words.append(f"--gres=gpu:{value}")
            case "--config", _:
                raise UsageError(
                    "slurm.py reads no --config; give it sbatch's options, as in --partition NAME"
                )
            case _, "":
                words.append(name)
            case _:
                words += [f"{name}={value}"] if name.startswith("--") else [name, value]
    return ["--export=ALL", "--ntasks=1", *words, array]


def _submit(request: Request, options: list[str], statuses: Path, guard: Guard) -> tuple[str, str]:
    """Return the array's number, and its cluster if sbatch names one, as under --clusters."""
    texts = {
        "variable": request.variable,
        "log": request.log_pattern,
        "command": request.command_pattern,
        "statuses": str(statuses),
        "cwd": str(Path.cwd()),
    }
    script = _SCRIPT.format(bash=shlex.join(BASH), **{k: shlex.quote(v) for k, v in texts.items()})
    output = f"--output={_output_pattern(request)}"
    done = _call(
        "sbatch", "--parsable", "--open-mode=append", output, *options, script=script, guard=guard
    )
    if done.returncode or not (array := re.search(r"^(\d+);?(\S*)", done.stdout, re.MULTILINE)):
        raise SvkitError(f"Slurm refused the jobs of {request.title}: {done.stderr.strip()}")
    return array[1], array[2]


def _output_pattern(request: Request) -> str:
    """Return the logs' name for Slurm's own remarks, such as why it killed a job."""
    log = request.log_pattern.replace("%", "%%")
    if request.variable:
        log = log.replace(request.variable, "%a")
    pattern = str(Path(str(Path.cwd()).replace("%", "%%"), log))
    return os.devnull if "\\" in pattern else pattern  # Slurm cannot be given a backslash.


def _call(
    *command: str, script: str = "", guard: Guard | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        input=script,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        # A user's defaults for squeue could hide jobs, which would then seem to have ended.
        env={k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))},
        process_group=guard.group if guard else None,
    )


class _Array:
    """A submitted array, followed until each of its jobs has succeeded or failed."""

    def __init__(self, number: str, cluster: list[str], request: Request, statuses: Path) -> None:
        self._number, self._cluster = number, cluster
        self._request, self._statuses = request, statuses
        self._meter = Meter(request.title, len(request.numbers))
        self._reasons = set(_ORDINARY)
        self.unfinished = set(request.numbers)
        self._failures: dict[int, str] = {}
        self._ended_at: dict[int, float] = {}
        self._start = self._answered = time.monotonic()

    def wait(self) -> dict[int, str]:
        due = self._start + 1
        stop = "--stop-on-failure" in self._request.options
        while self.unfinished and not (stop and self._failures):
            time.sleep(_POLL_SECONDS)
            before, failed = len(self.unfinished), len(self._failures)
            # The queue is asked first, so that a job seen to have ended has written its file.
            states = self._states() if time.monotonic() >= due else None
            files = (path.name.partition(".") for path in self._statuses.glob("*.*"))
            exits = {int(job): int(status) for job, _, status in files}
            self.unfinished -= {job for job, status in exits.items() if status == 0}
            if states is not None:
                for job in sorted(self.unfinished):
                    self._judge(job, states.get(job, ""), exits.get(job))
            if (now := time.monotonic()) >= due:
                due = now + min(max((now - self._start) / 20, 1), 10)  # Spare the controller.
            if any(exits.get(job) for job in self.unfinished):
                due = min(due, now + 1)  # A job has failed, and the queue will say how.
            if self.unfinished and not stop:
                for job, ending in list(self._failures.items())[failed:]:
                    self._meter.warn(self._request.failure(job, ending))
            self._meter.add(before - len(self.unfinished))
        self._meter.clear()
        return self._failures

    def _judge(self, job: int, state: str, status: int | None) -> None:
        if state not in _ENDINGS:
            self._ended_at.pop(job, None)
            return
        if state in ("COMPLETED", "FAILED", "") and status is not None:
            ending = describe_exit(status)
        else:
            waited = time.monotonic() - self._ended_at.setdefault(job, time.monotonic())
            if state in ("COMPLETED", "") and waited < FILE_SYSTEM_LAG_SECONDS:
                return
            ending = _ENDINGS[state]
        self.unfinished.remove(job)
        self._failures[job] = f"{ending} (Slurm job {self._number}_{job}: {state or 'gone'})"

    def _states(self) -> dict[int, str] | None:
        """Return the state of each job that Slurm remembers, or None if it does not answer."""
        options = ["-h", "-r", "-t", "all", "-j", self._number, "-o", "%K|%T|%P|%r"]
        done = _call("squeue", *self._cluster, *options)
        if done.returncode and "Invalid job id" not in done.stderr:
            if time.monotonic() - self._answered > _OUTAGE_SECONDS:
                raise SvkitError(f"Slurm has stopped answering: {done.stderr.strip()}")
            return None
        self._answered = time.monotonic()
        rows = re.findall(r"^(\d+)\|(\w+)\|(.*?)\|(.*)", done.stdout, re.MULTILINE)
        for _, state, partitions, reason in rows:
            # With a choice of partitions, the reason may hold for just one of them.
            if state == "PENDING" and "," not in partitions and _HOPELESS.fullmatch(reason):
                raise SvkitError(
                    f"Slurm will never start the jobs of {self._request.title} ({reason}); "
                    "ask for less, or for another --partition"
                )
            if state not in (*_ENDINGS, "RUNNING", "COMPLETING") and reason not in self._reasons:
                self._reasons.add(reason)
                self._meter.warn(
                    f"Slurm keeps the jobs of {self._request.title} waiting: {reason} "
                    f"(job {self._number}); Ctrl-C cancels them"
                )
        return {int(job): state for job, state, _, _ in rows}
