"""Worker processes on this machine, kept by loky from one batch to the next.

Only short messages go through loky's pipes; tasks and results go through an `Exchange`. That spares
a model its copies, and a worker that is killed while it answers cannot leave half a message.
"""

import atexit
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

from svkit.errors import SvkitError
from svkit.jobs.batch import Batch, Outcomes
from svkit.jobs.cores import ONE_THREAD
from svkit.jobs.exchange import Exchange
from svkit.jobs.guard import Guard, temporary_directory
from svkit.jobs.logs import describe_exit, end_log, last_lines, start_log
from svkit.memory import reuse_memory

# Outcomes wait for those before them, so workers may run only so far ahead.
_AHEAD_BYTES = 256 << 20
_TICK_SECONDS = 0.25
# loky would take a worker that grows by 300 MB for leaking, and replace it.
_ENVIRONMENT = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


class Pool:
    """`size` workers, which start at once and import `modules`. A failure closes the pool."""

    def __init__(self, size: int, modules: Sequence[str] = ()) -> None:
        from loky import ProcessPoolExecutor

        self.closed = False
        self._size = size
        self._deaths: dict[int | None, int] = {}
        self._stack = ExitStack()
        self._directory = self._stack.enter_context(temporary_directory(_memory_directory()))
        guard = Guard(cleanup=["rm", "-rf", self._directory])
        self._stack.callback(guard.close)
        others = multiprocessing.active_children()
        # loky's processes import from the directory where they start, and write on their standard
        # error when the run is interrupted. Neither may be the user's.
        with chdir(self._directory), _standard_error(Path("start.log")):
            self._executor = ProcessPoolExecutor(
                size, initializer=_start_worker, initargs=(guard.group, modules), env=_ENVIRONMENT
            )
            self._executor.submit(int)  # The first call starts them all.
        self._workers = [one for one in multiprocessing.active_children() if one not in others]

    def run(self, batch: Batch, report: Callable[[int], None]) -> Outcomes:
        """Yield each task's job number and outcome, in task order."""
        count, submitted = len(batch.tasks), 0
        running: dict[Future[None], int] = {}
        ready: dict[int, int] = {}  # The size of each outcome that waits for its turn.
        environment = os.environ | ONE_THREAD
        with temporary_directory(self._directory) as directory:
            exchange = Exchange(directory)
            exchange.send(batch)
            try:
                for index in range(count):
                    while index not in ready:
                        room = 2 * self._size * (sum(ready.values()) < _AHEAD_BYTES)
                        while submitted < count and len(running) < room:
                            submitted = job = submitted + 1
                            log = batch.log(job).absolute(), batch.heading(job)
                            future = self._executor.submit(
                                _work, exchange, job - 1, environment, *log
                            )
                            future.add_done_callback(self._note_deaths)
                            running[future] = job - 1
                        for future in wait(running, _TICK_SECONDS, FIRST_COMPLETED).done:
                            future.result()
                            finished = running.pop(future)
                            ready[finished] = exchange.outcome(finished).stat().st_size
                        report(exchange.new_progress())
                    del ready[index]
                    yield index + 1, exchange.take(index)
            except BrokenExecutor:
                raise self._abandon(batch, exchange) from None
            finally:
                if not self.closed and not all(future.done() for future in running):
                    self._abandon(batch, exchange)

    def _note_deaths(self, future: Future[None]) -> None:
        """Note which worker has died. loky calls this just before it kills all the others."""
        if not self._deaths and isinstance(future.exception(), BrokenExecutor):
            self._deaths = {one.pid: one.exitcode for one in self._workers if one.exitcode}

    def _abandon(self, batch: Batch, exchange: Exchange) -> SvkitError:
        """Kill the workers, end their logs, and return the error for one that died by itself."""
        self._executor.shutdown(kill_workers=True)
        status = next(iter(self._deaths.values()), -signal.SIGKILL)
        who, ending = f"a worker for {batch.name}", last_lines(self._directory / "start.log")
        for marker in exchange.directory.glob("running.*"):
            job, pid = map(int, marker.name.split(".")[1:])
            end_log(
                log := batch.log(job),
                marker.stat().st_mtime,
                self._deaths.get(pid, -signal.SIGKILL),
            )
            if pid in self._deaths:
                who, ending = batch.job_name(job), f". Its log is {log.absolute()}{last_lines(log)}"
        self.close()
        advice = "run again, with a lower --nj if memory is short"
        return SvkitError(f"{who} {describe_exit(status)}; {advice}{ending}")

    def close(self) -> None:
        """End the workers, and whatever they started."""
        self.closed = True
        with self._stack:
            self._executor.shutdown()


def _memory_directory() -> Path:
    """Return Linux's directory in memory if it has room, which in a container it may not."""
    shared = Path("/dev/shm")
    roomy = os.access(shared, os.W_OK) and shutil.disk_usage(shared).free > 4 << 30
    return shared if roomy else Path(tempfile.gettempdir())


@contextmanager
def _standard_error(path: Path) -> Iterator[None]:
    """Within the block, send descriptor 2, which new processes inherit, to `path`."""
    saved = os.dup(2)
    try:
        with path.open("ab") as file:
            os.dup2(file.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _start_worker(group: int, modules: Sequence[str]) -> None:
    os.setpgid(0, group)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    atexit.register(os._exit, 0)  # Taking numba's objects apart would only delay the run's end.
    reuse_memory()
    for module in modules:
        with suppress(Exception):  # The task that needs it will say what is wrong.
            importlib.import_module(module)


def _work(
    exchange: Exchange, index: int, environment: dict[str, str], path: Path, heading: str
) -> None:
    """In a worker, carry out one task with all output going to its log."""
    if environment != os.environ:
        os.environ.clear()
        os.environ.update(environment)
    started = start_log(path, heading)
    with path.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    marker = exchange.directory / f"running.{index + 1}.{os.getpid()}"
    marker.touch()
    end_log(path, started, 0 if exchange.run_task(index) else 1)
    marker.unlink()
