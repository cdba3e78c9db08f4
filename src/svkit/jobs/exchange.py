"""The private directory through which a batch's tasks, progress and outcomes pass.

Local workers and jobs on a cluster both use it. It lasts for one batch, and holds only what the
same run wrote, so its files are pickles. Arrays stand outside the pickles: one that many tasks
share is written once, and a large one is mapped, so all jobs on a machine use the same memory.
"""

import mmap
import os
import pickle
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from svkit.errors import describe_error
from svkit.io.atomic import replacing
from svkit.jobs.batch import Batch, Outcome, carry_out

# A mapping holds a file descriptor, of which a caller who keeps every result would run short.
_MAP_FROM_BYTES = 8 << 20
_APART_FROM_BYTES = 16 << 10


class Exchange:
    """One batch's directory, as the caller or a job sees it. Tasks are numbered from 0."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.tasks = directory / "tasks"
        self._progress = 0

    def send(self, batch: Batch) -> None:
        """Write the tasks, after the directory and import path in which they are to run."""
        setting = Path.cwd(), [str(Path(entry).absolute()) for entry in sys.path]
        _dump(self.tasks, [setting, *((batch.function, task) for task in batch.tasks)])

    def run_task(self, index: int) -> bool:
        """In a job, carry out a task, write its outcome, and return whether it succeeded."""

        def work() -> Any:
            directory, sys.path[:] = _load(self.tasks, 0)
            os.chdir(directory)
            function, task = _load(self.tasks, index + 1)
            return function(task)

        def report(amount: int) -> None:
            with suppress(OSError), (self.directory / f"progress.{index}").open("a") as file:
                print(amount, file=file)

        outcome = carry_out(work, sys.stderr, report)
        try:
            _dump(self.outcome(index), [outcome])
        except Exception as error:
            cause = describe_error(error) or f"the result cannot be sent back ({error})"
            _dump(self.outcome(index), [outcome := Outcome(outcome.warnings, error=cause)])
        return outcome.error is None

    def outcome(self, index: int) -> Path:
        """Return the file that a finished task leaves."""
        return self.directory / f"outcome.{index}"

    def take(self, index: int) -> Outcome:
        """Return a finished task's outcome, and free its file."""
        outcome: Outcome = _load(self.outcome(index), 0)
        self.outcome(index).unlink()
        return outcome

    def new_progress(self) -> int:
        """Return what the tasks have counted since the last call."""
        lines = (file.read_bytes().split(b"\n")[:-1] for file in self.directory.glob("progress.*"))
        before, self._progress = self._progress, sum(int(n) for some in lines for n in some)
        return self._progress - before


def _dump(path: Path, values: Iterable[Any]) -> None:
    """Write each value's pickle and arrays, then an index of their spans, then its offset."""
    written: dict[tuple[int, int], tuple[memoryview, tuple[int, int]]] = {}

    def write(data: memoryview) -> tuple[int, int]:
        # Holding on to the data keeps its address from passing to another array.
        key = np.frombuffer(data, np.uint8).ctypes.data, data.nbytes
        if key not in written:
            if data.nbytes >= _MAP_FROM_BYTES:
                file.seek(-file.tell() % mmap.ALLOCATIONGRANULARITY, os.SEEK_CUR)
            written[key] = data, (file.tell(), file.write(data))
        return written[key][1]

    def keep_inside(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < _APART_FROM_BYTES):
            index[-1].append(write(buffer.raw()))
        return small

    index: list[list[tuple[int, int]]] = []
    with replacing(path) as temporary, temporary.open("wb") as file:
        for value in values:
            index.append([])
            pickled = pickle.dumps(value, 5, buffer_callback=keep_inside)
            index[-1].append(write(memoryview(pickled)))
        file.write(pickle.dumps(index) + file.tell().to_bytes(8))


def _load(path: Path, number: int) -> Any:
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        file.seek(int.from_bytes(file.read()))
        *arrays, pickled = (_read(file, *span) for span in pickle.load(file)[number])
    return pickle.loads(pickled, buffers=arrays)


def _read(file: IO[bytes], offset: int, size: int) -> Any:
    if size >= _MAP_FROM_BYTES:
        return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY, offset=offset)
    file.seek(offset)
    return np.fromfile(file, np.uint8, size)
