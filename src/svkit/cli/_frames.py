"""What the tools that read finished features share."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from svkit.arrays import Array, Arrays
from svkit.cli._tables import distinct_records
from svkit.errors import SvkitError
from svkit.gmm.model import LARGEST_VALUE
from svkit.long_arrays import Collector, pieces, release
from svkit.training.dataset import DataSet, MemorySet, Recording

_BATCH_FRAMES, _BATCH_RECORDINGS = 2**17, 256


def feature_table(args: argparse.Namespace, dim: int | None = None) -> Iterator[tuple[str, Array]]:
    """Yield the table's matrices, which must all have `dim` columns, or as many as the first."""
    for key, frames in distinct_records(args, args.rspecifier):
        where = f"{args.rspecifier}, key {key}"
        if frames.ndim != 2 or not frames.size:
            raise SvkitError(
                f"{where} is not a matrix of frames; give features, none of them empty"
            )
        dim = dim or frames.shape[1]
        if frames.shape[1] != dim:
            raise SvkitError(
                f"{where} has {frames.shape[1]} dimensions, not the GMM's {dim}; "
                "use one front end throughout, with its deltas (svkit finish-feats)"
            )
        if not all(max(each.max(), -each.min()) < LARGEST_VALUE for each in pieces(frames)):
            raise SvkitError(f"{where} holds a NaN or a huge value; make the features again")
        yield key, frames


def frame_batches(records: Iterable[tuple[str, Array]]) -> Iterator[dict[str, Array]]:
    """Yield recordings by key, as many at a time as fast arithmetic needs."""
    batch, num_frames = {}, 0
    for key, frames in records:
        batch[key] = frames
        num_frames += len(frames)
        if num_frames >= _BATCH_FRAMES or len(batch) == _BATCH_RECORDINGS:
            yield batch
            batch, num_frames = {}, 0
    if batch:
        yield batch


def mapped_batches[T](
    function: Callable[[list[Array]], Iterable[T]], records: Iterable[tuple[str, Array]]
) -> Iterator[tuple[str, T]]:
    """Yield each key with its result, from a `function` that takes a batch of recordings."""
    for batch in frame_batches(records):
        yield from zip(batch, function(list(batch.values())), strict=True)


def spooled(items: Iterable[tuple[str, Arrays]]) -> DataSet:
    """Return a data set that training can read many times, from items that may come down a pipe.

    Unless it is small, it is kept in a temporary file. Each recording is its own speaker.
    """
    collectors: dict[str, Collector] = defaultdict(Collector)
    rows, end = {}, 0
    for key, item in items:
        # The arrays of an item are equally long: they are its frames, or a row for each Gaussian.
        for name, array in item.items():
            for piece in pieces(array):
                collectors[name].add(piece.astype("f", copy=False))
        rows[key] = slice(end, end := end + len(array))
    keys = sorted(rows)
    recordings = [Recording(key, key, key, None, rows[key].stop - rows[key].start) for key in keys]
    arrays = {name: collector.result() for name, collector in collectors.items()}
    return _SpooledSet(recordings, _Slices(arrays, [rows[key] for key in keys]))


class _Slices(Sequence[Arrays]):
    """Items that are slices of long arrays. Taking one gives back the memory of those before."""

    def __init__(self, arrays: Arrays, rows: list[slice]) -> None:
        self.arrays, self.rows = arrays, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        for array in self.arrays.values():
            release(array)
        return {name: array[self.rows[index]] for name, array in self.arrays.items()}


class _SpooledSet(MemorySet):
    _items: _Slices

    def subset(self, indices: Iterable[int]) -> DataSet:
        chosen = list(indices)
        items = _Slices(self._items.arrays, [self._items.rows[index] for index in chosen])
        return _SpooledSet([self.recordings[index] for index in chosen], items)
