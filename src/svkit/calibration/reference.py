"""Likelihood ratios from a reference: unlabelled recordings of other people in the same setting.

Whatever a setting adds to a score, it adds to the reference's scores too. So a score is measured
from the mean of their closer half, the people who sound somewhat alike, in their standard
deviations. That distance means much the same for every family of model. docs/calibration.md has
the error rates that the constants give.
"""

import numpy as np

from svkit.arrays import Array

MIN_PEOPLE = 8
SLOPE = 1.8
"""Nats for each standard deviation."""

_KNEE = 3.0  # Nats, beyond which a small reference cannot bear out the full slope.
_SLOPE_BELOW = 1.3  # A true speaker's scores spread more than strangers' do.
_ENOUGH_TO_TRIM = 24
_OUTLIER = 4.0  # Robust deviations above the median, from which a score is taken for a true match.


def reference_llr(scores: Array, reference: Array) -> Array:
    """Return natural-log likelihood ratios for one voice's `scores`.

    `reference`, shaped (n,) or like `scores` with a last axis of n, holds that voice's scores
    against other people. In a large reference, a few true matches do no harm.
    """
    count = reference.shape[-1]
    point, deviation = even_point(reference, count)
    llr = SLOPE * (scores - point) / deviation
    return np.where(llr < 0, llr * _SLOPE_BELOW / SLOPE, tempered(llr, count))


def even_point(reference: Array, count: int) -> tuple[Array, Array]:
    """Return the score whose ratio is 1, and the deviation, along the last axis of `reference`.

    `count` recordings gave those scores; with few, the point keeps a wider berth.
    """
    ordered = np.sort(reference, axis=-1)
    kept = np.ones(ordered.shape, bool)
    if count >= _ENOUGH_TO_TRIM:
        low, median, high = np.quantile(ordered, [0.25, 0.5, 0.75], axis=-1, keepdims=True)
        kept = ordered <= median + _OUTLIER * (high - low) / 1.349
    closer = kept & (np.arange(reference.shape[-1]) >= kept.sum(axis=-1, keepdims=True) // 2)
    deviation = np.maximum(ordered.std(axis=-1, ddof=1, where=kept), 1e-6)
    return ordered.mean(axis=-1, where=closer) + (1.15 + 5 / count) * deviation, deviation


def tempered(llr: Array, count: int) -> Array:
    """Return `llr` with its large values lowered, the more so the fewer recordings bear them."""
    return np.minimum(llr, _KNEE + (llr - _KNEE) * count / (count + 14))


def group_people(similarity: Array, threshold: float) -> Array:
    """Return a person's number for each recording, by average linkage down to `threshold`."""
    from scipy.cluster.hierarchy import fcluster, linkage

    pairs = ((similarity + similarity.T) / 2)[np.triu_indices(len(similarity), 1)]
    top = max(pairs.max(), threshold)
    return fcluster(linkage(top - pairs, "average"), top - threshold, "distance") - 1
