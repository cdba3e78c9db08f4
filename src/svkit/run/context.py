"""What steps work with. All steps that one process runs share its jobs and its cache."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from svkit.arrays import Array
from svkit.errors import printable
from svkit.jobs.runner import Jobs
from svkit.run.cache import CACHE, Cache, Policy
from svkit.run.messages import also_logging_to
from svkit.system.conf import Conf, Subsystem

LOGS = Path("exp/log")


class Runtime:
    """The jobs and the cache of this process, which last from one step to the next."""

    _active: ClassVar[Runtime | None] = None

    def __init__(self, cache: Path, stack: ExitStack) -> None:
        self.cache = Cache(cache)
        self._stack = stack
        self._jobs: dict[object, Jobs] = {}
        self._shown: dict[str, logging.LogRecord] = {}

    @classmethod
    @contextmanager
    def entered(cls, cache: Path = CACHE) -> Iterator[Runtime]:
        """Yield the runtime in use, or else a new one that ends with the block."""
        if cls._active:
            yield cls._active
            return
        with ExitStack() as stack:
            cls._active = runtime = cls(cache, stack)
            stack.callback(runtime.cache.close)
            try:
                yield runtime
            finally:
                cls._active = None

    def jobs(self, cmd: str | None, nj: int | None) -> Jobs:
        if (cmd, nj) not in self._jobs:
            self._jobs[cmd, nj] = self._stack.enter_context(Jobs(cmd, nj))
        return self._jobs[cmd, nj]

    @contextmanager
    def logging_for(self, step: str) -> Iterator[None]:
        """Write all of the block's messages to the step's log, and show the main ones once."""
        LOGS.mkdir(parents=True, exist_ok=True)
        file = logging.FileHandler(LOGS / f"{step}.log", encoding="utf-8", delay=True)
        file.setFormatter(_LogLine("%(asctime)s %(message)s"))
        logger = logging.getLogger("svkit")
        with ExitStack() as stack:
            for terminal in logging.getLogger().handlers:
                if self._is_shown not in terminal.filters:  # A sweep's steps run within its own.
                    terminal.addFilter(self._is_shown)
                    stack.callback(terminal.removeFilter, self._is_shown)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.DEBUG)
            stack.enter_context(also_logging_to(file))
            yield

    def _is_shown(self, record: logging.LogRecord) -> bool:
        if Policy.current().only_checks:
            return False
        if record.levelno >= logging.WARNING:
            return self._shown.setdefault(record.getMessage(), record) is record
        return record.levelno >= logging.INFO and not os.environ.get("SVKIT_IN_SWEEP")


class _LogLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@dataclass(frozen=True)
class Context:
    """The settings and the means of one step."""

    conf: Conf
    jobs: Jobs
    cache: Cache
    allow_commands: bool = False
    skip_unusable: bool = False

    def run(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], name: str, total: int | None
    ) -> Iterator[Any]:
        """Yield each task's result; `name` names the logs."""
        return self.jobs.run(function, tasks, LOGS, name, total)

    def for_each[T](
        self,
        function: Callable[[Subsystem], T],
        subsystems: Sequence[Subsystem],
        name: str,
        cost: Callable[[Subsystem], float],
    ) -> list[T]:
        """Return `function(subsystem)` for each subsystem, which are independent.

        If they are alike and can keep every core busy, each is one job, in which its serial parts
        overlap with the others'. Otherwise they take turns, and each spreads its own work.
        """
        alike = len({each.family for each in subsystems}) == 1
        if not (alike and self.jobs.is_local and 1 < self.jobs.nj <= len(subsystems)):
            return list(map(function, subsystems))
        self.cache.room()  # So that the jobs' scratch is removed with this process's.
        # The longest start first, so that no core waits for the last one.
        order, results = sorted(subsystems, key=cost, reverse=True), {}
        outcomes = self.run(partial(_in_job, self, function), order, name, None)
        for each, (result, cache) in zip(order, outcomes, strict=True):
            results[each.name] = result
            self.cache.merge(cache)
        return [results[each.name] for each in subsystems]

    def __reduce__(self) -> tuple[Any, ...]:
        """Within a job, work is not split further."""
        options = self.allow_commands, self.skip_unusable
        return _for_one_job, (self.conf, self.cache, *options)

    def shares(self, costs: Sequence[float] | Array) -> list[slice]:
        """Return at most one run of items per job, none empty, of about equal total cost."""
        if not len(costs):
            return []
        weights = np.maximum(costs, 1e-9)
        middles = np.cumsum(weights) - weights / 2
        cuts = np.searchsorted(middles, np.linspace(0, weights.sum(), self.jobs.nj + 1))
        edges = np.unique(cuts).tolist()
        return list(map(slice, edges[:-1], edges[1:], strict=True))


def _for_one_job(conf: Conf, cache: Cache, *options: bool) -> Context:
    return Context(conf, Jobs(nj=1), cache, *options)


def _in_job[T](
    context: Context, function: Callable[[Subsystem], T], subsystem: Subsystem
) -> tuple[T, Cache]:
    context.cache.used, context.cache.num_built = [], 0
    return function(subsystem), context.cache
