"""A large mixture's starting point: k-means, then splitting, with EM on random batches of frames.

Far from convergence a batch points EM the right way as well as all frames do, so this does the work
of some twenty full iterations for the price of less than one. The batches must not be too small:
at 32 frames a Gaussian, each step enlarges a difference in rounding by a sixth, and after a hundred
steps two processors have unrelated mixtures.
"""

import math
from collections.abc import Iterator

import numpy as np

from svkit.arrays import Array
from svkit.gmm.estimation import reestimate, split, spread
from svkit.gmm.kmeans import cluster_moments
from svkit.gmm.model import DiagGmm, expand

SAMPLE_PER_GAUSS = 512
"""A sample of more frames than this for each Gaussian gives no better start."""

_NUM_CLUSTERS = 16
_DOUBLING_FROM = 128
"""A small mixture grows by splitting its heavier half, which balances the weights. A larger one
splits every Gaussian, since among so many, rounding would often decide which are the heavier."""
_GROWING_BATCH, _GROWING_STEPS = 16384, 5
_LEAST_PER_GAUSS = 64
_FINAL_PER_GAUSS = (64, 64, 64, 64, 128, 128)
_MEMORY = 0.1
"""The weight of the mixture so far against that of a new batch; it steadies the estimates."""


def _schedule(num_gauss: int) -> Iterator[tuple[int, int]]:
    """Yield the number of Gaussians and of frames for each EM step."""
    size = _NUM_CLUSTERS
    while size < num_gauss:
        size = 2 * size if size >= _DOUBLING_FROM else min(math.ceil(1.5 * size), _DOUBLING_FROM)
        if size < num_gauss:
            yield from [(size, max(_GROWING_BATCH, _LEAST_PER_GAUSS * size))] * _GROWING_STEPS
    yield from ((num_gauss, max(_GROWING_BATCH, each * num_gauss)) for each in _FINAL_PER_GAUSS)


def densities_evaluated(num_gauss: int, num_frames: int) -> int:
    """Return roughly how much work `grow` does."""
    return sum(size * min(batch, num_frames) for size, batch in _schedule(num_gauss))


def grow(
    sample: Array, num_gauss: int, floor: Array, rng: np.random.Generator, compiled: bool
) -> DiagGmm:
    """Return a mixture for `sample`, float32 (frames, dim), whose frames are in random order."""
    size = min(num_gauss, _NUM_CLUSTERS)
    first = sample[: SAMPLE_PER_GAUSS * size]
    centre, variance, _ = spread(first)
    clusters = cluster_moments(expand(first, centre)[None], variance[None, None], size)[0]
    gmm, _ = reestimate(clusters, centre, floor, rng)
    position = 0
    for size, batch in _schedule(num_gauss):
        gmm = split(gmm, size, rng)
        if position + batch > len(sample):
            position = 0
        frames = sample[position : position + batch]
        position += len(frames)
        moments = _MEMORY * len(frames) * _expected_moments(gmm)
        gmm.add_moments(frames, moments, compiled)
        gmm, _ = reestimate(moments, gmm.centre, floor, rng)
    return gmm


def _expected_moments(gmm: DiagGmm) -> Array:
    """Return the average moments of a frame that is drawn from `gmm`."""
    means = gmm.means - gmm.centre
    return gmm.weights[:, None] * np.c_[np.ones(len(means)), means, means**2 + gmm.variances]
