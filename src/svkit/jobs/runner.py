"""Running one function over many tasks, with the same results wherever the jobs run."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from svkit.errors import OUT_OF_MEMORY, SvkitError, UsageError
from svkit.jobs.batch import Batch, Outcomes, carry_out
from svkit.jobs.cores import available_cores
from svkit.jobs.logs import end_log, start_log
from svkit.jobs.progress import Meter

if TYPE_CHECKING:
    from svkit.jobs.launcher import Launcher
    from svkit.jobs.pool import Pool


class Jobs:
    """Up to `nj` jobs at a time, on this machine or through the launcher `cmd`.

    `nj` defaults to the cores available. Leaving the `with` block ends whatever still runs.
    """

    def __init__(self, cmd: str | None = None, nj: int | None = None) -> None:
        if nj is not None and nj < 1:
            raise UsageError(f"--nj must be 1 or more, not {nj}")
        self.nj = self._num_workers = nj or available_cores()
        self._launcher: Launcher | None = None
        self._pool: Pool | None = None
        self._unfinished: WeakSet[Generator[Any]] = WeakSet()
        if cmd:
            self._use(cmd)

    def _use(self, cmd: str) -> None:
        from svkit.jobs.launcher import find_launcher
        from svkit.jobs.request import parse_options

        launcher = find_launcher(cmd)
        if launcher.kind != "local":
            self._launcher = launcher
        elif limit := parse_options(launcher.options)[0].get("--max-jobs-run"):
            self._num_workers = min(self.nj, int(limit))

    @property
    def is_local(self) -> bool:
        return self._launcher is None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for results in list(self._unfinished):
                results.close()
        finally:
            if self._pool:
                self._pool.close()
                self._pool = None

    def start_workers(self, *modules: str) -> None:
        """Have the local workers, if there are to be any, start now and import `modules`.

        They do so while the caller goes on. Without this call, the first batch waits for them.
        """
        if not self._launcher and self._num_workers > 1 and (not self._pool or self._pool.closed):
            from svkit.jobs.pool import Pool

            self._pool = Pool(self._num_workers, modules)

    def run(
        self,
        function: Callable[[Any], Any],
        tasks: Sequence[Any],
        log_dir: Path,
        name: str,
        total: int | None = None,
    ) -> Iterator[Any]:
        """Yield `function(task)` for each task, in order. Work starts with the iteration.

        `function` is module-level, and must not change its task. Tasks and results are whatever
        pickle can carry; an array that several tasks hold is passed once. Jobs run in the current
        directory and write `log_dir/name.N.log`. Progress is what they pass to `progress.advance`,
        out of `total`, or else the count of finished tasks.

        A task's warnings are logged here, before its result. A failure raises SvkitError.
        """
        results = self._results(Batch(function, tasks, log_dir, name), total)
        self._unfinished.add(results)
        return results

    def _results(self, batch: Batch, total: int | None) -> Generator[Any]:
        meter = Meter(batch.name, total or len(batch.tasks))
        outcomes = self._start(batch, lambda amount: meter.add(amount if total else 0))
        try:
            with closing(outcomes):
                for job, outcome in outcomes:
                    meter.add(0 if total else 1)
                    meter.clear()
                    for logger, message in outcome.warnings:
                        logging.getLogger(logger).warning(message)
                    if outcome.error is not None:
                        where = f"in {batch.job_name(job)}; its log is {batch.log(job).absolute()}"
                        crowded = self._pool and outcome.error.startswith(OUT_OF_MEMORY)
                        advice = ", or lower --nj" if crowded else ""
                        raise SvkitError(f"{outcome.error}{advice} ({where})")
                    yield vars(outcome).pop("result")  # Not kept here while the next is made.
        finally:
            meter.clear()

    def _start(self, batch: Batch, report: Callable[[int], None]) -> Outcomes:
        count = len(batch.tasks)
        if self._launcher and count:
            from svkit.jobs.remote import run_remote

            return run_remote(self._launcher, min(self.nj, count), batch, report)
        if count > 1:
            self.start_workers()
        if self._pool and not self._pool.closed and count:
            return self._pool.run(batch, report)
        return _run_here(batch, report)


def _run_here(batch: Batch, report: Callable[[int], None]) -> Outcomes:
    for job, task in enumerate(batch.tasks, start=1):
        log = batch.log(job).absolute()
        started = start_log(log, batch.heading(job))
        stream = log.open("a", encoding="utf-8", errors="backslashreplace")
        try:
            outcome = carry_out(partial(batch.function, task), stream, report)
        finally:
            with suppress(OSError):  # Closing tries again to write what a full disk refused.
                stream.close()
        end_log(log, started, int(outcome.error is not None))
        yield job, outcome
