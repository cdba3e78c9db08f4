"""Warnings are logged where they arise, and collected here for the report."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from svkit.warning_codes import get_warning

log = logging.getLogger(__name__)

_MAX_NAMED = 50


@dataclass(frozen=True)
class Remarks:
    """What the report must say about a result. Each step adds its own to those of its inputs."""

    warnings: list[str] = field(default_factory=list)
    excluded: list[dict[str, str]] = field(default_factory=list)
    """The files that were left out, as `{path, reason}`."""

    @classmethod
    def joined(cls, parts: Iterable[Remarks]) -> Remarks:
        """Return each remark of `parts` once."""
        parts = list(parts)
        excluded = {file["path"]: file for part in parts for file in part.excluded}
        return cls(list({text: None for p in parts for text in p.warnings}), [*excluded.values()])


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self.messages:
            self.messages.append(get_warning(record))


@contextmanager
def also_logging_to(handler: logging.Handler) -> Iterator[None]:
    """Send svkit's messages to `handler` too, within the block."""
    logger = logging.getLogger("svkit")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Yield the list that each new warning logged within the block is added to."""
    collector = _Collector()
    with also_logging_to(collector):
        yield collector.messages


@contextmanager
def silenced() -> Iterator[None]:
    """Drop the block's messages, which would only repeat earlier ones with other numbers."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def name_excluded(faults: Mapping[str, str]) -> None:
    """Show which files are left out, given each one's reason."""
    for label, reason in [*faults.items()][:_MAX_NAMED]:
        log.info("Left out %s: %s", label, reason)
    if len(faults) > _MAX_NAMED:
        log.info("Left out %d more, which the report lists", len(faults) - _MAX_NAMED)
