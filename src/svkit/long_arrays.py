"""Arrays that may be too long to hold in memory, such as the samples or frames of four hours.

Beyond `MAX_HELD_BYTES`, `collect` puts an array in a nameless file under $TMPDIR and maps it. It is
an ordinary array to any code, but the pages that are read stay in the process until `release`.
Code that walks it with `pieces`, and builds its results with `collect`, takes constant memory.
"""

import mmap
import weakref
from collections.abc import Iterable, Iterator
from io import BufferedRandom

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError

MAX_HELD_BYTES = 16 << 20
PIECE_BYTES = 4 << 20


class _Mapping(mmap.mmap):
    """A mapping whose pages may be dropped, which a caller's copy-on-write mapping's may not."""


def mapped(
    descriptor: int, offset: int, shape: tuple[int, ...], dtype: np.dtype, *, write: bool = False
) -> Array:
    """Return the array that lies at `offset` in an open file; the file may then be closed."""
    access = mmap.ACCESS_WRITE if write else mmap.ACCESS_READ
    return np.ndarray(shape, dtype, _Mapping(descriptor, 0, access=access), offset)


def release(array: Array) -> None:
    """Give back the memory that reading a mapped `array`, or a view of one, has taken."""
    base: object = array
    while isinstance(base, np.ndarray | memoryview):
        base = base.base if isinstance(base, np.ndarray) else base.obj
    if isinstance(base, _Mapping):
        base.madvise(mmap.MADV_DONTNEED)


def spans(array: Array, rows: int | None = None) -> Iterator[slice]:
    """Yield consecutive slices of `rows` rows, or of a few megabytes, with `release` after each."""
    rows = rows or max(1, PIECE_BYTES // max(1, abs(array.strides[0])))
    for start in range(0, len(array), rows):
        yield slice(start, min(start + rows, len(array)))
        release(array)


def pieces(array: Array, rows: int | None = None) -> Iterator[Array]:
    """Yield the rows of each of `spans`."""
    return (array[span] for span in spans(array, rows))


def in_context(array: Array, reach: int, rows: int) -> Iterator[tuple[slice, Array, slice]]:
    """Yield each of `spans`, its rows with up to `reach` more on each side, and its place there."""
    for span in spans(array, rows):
        first = max(0, span.start - reach)
        yield span, array[first : span.stop + reach], slice(span.start - first, span.stop - first)


def collect(blocks: Iterable[Array], *, on_disk: bool = False) -> Array:
    """Return `blocks`, of which there is at least one, joined along their first axis."""
    collector = Collector(on_disk=on_disk)
    for block in blocks:
        collector.add(block)
    return collector.result()


class Collector:
    """Does the work of `collect`, for a loop that builds several arrays."""

    def __init__(self, *, on_disk: bool = False) -> None:
        self._room = 0 if on_disk else MAX_HELD_BYTES
        self._held: list[Array] = []
        self._file: BufferedRandom | None = None
        self._rows = 0

    def add(self, block: Array) -> None:
        """Append `block`, which the caller must not change afterwards."""
        self._held.append(block)
        self._rows += len(block)
        self._room -= block.nbytes
        self._row_shape, self._dtype = block.shape[1:], block.dtype
        if self._room < 0:
            self._spill()

    def _spill(self) -> None:
        import tempfile

        try:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.raw.close)
            # Not through the mapping, where a full disk would kill the process.
            self._file.writelines(np.ascontiguousarray(each).data for each in self._held)
            self._file.flush()
        except OSError as error:
            raise SvkitError(
                f"cannot keep a long recording in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with 1 GB free for each hour of audio"
            ) from None
        self._held.clear()

    def result(self) -> Array:
        """Return the contiguous array; a single block is not copied."""
        if self._file:
            with self._file:
                shape = (self._rows, *self._row_shape)
                return mapped(self._file.fileno(), 0, shape, self._dtype, write=True)
        held, self._held = self._held, []
        return np.ascontiguousarray(held[0] if len(held) == 1 else np.concatenate(held))
