"""SIGTERM and SIGHUP as exceptions, so that jobs end and temporary files are removed."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(KeyboardInterrupt):
    """A signal has asked the process to end. Code that handles Ctrl-C handles this too."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.exit_status = 128 + signal_number


def _raise_terminated(signal_number: int, _frame: object) -> None:
    # `timeout` and Slurm send the signal twice, and the second must not abort the clean-up.
    if not isinstance(sys.exception(), KeyboardInterrupt):
        raise Terminated(signal_number)


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM or SIGHUP, unless the signal is ignored, as under `nohup`."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [
        number
        for number in (signal.SIGTERM, signal.SIGHUP)
        if is_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in numbers:
        signal.signal(number, _raise_terminated)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
