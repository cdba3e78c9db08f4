"""What the tests of jobs and launchers share."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
AWKWARD = '-a JOB\'s "é" $(touch ran) `touch ran`; 100%j'

CALLER = """
import sys
from pathlib import Path
from jobs import job_functions
from svkit.jobs.runner import Jobs
"""


def caller(code):
    return [
        sys.executable,
        "-c",
        f"import sys; sys.path.append({str(HERE.parent)!r}){CALLER}{code}",
    ]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def await_pids(directory, count):
    """Return the processes that `count` jobs have named in their `pids.*` files."""

    def texts():
        found = [path.read_text() for path in directory.glob("pids.*")]
        return len(found) == count and all(text.endswith("\n") for text in found) and found

    return [int(pid) for text in eventually(texts) for pid in text.split()]


@contextmanager
def started(command, **options):
    """Yield a running program that takes Ctrl-C, even if the tests run in the background."""
    with subprocess.Popen(
        [os.fspath(word) for word in command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
