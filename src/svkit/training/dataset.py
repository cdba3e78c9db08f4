"""Training data as a family sees it: too large to hold, and visited by parallel jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from svkit.arrays import Arrays, add

type Items = Iterable[tuple[str, Arrays]]
"""One job's share of a data set, as (key, item), read as it is iterated, once."""


@dataclass(frozen=True)
class Recording:
    """What is known of a training recording without reading it."""

    key: str
    speaker: str
    session: str
    gender: str | None
    num_frames: int


class DataSet(ABC):
    """Recordings in key order, each with an item of named arrays.

    Jobs may run on other machines, so a `function` is a module-level one, and `params` are what
    `svkit.io.bundle` can hold.
    """

    recordings: Sequence[Recording]

    @abstractmethod
    def read(self, index: int) -> Arrays:
        """Return one recording's item, in this process."""

    @abstractmethod
    def subset(self, indices: Iterable[int]) -> DataSet:
        """Return some of the recordings; nothing is copied."""

    @abstractmethod
    def sum(self, function: Callable[[Any, Items], Arrays], params: Any) -> Arrays:
        """Return the float64 sum over jobs of `function(params, items)`. No job is empty."""

    @abstractmethod
    def map(self, function: Callable[[Any, Items], Iterator[Arrays]], params: Any) -> DataSet:
        """Return the data set whose items `function(params, items)` yields, one for each."""


class MemorySet(DataSet):
    """A data set that is small enough to hold, worked through as one job."""

    def __init__(self, recordings: Sequence[Recording], items: Sequence[Arrays]) -> None:
        self.recordings = recordings
        self._items = items

    def read(self, index: int) -> Arrays:
        return self._items[index]

    def subset(self, indices: Iterable[int]) -> DataSet:
        chosen = list(indices)
        return MemorySet([self.recordings[i] for i in chosen], [self._items[i] for i in chosen])

    def sum(self, function: Callable[[Any, Items], Arrays], params: Any) -> Arrays:
        return add([function(params, self._keyed())])

    def map(self, function: Callable[[Any, Items], Iterator[Arrays]], params: Any) -> DataSet:
        return MemorySet(self.recordings, list(function(params, self._keyed())))

    def _keyed(self) -> Items:
        return zip((recording.key for recording in self.recordings), self._items, strict=True)
