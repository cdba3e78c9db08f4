"""Ending jobs when the process that started them ends, even by `kill -9`.

A guard is a sleeping shell that leads a process group and reads a pipe. The system closes the pipe
however its owner dies, and the shell then ends the group. Unlike a watching thread, this reaches a
job inside a long native call, and the programs that a job started. It also works on macOS.
"""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_SCRIPT = 'trap "" HUP INT TERM; echo; read -r _; kill -s TERM 0; "$@"; kill -s KILL 0'


class Guard:
    """A process group, `group`, that does not outlive this process.

    If this process dies without calling `close`, the guard also runs the command `cleanup`.
    """

    def __init__(self, cleanup: Sequence[str | Path] = ()) -> None:
        reader, self._lifeline = os.pipe()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "svkit-guard", *cleanup],
            stdin=reader,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        os.close(reader)
        self.group = self._shell.pid
        assert self._shell.stdout
        self._shell.stdout.readline()  # From here on, signals to the group spare the shell.

    def signal(self, number: int) -> None:
        """Send a signal to the group."""
        # macOS refuses a group in which only zombies are left.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.group, number)

    def close(self) -> None:
        """Kill the group now, without running `cleanup`."""
        self.signal(signal.SIGKILL)
        self._shell.communicate()
        os.close(self._lifeline)


@contextmanager
def temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a new private directory in `parent`, whose name no job of an earlier run can know."""
    directory = parent.resolve() / f".jobs-{os.urandom(5).hex()}"
    directory.mkdir(0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
