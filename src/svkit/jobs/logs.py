"""Job logs in the form of Kaldi's `run.pl`, and what to say when a job ends badly."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from svkit.errors import printable

# A file written on another machine may take this long to show.
FILE_SYSTEM_LAG_SECONDS = 10.0
_TAIL_BYTES = 4000


def start_log(path: Path, command: str) -> float:
    """Start the log of a job, which appends its own output, and return the time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb", buffering=0) as file, suppress(OSError):  # As in `end_log`.
        file.write(os.fsencode(f"# {printable(command)}\n# Started at {time.ctime()}\n#\n"))
    return time.time()


def end_log(path: Path, started: float, status: int) -> None:
    """Close a log with an exit status, or minus the number of a signal."""
    seconds = f"{max(time.time() - started, 0):.0f}"
    code = f"code {status}" if status >= 0 else f"code 0; signal {-status}"
    # On a full disk, the job's own error says more than the log's would.
    with suppress(OSError), path.open("a") as file:
        file.write(
            f"# Accounting: time={seconds} threads=1\n"
            f"# Ended ({code}) at {time.ctime()}, elapsed time {seconds} seconds\n"
        )


def describe_exit(status: int) -> str:
    """Return how a job ended, from its exit status or minus the number of a signal."""
    # A shell reports a program's death by signal N as 128 + N.
    number = -status if status < 0 else status - 128
    if number not in set(signal.Signals):
        return f"failed with exit status {status}"
    hint = ", perhaps for lack of memory" if number == signal.SIGKILL else ""
    return f"was killed by {signal.Signals(number).name}{hint}"


def last_lines(path: Path, count: int = 8) -> str:
    """Return the end of what a job printed, as indented lines to append to a message."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").splitlines()
    except OSError:
        return ""
    printed = [line for line in lines if line.strip() and not line.startswith("#")]
    return "".join(f"\n    {line}" for line in printed[-count:])
