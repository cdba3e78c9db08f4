"""Visiting a data set in batches, and a speaker at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np

from svkit.arrays import Arrays, add
from svkit.training.dataset import DataSet, Items


def in_batches[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of `size` items; the last may be shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def speaker_numbers(data: DataSet) -> dict[str, int]:
    """Return for each recording's key its speaker's number, counted from 0."""
    numbers: dict[str, int] = {}
    return {r.key: numbers.setdefault(r.speaker, len(numbers)) for r in data.recordings}


class WholeSpeakers:
    """In a job of `sum_by_speaker`, the items of each speaker who lies wholly in its share."""

    def __init__(self, params: dict[str, Any], items: Items) -> None:
        self._numbers, self._sizes, self._items = params["numbers"], params["sizes"], items
        self._seen = np.zeros(len(self._sizes))

    def __iter__(self) -> Iterator[list[Arrays]]:
        for number, run in groupby(self._items, lambda pair: self._numbers[pair[0]]):
            items = [item for _, item in run]
            if len(items) == self._sizes[number]:
                self._seen[number] = 1
                yield items

    def signed(self, result: Arrays) -> Arrays:
        """Return the job's `result`, with a record of the speakers that it covers."""
        return result | {"seen": self._seen}


def sum_by_speaker(
    data: DataSet, function: Callable[[Any, Items], Arrays], params: dict[str, Any]
) -> Arrays:
    """Return `data.sum` of a `function` that reads its items through `WholeSpeakers`.

    Speakers whose recordings were split between jobs are visited in this process afterwards, so
    the result does not depend on the number of jobs.
    """
    numbers = speaker_numbers(data)
    labels = np.array([numbers[recording.key] for recording in data.recordings])
    order = np.argsort(labels, kind="stable")
    params = params | {"numbers": numbers, "sizes": np.bincount(labels)}
    totals = data.subset(order.tolist()).sum(function, params)
    split = order[totals["seen"][labels[order]] == 0].tolist()
    if not split:
        return totals
    return add([totals, function(params, ((data.recordings[i].key, data.read(i)) for i in split))])


def with_repeats(data: DataSet) -> DataSet:
    """Return the recordings of the speakers who have more than one."""
    sizes = Counter(recording.speaker for recording in data.recordings)
    return data.subset(i for i, r in enumerate(data.recordings) if sizes[r.speaker] > 1)
