"""Data sets on disk, which parallel jobs work through."""

import json
import pkgutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from svkit.arrays import Arrays, add
from svkit.config.schema import build
from svkit.frontend.front_end import FrontEnd
from svkit.io.archive import ArchiveReader
from svkit.io.records import append_record, read_record
from svkit.jobs.progress import advance
from svkit.run.context import Context
from svkit.run.digests import digest
from svkit.training.dataset import DataSet, Items, Recording

type Place = Any
"""Where an item lies: `[file, offset, size]` of a record in the scratch, or a dictionary that has
a Kaldi archive location for each of its arrays."""


@dataclass(frozen=True)
class JobSet(DataSet):
    """Recordings, or models, with an item of named arrays each."""

    context: Context
    recordings: Sequence[Recording]
    places: Sequence[Place]
    ids: Sequence[str]
    """For each item, a name that changes with its content."""
    label: str
    front_end: str = ""
    """If set, items are `feats` and `vad`, and this (see `read_items`) turns them into `frames`."""
    room: Path | None = None
    """Where `map` writes."""
    whole: JobSet | None = field(default=None, repr=False)
    """The set that this is a subset of."""

    def __len__(self) -> int:
        return len(self.recordings)

    @property
    def identity(self) -> str:
        return digest([self.front_end, self.ids])

    def labels(self) -> str:
        """Return a digest of who speaks in each recording."""
        return digest([[r.key, r.speaker, r.session, r.gender] for r in self.recordings])

    def task(self, indices: slice | Iterable[int] = slice(None)) -> list[Any]:
        """Return the arguments of `read_items` for some of the items."""
        if isinstance(indices, slice):
            return [self.places[indices], self.front_end]
        return [[self.places[index] for index in indices], self.front_end]

    def items(self) -> Iterator[Arrays]:
        """Yield every item, in this process."""
        return read_items(self.places, self.front_end)

    def read(self, index: int) -> Arrays:
        (item,) = read_items(*self.task([index]))
        return item

    def subset(self, indices: Iterable[int]) -> JobSet:
        chosen = np.fromiter(indices, np.int64).tolist()
        columns: tuple[Sequence[Any], ...] = (self.recordings, self.places, self.ids)
        recordings, places, ids = ([column[i] for i in chosen] for column in columns)
        whole = self if self.whole is None else self.whole
        return replace(self, recordings=recordings, places=places, ids=ids, whole=whole)

    def joined(self, others: Sequence[JobSet]) -> JobSet:
        """Return this set followed by `others`, which are read in the same way."""
        parts = [self, *others]
        return replace(
            self,
            recordings=[recording for part in parts for recording in part.recordings],
            places=[place for part in parts for place in part.places],
            ids=[name for part in parts for name in part.ids],
            whole=None,
        )

    def derived(self, places: Sequence[Place], how: str) -> JobSet:
        """Return these recordings with other items, which the computation named `how` gave."""
        how = digest([how, self.front_end])
        ids = [f"{how} {name}" for name in self.ids]
        return replace(self, places=places, ids=ids, front_end="", whole=None)

    def sum(self, function: Callable[[Any, Items], Arrays], params: Any) -> Arrays:
        return add(self._run(_call, function, params))

    def map(self, function: Callable[[Any, Items], Iterator[Arrays]], params: Any) -> JobSet:
        assert self.room, "only a set that is being trained on has room for intermediate results"
        return self.derived(self.map_into(self.room, function, params), function.__name__)

    def map_into(
        self, directory: Path, function: Callable[[Any, Items], Iterator[Arrays]], params: Any
    ) -> list[Place]:
        """Write what `function` yields for each item into `directory`, and return the places."""
        results = self._run(_map_job, function, params, directory=str(directory))
        return [place for places in results for place in places]

    def _run(
        self, job: Callable[[Any], Any], function: Callable[..., Any], params: Any, **more: str
    ) -> Iterator[Any]:
        tasks = [
            {
                "function": f"{function.__module__}:{function.__name__}",
                "params": params,
                "keys": [recording.key for recording in self.recordings[share]],
                "items": self.task(share),
                **more,
            }
            for share in self.context.shares([each.num_frames for each in self.recordings])
        ]
        return self.context.run(job, tasks, function.__name__.strip("_"), len(self))


def read_items(places: Iterable[Place], front_end: str = "") -> Iterator[Arrays]:
    """Yield the items at `places`.

    `front_end` is the JSON of a front end's settings and its `compiled` flag. As in Kaldi, deltas,
    frame selection and normalisation are then applied on reading.
    """
    with ArchiveReader() as reader:
        for place in places:
            if not isinstance(place, dict):
                yield read_record(*place)
                continue
            item = {name: reader.read(location) for name, location in place.items()}
            yield {"frames": _finished(item, *_parsed(front_end))} if front_end else item


@cache
def _parsed(text: str) -> tuple[FrontEnd, bool]:
    settings, compiled = json.loads(text)
    return build(FrontEnd, settings), compiled


def _finished(item: Arrays, front_end: FrontEnd, compiled: bool) -> Any:
    static = np.atleast_2d(item["feats"])
    speech = item["vad"].ravel() > 0.5 if "vad" in item else np.ones(len(static), bool)
    if abs(len(speech) - len(static)) == 1:  # One VAD may serve front ends of different rates.
        speech = np.append(speech, False)[: len(static)]
    return front_end.finish(static, speech, compiled)


def write_items(directory: str | Path, items: Iterable[Arrays]) -> list[Place]:
    """Write items into a new file of records in `directory`, and return their places."""
    with tempfile.NamedTemporaryFile(dir=directory, delete=False) as file:
        return [[file.name, *append_record(file, item)] for item in items]


def _call(task: dict[str, Any]) -> Any:
    def items() -> Items:
        for item in zip(task["keys"], read_items(*task["items"]), strict=True):
            yield item
            advance()

    return pkgutil.resolve_name(task["function"])(task["params"], items())


def _map_job(task: dict[str, Any]) -> list[Place]:
    return write_items(task["directory"], _call(task))
