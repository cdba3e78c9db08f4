"""A protocol is a trial list together with the audio behind each of its names."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.data.datadir import Utterance
from svkit.io.trials import Trials


@dataclass(frozen=True)
class Protocol:
    """`models` and `tests` run parallel to `trials.enrol_names` and `trials.test_names`.

    With `pairs`, every model is one utterance, and both sides are handed over as the same set.
    """

    trials: Trials
    models: Sequence[Sequence[Utterance]]
    tests: Sequence[Utterance]
    pairs: bool = False

    @classmethod
    def crossed(
        cls, models: Mapping[str, Sequence[Utterance]], tests: Sequence[Utterance], meet: Array
    ) -> Protocol:
        """Return the trials that the mask `meet` (models, tests) selects."""
        enrol, test = (side.astype(np.int32) for side in np.nonzero(meet))
        claimed = np.array([items[0].speaker for items in models.values()])
        target = claimed[enrol] == np.array([item.speaker for item in tests])[test]
        trials = Trials(list(models), [item.key for item in tests], enrol, test, target)
        return cls(trials, list(models.values()), tests)

    def utterances(self) -> Iterator[Utterance]:
        """Yield the utterances of both sides; one may come several times."""
        for model in self.models:
            yield from model
        yield from self.tests

    def speakers(self) -> set[str]:
        """Return everybody who speaks on either side."""
        return {item.speaker for item in self.utterances()}

    def tests_own_enrolment(self) -> Array:
        """Return, for each trial, whether its test audio is part of its model's enrolment."""
        tested = Overlaps(self.tests)
        own = [
            index * len(self.tests) + test
            for index, model in enumerate(self.models)
            for item in model
            for test in tested.of(item)
        ]
        return np.isin(self.trials.pairs(), own) if own else np.zeros(len(self.trials), bool)


class Overlaps:
    """Finds which of some utterances share audio with another, under any name or link."""

    def __init__(self, utterances: Iterable[Utterance]) -> None:
        self._file = cache(_file_identity)
        groups: dict[Hashable, list[tuple[float, float, float, float]]] = {}
        for index, item in enumerate(utterances):
            place, *span = self._place(item)
            groups.setdefault(place, []).append((index, *span))  # type: ignore[arg-type]
        # One long recording may hold thousands of segments.
        self._groups = {k: np.array(rows) if len(rows) > 8 else rows for k, rows in groups.items()}

    def _place(self, item: Utterance) -> tuple[Hashable, float, float, float]:
        source = item.source
        if source is None:
            return item.feats, -1, 0.0, np.inf
        channel = -1 if source.channel is None else source.channel
        end = np.inf if source.end in (None, -1) else source.end
        return self._file(source.path), channel, source.start, end or 0.0

    def of(self, item: Utterance) -> list[int]:
        """Return the indices of the utterances that overlap `item`."""
        place, channel, start, end = self._place(item)
        rows = self._groups.get(place, [])
        if isinstance(rows, np.ndarray):
            rows = rows[(rows[:, 2] < end) & (rows[:, 3] > start)].tolist()
        return [
            int(index)
            for index, side, first, last in rows
            # Segments cut by hand or by rounding touch by a few milliseconds.
            if (side == channel or min(side, channel) < 0)
            and min(end, last) - max(start, first) > min(0.05, (end - start) / 2)
        ]


def _file_identity(path: str) -> Hashable:
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of a million files is slow.
    except OSError, ValueError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else path
