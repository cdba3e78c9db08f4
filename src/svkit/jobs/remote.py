"""Running a batch through a `$cmd` launcher, and the job's side of that.

Tasks and outcomes pass through an `Exchange` beside the logs. The launcher is started in a
temporary directory too, which holds what Kaldi's launchers look for, so that none of it is put
among the user's files, and the line that it is given is always

    $cmd JOB=1:N ./log/NAME.JOB.log bash job.sh JOB
"""

import logging
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from svkit.errors import SvkitError
from svkit.jobs.batch import Batch, Outcomes
from svkit.jobs.cores import ONE_THREAD
from svkit.jobs.exchange import Exchange
from svkit.jobs.guard import Guard, temporary_directory
from svkit.jobs.launcher import Launcher, search_directories
from svkit.jobs.logs import FILE_SYSTEM_LAG_SECONDS, describe_exit, last_lines
from svkit.jobs.progress import WARNING

logger = logging.getLogger(__name__)

_PLAIN_PATH = re.compile(r"[\w/.,:+@=-]+")
# Kaldi's launchers pass on only PATH. Nothing here may hold a secret, since it goes to a file.
_PASSED_ON = re.compile(
    r"HOME|LANG|LC_ALL|(DY)?LD_LIBRARY_PATH|PYTHON\w+|NUMBA_CACHE_DIR|HF_HOME|HF_HUB_(CACHE|OFFLINE)"
    r"|SVKIT_(DEVICE|THREADS)",
    re.ASCII,
)
# A failure leaves a file at once, since Kaldi's launchers tell of it only when all jobs have ended.
_JOB_SCRIPT = """\
. ./path.sh
{} "$1" && exit
status=$?
: >"failed.$1.$status"
exit $status
"""
_FULL_BYTES = 1 << 20
_POLL_SECONDS = 0.05
_WATCH_SECONDS = 1.0
_CANCEL_SECONDS = 10.0


def run_remote(
    launcher: Launcher, num_jobs: int, batch: Batch, report: Callable[[int], None]
) -> Outcomes:
    """Yield each task's job number and outcome. Job j has tasks j - 1, j - 1 + `num_jobs`..."""
    batch.log_dir.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        exchange = stack.enter_context(temporary_directory(batch.log_dir))
        # queue.pl and slurm.pl write their working directory into a shell script, unquoted.
        plain = launcher.kind or _PLAIN_PATH.fullmatch(str(exchange))
        start = exchange if plain else stack.enter_context(temporary_directory(_plain_directory()))
        guard = Guard(cleanup=["rm", "-rf", exchange, start])
        stack.callback(guard.close)
        Exchange(exchange).send(batch)
        _furnish(start, batch.log_dir, [str(exchange), str(len(batch.tasks)), str(num_jobs)])
        for job in range(1, num_jobs + 1):
            batch.log(job).unlink(missing_ok=True)  # An old log would explain a failure wrongly.
        line = [f"JOB=1:{num_jobs}", f"./log/{batch.log('JOB').name}", "bash", "job.sh", "JOB"]
        if launcher.kind:
            line.insert(0, "--stop-on-failure=")
        with (start / "launcher.log").open("wb") as output:
            process = subprocess.Popen(
                [*launcher.program, *launcher.options, *line],
                cwd=start,
                env=os.environ | {"PWD": str(start)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=guard.group,
            )
        stack.callback(_cancel, process, guard)
        collector = _Collector(batch, num_jobs, Exchange(exchange), start, launcher, process)
        yield from collector.outcomes(report)


def _plain_directory() -> Path:
    """Return a directory that nodes are likely to share, with a path that needs no quoting."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "svkit").resolve()
    if not _PLAIN_PATH.fullmatch(str(cache)):
        raise SvkitError(
            f"Kaldi's launchers cannot be started in {Path.cwd()} or in {cache}, because a shell "
            "would misread those paths; set XDG_CACHE_HOME to a plainly named directory that all "
            "nodes see, or use utils/slurm.py"
        )
    cache.mkdir(parents=True, exist_ok=True)
    return cache


def _furnish(start: Path, log_dir: Path, arguments: list[str]) -> None:
    """Put into `start` what the launcher needs, and a script that calls `svkit job arguments`."""
    variables = {k: v for k, v in os.environ.items() if _PASSED_ON.fullmatch(k)} | ONE_THREAD
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    command = shlex.join([sys.executable, "-P", "-m", "svkit", "job", *arguments])
    (start / "path.sh").write_bytes(os.fsencode(exports))
    (start / "job.sh").write_bytes(os.fsencode(_JOB_SCRIPT.format(command)))
    (start / "log").symlink_to(log_dir.resolve())
    # Kaldi keeps its scripts in q beside ./log, and sleeps for 5 s if it has to make it.
    (start / "q" / "sync").mkdir(parents=True)
    (start / "conf").mkdir()
    for directory in search_directories():
        for conf in (directory / "conf").glob("*.conf"):
            with suppress(FileExistsError):
                (start / "conf" / conf.name).symlink_to(conf)


def _cancel(process: subprocess.Popen[bytes], guard: Guard) -> None:
    """Give a launcher that still runs the time to withdraw its jobs."""
    if process.poll() is None:
        guard.signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_CANCEL_SECONDS)
        process.kill()
        process.wait()


@dataclass
class _Collector:
    """Picks up progress, warnings and outcomes while the launcher runs."""

    batch: Batch
    num_jobs: int
    exchange: Exchange
    start: Path
    launcher: Launcher
    process: subprocess.Popen[bytes]
    _lines_seen: int = 0
    _watch_due: float = 0.0

    def outcomes(self, report: Callable[[int], None]) -> Outcomes:
        count = len(self.batch.tasks)
        for index in range(count):
            if not self._await(index, report):
                # A job that met bad input has said so in its last outcome.
                for later in range(index, count):
                    with suppress(FileNotFoundError):
                        if (outcome := self.exchange.take(later)).error is not None:
                            yield self._job(later), outcome
                raise self._failure(index)
            outcome = self.exchange.take(index)
            # The caller need not come back after the last result, so the launcher ends first.
            if index == count - 1 and outcome.error is None and self.process.wait():
                raise self._failure(index)
            yield self._job(index), outcome

    def _job(self, index: int) -> int:
        return index % self.num_jobs + 1

    def _await(self, index: int, report: Callable[[int], None]) -> bool:
        """Wait for a task's outcome, and return False as soon as any job has failed."""
        patience = FILE_SYSTEM_LAG_SECONDS
        while True:
            status, failed = self.process.poll(), self._failed()
            # Listing the directory refreshes what NFS remembers of it; asking for a name does not.
            if self.exchange.outcome(index) in self.exchange.directory.iterdir():
                return True
            if status or failed or patience <= 0:
                return False
            if status == 0:
                patience -= _POLL_SECONDS
            if time.monotonic() >= self._watch_due:
                self._watch_due = time.monotonic() + _WATCH_SECONDS
                self._pass_on_warnings()
                report(self.exchange.new_progress())
            time.sleep(_POLL_SECONDS)

    def _failed(self) -> dict[int, int]:
        """Return the exit status of each job whose script saw it fail."""
        if self.launcher.kind:
            return {}  # utils/slurm.py stops at once too, and can tell why a job was killed.
        names = (path.name.split(".") for path in self.start.glob("failed.*"))
        return {int(job): int(status) for _, job, status in names}

    def _pass_on_warnings(self) -> None:
        lines = (self.start / "launcher.log").read_text(errors="replace").split("\n")[:-1]
        for line in lines[self._lines_seen :]:
            if line.startswith(WARNING):
                logger.warning("%s", line)
        self._lines_seen = len(lines)

    def _failure(self, index: int) -> SvkitError:
        batch, status = self.batch, self.process.poll()
        if failed := self._failed():
            job = min(failed)
            message = f"{batch.job_name(job)} {describe_exit(failed[job])}"
        else:
            job = self._job(index)
            how = describe_exit(status) if status else "reported no error"
            message = f"the jobs of {batch.name} did not all finish. The launcher {how}"
        if shutil.disk_usage(self.exchange.directory).free < _FULL_BYTES:  # No job can say why.
            message += f"\n  No space is left on the disk of {Path.cwd()}; free some and run again"
        # Under Kaldi's launchers, the scheduler's own remarks go to q/.
        for output in (self.start / "launcher.log", *self.start.glob("q/*.log")):
            said = last_lines(output, 16).replace("svkit: error: ", "")
            message += f" {batch.log_dir.absolute()}/".join(re.split(r" (?:\./)?log/", said))
        if "its log is" not in message:
            message += f"\n  The log of job {job} is {batch.log(job).absolute()}"
            message += last_lines(batch.log(job))
        return SvkitError(message)


def run_job(directory: Path, num_tasks: int, num_jobs: int, job: int) -> bool:
    """Carry out one job's tasks up to the first that fails, and return whether none did."""
    exchange = Exchange(directory)
    threading.Thread(target=_stop_when_withdrawn, args=[exchange.tasks], daemon=True).start()
    return all(map(exchange.run_task, range(job - 1, num_tasks, num_jobs)))


def _stop_when_withdrawn(tasks: Path) -> None:
    """End this job once its caller has gone, since not every launcher cancels its jobs."""
    while tasks.exists():
        time.sleep(_WATCH_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)
