"""Turning moments into mixtures: the M step, variance floors, and splitting Gaussians."""

import numpy as np

from svkit.arrays import Array
from svkit.gmm.model import DiagGmm

FRAMES_PER_GAUSS = 10
"""A mixture gets at most one Gaussian for every this many frames."""

_MIN_COUNT = 3.0
_SPLIT_DEVIATIONS = 0.1


def supported_size(num_gauss: int, num_frames: int) -> int:
    """Return `num_gauss`, or the smaller number of Gaussians that the frames can support."""
    return max(1, min(num_gauss, num_frames // FRAMES_PER_GAUSS))


def spread(frames: Array) -> tuple[Array, Array, Array]:
    """Return each feature's float32 mean, its variance, and whether it is constant, all (dim,).

    A constant feature is given unit variance, so that every Gaussian treats it alike and mildly.
    """
    mean = frames.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = frames - mean
    variance = np.einsum("td,td->d", centred, centred, dtype=np.float64) / len(frames)
    constant = variance <= 1e-24 + (1e-6 * mean.astype(np.float64)) ** 2
    return mean, np.where(constant, 1.0, variance), constant


def maximise(moments: Array, floor: Array) -> tuple[Array, Array, Array]:
    """Return the likeliest weights, means and variances for `moments` (..., num_gauss, 1 + 2 dim).

    Means are measured from the moments' centre, and no variance is below `floor`.
    """
    counts = moments[..., 0].astype(np.float64)
    averages = moments[..., 1:] / np.maximum(counts, 1e-10)[..., None]
    means, squares = np.split(averages, 2, axis=-1)
    return counts / counts.sum(axis=-1, keepdims=True), means, np.maximum(squares - means**2, floor)


def reestimate(
    moments: Array, centre: Array, floor: Array, rng: np.random.Generator
) -> tuple[DiagGmm, int]:
    """Return the mixture that `moments` about `centre` give, and how many Gaussians it repaired.

    A Gaussian left with under three frames is replaced by one half of a heavy one.
    """
    counts = moments[:, 0]
    alive = counts >= min(_MIN_COUNT, counts.max())
    weights, means, variances = maximise(moments[alive], floor)
    gmm = split(DiagGmm(weights, means + centre, variances), len(counts), rng)
    return gmm, int((~alive).sum())


def split(gmm: DiagGmm, num_gauss: int, rng: np.random.Generator) -> DiagGmm:
    """Return `gmm` grown to `num_gauss` by moving apart two halves of its heaviest Gaussians."""
    while (missing := num_gauss - len(gmm.weights)) > 0:
        # Rounding can swap two weights' ranks, so neither a step nor a place depends on the rank.
        heavy = np.sort(np.argsort(-gmm.weights, kind="stable")[:missing])
        step = _SPLIT_DEVIATIONS * np.sqrt(gmm.variances[heavy]) * rng.normal(size=len(gmm.centre))
        weights, means = gmm.weights.copy(), gmm.means.copy()
        weights[heavy] /= 2
        means[heavy] -= step
        gmm = DiagGmm(
            np.concatenate([weights, weights[heavy]]),
            np.concatenate([means, gmm.means[heavy] + step]),
            np.concatenate([gmm.variances, gmm.variances[heavy]]),
        )
    return gmm
