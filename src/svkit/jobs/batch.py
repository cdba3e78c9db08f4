"""One call of `Jobs.run`, and how one of its tasks is carried out, wherever that happens."""

import logging
import re
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from svkit.errors import describe_error, printable
from svkit.jobs.cores import one_thread
from svkit.jobs.progress import reporting
from svkit.warning_codes import get_warning


@dataclass
class Outcome:
    """What a task sends back: its warnings as (logger, message), and a result or an error."""

    warnings: list[tuple[str, str]] = field(default_factory=list)
    result: Any = None
    error: str | None = None


type Outcomes = Generator[tuple[int, Outcome]]
"""Each task's job number and outcome, in task order. Closing it stops the jobs."""


@dataclass(frozen=True)
class Batch:
    """The arguments of `Jobs.run`. Jobs are numbered from 1."""

    function: Callable[[Any], Any]
    tasks: Sequence[Any]
    log_dir: Path
    name: str

    def log(self, job: int | str) -> Path:
        """Return a job's log. Its file name is safe in a shell, and never holds JOB by chance."""
        return self.log_dir / f"{re.sub(r'[^a-z0-9_.]+', '_', self.name.lower())}.{job}.log"

    def heading(self, job: int) -> str:
        """Return the first line of the log of a job that no launcher started."""
        work = getattr(self.function, "func", self.function)  # It may be a `partial`.
        return f"{self.name}, job {job} of {len(self.tasks)}: {work.__module__}.{work.__qualname__}"

    def job_name(self, job: int) -> str:
        """Return what messages call a job."""
        return f"job {self.log(job).stem}"


def carry_out(work: Callable[[], Any], log: IO[str], report: Callable[[int], None]) -> Outcome:
    """Call `work` with its messages going to `log` and its progress to `report`."""
    recorder = _Recorder(log)
    try:
        with one_thread(), _diverting(recorder), reporting(report):
            return Outcome(recorder.warnings, work())
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # A panic in polars is no Exception.
        cause = describe_error(error)
        recorder.write(cause or traceback.format_exc())
        return Outcome(
            recorder.warnings, error=cause or f"unexpected {type(error).__name__}: {error}"
        )


class _Recorder(logging.Handler):
    """Writes a task's messages to its log, and keeps the warnings for the caller."""

    def __init__(self, log: IO[str]) -> None:
        super().__init__()
        self._log = log
        self.warnings: list[tuple[str, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.write(record.getMessage())
        if record.levelno >= logging.WARNING:
            self.warnings.append((record.name, get_warning(record)))

    def write(self, text: str) -> None:
        with suppress(OSError):  # A full disk is reported by the work that it stops.
            print(printable(text), file=self._log, flush=True)


@contextmanager
def _diverting(handler: logging.Handler) -> Iterator[None]:
    """Within the block, send the package's messages to `handler` alone."""
    logger = logging.getLogger("svkit")
    handlers, propagate, level = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)
