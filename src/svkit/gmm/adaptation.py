"""MAP adaptation of a UBM to a speaker: Reynolds, Quatieri and Dunn (2000), equations 11 to 14."""

from collections.abc import Collection

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.gmm.model import DiagGmm


def adapt(ubm: DiagGmm, statistics: Arrays, relevance: float, parts: Collection[str]) -> DiagGmm:
    """Return the speaker's mixture, with those of "means", "weights", "variances" in `parts` moved.

    `statistics` are `counts` (num_gauss,), `sums` and, for variances, `squares` (num_gauss, dim),
    all measured from each Gaussian's own mean. `relevance` is the positive count at which data and
    UBM weigh equally. Nothing is divided by a bare count, so an unvisited Gaussian stays as it is.
    """
    counts = statistics["counts"]
    share = (1 / (counts + relevance))[:, None]
    weights, variances = ubm.weights, ubm.variances
    shift = statistics["sums"] * share if "means" in parts else 0.0  # (12)
    if "weights" in parts:
        alpha = counts / (counts + relevance)  # (14)
        weights = alpha * counts / counts.sum() + (1 - alpha) * weights  # (11)
        weights /= weights.sum()
    if "variances" in parts:
        prior = relevance * ubm.variances * share
        # The data's part of (13) is never negative, but for rounding.
        variances = prior + np.maximum(statistics["squares"] * share - shift**2, 0)
    return DiagGmm(weights, ubm.means + shift, variances)


def offsets_from(ubm: DiagGmm, speaker: DiagGmm, second_order: bool) -> Array:
    """Return what multiplies the UBM's terms to give each Gaussian's log ratio, speaker to UBM.

    The result is float32 (num_gauss, 1 + 2 dim). Unless `second_order`, the two must have equal
    variances; the squares' coefficients are then zero, and are left out.
    """
    old, new = ubm.means - ubm.centre, speaker.means - ubm.centre
    old_linear, new_linear = old / ubm.variances, new / speaker.variances
    constant = np.log(speaker.weights / ubm.weights)
    constant -= 0.5 * (np.vecdot(new, new_linear) - np.vecdot(old, old_linear))
    parts = [constant[:, None], new_linear - old_linear]
    if second_order:
        constant -= 0.5 * np.log(speaker.variances / ubm.variances).sum(axis=1)
        parts.append(0.5 / ubm.variances - 0.5 / speaker.variances)
    return np.concatenate(parts, axis=1, dtype=np.float32)


def drift(ubm: DiagGmm, means: Array) -> float:
    """Return how far `means` lie from the UBM's, relative to their distance from other Gaussians'.

    It is near 0 for means that were adapted from this UBM, and near 1 for those of another UBM.
    """
    own, others = (
        np.median(np.square(each - ubm.means) / ubm.variances)
        for each in (means, np.roll(means, len(means) // 2, axis=0))
    )
    return float(own / others) if len(means) > 1 and others else 0.0
