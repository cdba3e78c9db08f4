"""Score normalisation against a cohort: Z, T, ZT, S and adaptive S-norm.

"Moments" are a mean and a standard deviation, shaped (..., 2). A model's come from its scores
against the cohort's tests, and a test's from its scores against the cohort's models.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from svkit.arrays import Array
from svkit.config.schema import option

MIN_COHORT = 3
_MIN_DEVIATION = 1e-6


@dataclass(frozen=True)
class NormOptions:
    """Score normalisation, with a cohort of background recordings."""

    method: Literal["none", "z", "t", "zt", "s", "as"] = option(
        "none", "Z-, T-, ZT-, S- or adaptive S-norm."
    )
    cohort_size: int = option(
        200, "Most recordings in the cohort, spread over speakers.", low=MIN_COHORT, high=5000
    )
    top: float = option(
        0.25, "Share of the cohort, closest first, that adaptive S-norm uses.", low=0.001, high=1
    )
    max_frames: int = option(
        1500, "Frames that are kept of a cohort test, where scoring reads frames.", low=10
    )

    @property
    def per_model(self) -> bool:
        """Whether each model needs moments."""
        return self.method in ("z", "zt", "s", "as")

    @property
    def per_test(self) -> bool:
        """Whether each test needs moments."""
        return self.method in ("t", "zt", "s", "as")


def moments(options: NormOptions, scores: Array, own: Array | None = None) -> Array:
    """Return each row's moments from `scores` (items, cohort), leaving out those marked `own`."""
    kept = np.ones(scores.shape, bool) if own is None else ~own
    kept[kept.sum(axis=1) < 2] = True
    if options.method == "as":
        order = np.argsort(np.where(kept, -scores, np.inf), axis=1)
        available = kept.sum(axis=1, keepdims=True)
        # A deviation from fewer than ten scores is mostly noise.
        count = np.minimum(available, np.maximum(10, np.ceil(options.top * available)))
        scores = np.take_along_axis(scores, order, axis=1)
        kept = np.arange(scores.shape[1]) < count
    deviation = np.maximum(scores.std(axis=1, where=kept), _MIN_DEVIATION)
    return np.stack([scores.mean(axis=1, where=kept), deviation], axis=1)


def probe_moments(
    options: NormOptions, scores: Array, cohort_moments: Array | None, own: Array | None = None
) -> Array:
    """Return tests' moments; for ZT-norm, `cohort_moments` Z-normalise the cohort models first."""
    if cohort_moments is not None:
        scores = _standardise(scores, cohort_moments)
    return moments(options, scores, own)


def normalise(options: NormOptions, scores: Array, model: Array, test: Array) -> Array:
    """Return normalised `scores`, given the moments of each score's model and test."""
    match options.method:
        case "none":
            return scores
        case "z":
            return _standardise(scores, model)
        case "t":
            return _standardise(scores, test)
        case "zt":
            return _standardise(_standardise(scores, model), test)
        case "s" | "as":
            return (_standardise(scores, model) + _standardise(scores, test)) / 2


def unit_moments(count: int) -> Array:
    """Return moments that change nothing, for the side that a method does not read."""
    return np.tile([0.0, 1.0], (count, 1))


def _standardise(scores: Array, by: Array) -> Array:
    return (scores - by[..., 0]) / by[..., 1]
