"""Progress of long work: jobs count what they have done, and the caller shows the sum."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

WARNING = "svkit: warning: "
_REPORT_SECONDS = 0.2
_BAR_AFTER_SECONDS = 1.0
_LINE_SECONDS = 15.0

_counters: list[Callable[[int], None]] = []


def advance(amount: int = 1) -> None:
    """Count `amount` towards the `total` given to `Jobs.run`. Outside a job this does nothing."""
    if _counters:
        _counters[-1](int(amount))


@contextmanager
def reporting(report: Callable[[int], None]) -> Iterator[None]:
    """Within the block, pass what `advance` counts to `report`, a few times a second at most."""
    unreported, due = 0, time.monotonic() + _REPORT_SECONDS

    def count(amount: int) -> None:
        nonlocal unreported, due
        unreported += amount
        if time.monotonic() >= due:
            report(unreported)
            unreported, due = 0, time.monotonic() + _REPORT_SECONDS

    _counters.append(count)
    try:
        yield
    finally:
        _counters.pop()
    if unreported:
        report(unreported)


class Meter:
    """A bar on a terminal, and an occasional line anywhere else. Short work shows nothing."""

    def __init__(self, name: str, total: int) -> None:
        self._name, self._total, self._done = name, max(total, 1), 0
        self._terminal = sys.stderr.isatty()
        self._start = time.monotonic()
        self._due = _BAR_AFTER_SECONDS if self._terminal else _LINE_SECONDS
        self._width = 0

    def add(self, amount: int) -> None:
        """Count `amount`, which may be 0 to show that time passes."""
        self._done = min(self._done + amount, self._total)
        elapsed = time.monotonic() - self._start
        if elapsed < self._due:
            return
        if self._terminal:
            from shutil import get_terminal_size

            self._width = min(get_terminal_size().columns - 1, 100)
            self._show(f"\r{self._line(elapsed, '|{bar}|', ncols=self._width)}")
            self._due = elapsed + _REPORT_SECONDS
        else:
            self._show(f"{self._line(elapsed, '')}\n")
            # The gaps grow, so that a day's work does not fill a log.
            self._due = elapsed + max(_LINE_SECONDS, elapsed / 10)

    def warn(self, message: str) -> None:
        """Log a warning on a line of its own."""
        self.clear()
        logging.getLogger(__name__).warning("%s%s", WARNING, message)

    def clear(self) -> None:
        """Wipe the bar, so that a message can take its line."""
        if self._width:
            self._show(f"\r{' ' * self._width}")
            self._show("\r")
            self._width = 0

    def _line(self, elapsed: float, bar: str, **options: Any) -> str:
        from tqdm import tqdm

        layout = "  {desc}: {percentage:3.0f}%" + bar + " {elapsed} so far, {remaining} left"
        return tqdm.format_meter(
            self._done, self._total, elapsed, prefix=self._name, bar_format=layout, **options
        )

    @staticmethod
    def _show(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
