"""What a trial's score has to go on: bandwidth, seconds of speech and enrolment size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svkit.arrays import Array


class Extent(NamedTuple):
    """How much audio one side of a trial has."""

    bandwidth: float
    """In Hz; 0 if it is unknown, as for another tool's features."""
    speech_seconds: float
    num_files: int = 1

    @classmethod
    def of_enrolment(cls, recordings: Iterable[Extent]) -> Extent:
        """Return the extent of a model: all of its speech, in the band that every file has."""
        bandwidths, seconds, files = zip(*recordings, strict=True)
        return cls(min(bandwidths), sum(seconds), sum(files))


@dataclass(frozen=True)
class Conditions:
    """One value for each trial. They choose the subsystems and the calibration rule."""

    band: Array
    """The lesser bandwidth of the two sides."""
    enrol_seconds: Array
    test_seconds: Array
    size: Array
    """The number of enrolment files."""

    @classmethod
    def of_trials(
        cls, models: Sequence[Extent], tests: Sequence[Extent], model: Array, test: Array
    ) -> Conditions:
        """Return the conditions of each `models[model[i]]` against `tests[test[i]]`."""
        first, second = (np.array(side, float).reshape(-1, 3).T for side in (models, tests))
        band = np.minimum(first[0][model], second[0][test])
        return cls(band, first[1][model], second[1][test], first[2].astype(np.int32)[model])

    @classmethod
    def joined(cls, parts: Sequence[Conditions]) -> Conditions:
        """Return the trials of `parts`, one after another."""
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    @property
    def shortness(self) -> Array:
        """Grows as speech gets shorter, in the way that a score's random error does."""
        sides = self.enrol_seconds, self.test_seconds
        return np.sqrt(sum(1 / np.maximum(seconds, 0.5) for seconds in sides))

    def __len__(self) -> int:
        return len(self.band)

    def __getitem__(self, trials: Any) -> Conditions:
        return Conditions(*(column[trials] for column in vars(self).values()))
