"""The one chain from raw scores to a final score, which stage 6 and `verify` both run.

For each trial: choose the subsystems by its band, normalise each one's raw score against its
cohort, then fuse and calibrate. Callers differ only in where the raw scores come from.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svkit.arrays import Array, Arrays, unstack
from svkit.calibration import norm
from svkit.system.conditions import Conditions
from svkit.system.conf import Subsystem
from svkit.system.fusion import Fusion
from svkit.training.family import Family, Scorer


class RawScores(NamedTuple):
    """Raw scores, and for each the cohort mean and deviation of its model and of its test."""

    scores: Array
    model_moments: Array
    test_moments: Array

    def normalised(self, subsystem: Subsystem) -> Array:
        return norm.normalise(subsystem.norm, *self)


type Score = Callable[[Subsystem, Array], RawScores]
"""`score(subsystem, chosen)` scores the trials that the mask `chosen` selects."""


def normalised_scores(
    subsystems: Sequence[Subsystem], chosen: Callable[[Subsystem], Array], score: Score
) -> Arrays:
    """Return each subsystem's normalised scores, which are NaN outside its mask of trials."""
    result = {}
    for each in subsystems:
        mask = chosen(each)
        result[each.name] = np.full(len(mask), np.nan)
        if mask.any():
            result[each.name][mask] = score(each, mask).normalised(each)
    return result


def final_scores(
    subsystems: Sequence[Subsystem], fusion: Fusion, conditions: Conditions, score: Score
) -> Array:
    """Return each trial's final score. Only the subsystems that its rule weighs are scored."""
    scores = normalised_scores(subsystems, lambda each: fusion.reads(each.name, conditions), score)
    return fusion.apply(scores, conditions)


@dataclass(frozen=True)
class Normaliser:
    """A trained subsystem with its cohort, which gives the moments of any model or test.

    `read(name)` returns one of a model file's `Parts`; each is read on first use. Where the
    scored speakers may be in the cohort, a mask `own` (items, cohort) leaves themselves out.
    """

    options: norm.NormOptions
    family: Family[Any]
    read: Callable[[str], Any]

    def model_moments(self, models: Arrays, own: Array | None = None) -> Array:
        """Return the moments (models, 2) of stacked models, against the cohort's tests."""
        if not self._tests:
            return norm.unit_moments(_count(models))
        scores = score_all(self.family.scorer(models), self._tests, _count(models))
        return norm.moments(self.options, scores.T, own)

    def test_moments(self, tests: Sequence[Any], own: Array | None = None) -> Array:
        """Return the moments (tests, 2) of tests, against the cohort's models."""
        if not self._models:
            return norm.unit_moments(len(tests))
        scores = score_all(self._scorer, tests, _count(self._models))
        return norm.probe_moments(self.options, scores, self.read("cohort_moments"), own)

    @cached_property
    def _models(self) -> Arrays:
        return self.read("cohort_models")

    @cached_property
    def _scorer(self) -> Scorer:
        return self.family.scorer(self._models)

    @cached_property
    def _tests(self) -> list[Any]:
        items = self.read("cohort_tests")
        return unstack(self._models) if items is None else list(map(self.family.test_from, items))


def score_all(scorer: Scorer, tests: Sequence[Any], num_models: int) -> Array:
    """Return the score of every test against every model, shaped (tests, models)."""
    return np.array(scorer(tests, [np.arange(num_models)] * len(tests)), np.float64)


def _count(models: Arrays) -> int:
    return len(next(iter(models.values())))
