"""k-means by repeated splitting (Linde, Buzo and Gray), for many sets of frames at once."""

import numpy as np

from svkit.arrays import Array
from svkit.gmm.estimation import maximise

_ITERATIONS = 4
_BORDER = np.float32(0.5)
"""A frame that is nearly as close to a second centroid, within this many nats, is shared with it.
A sharp border would let rounding move whole frames, and so change everything that follows."""
_TIE_MARGIN = 1e-3
"""A feature must be this much wider than the one before it to be preferred. At the first split all
are equally wide by definition, and rounding must not be what chooses."""


def cluster_moments(terms: Array, variance: Array, num_clusters: int) -> Array:
    """Return the moments of each set's clusters, (sets, num_clusters, 1 + 2 dim).

    `terms` (sets, frames, 1 + 2 dim) may be padded with rows of zeros. Distances are in units of
    each set's `variance` (sets, 1, dim). Nothing is random, and the frames' order does not matter.
    """
    dim = variance.shape[-1]
    columns = np.ascontiguousarray(terms[..., : 1 + dim].swapaxes(1, 2))
    moments = terms.sum(axis=1, keepdims=True)
    while moments.shape[1] < num_clusters:
        centroids = _split_widest(moments, variance, num_clusters)
        for _ in range(_ITERATIONS):
            linear = centroids / variance
            constant = -0.5 * (linear * centroids).sum(axis=-1, keepdims=True)
            nearness = np.concatenate([constant, linear], -1, dtype=np.float32) @ columns
            nearness -= nearness.max(axis=1, keepdims=True)
            members = np.maximum(nearness + _BORDER, 0)
            members /= members.sum(axis=1, keepdims=True)
            moments = members @ terms
            centroids = maximise(moments, variance)[1]
    return moments


def _split_widest(moments: Array, variance: Array, limit: int) -> Array:
    """Return up to twice the centroids: the widest clusters are cut across their widest feature."""
    weights, means, variances = maximise(moments, np.zeros(1))
    widths = variances / variance
    distortion = weights * widths.sum(axis=-1)
    widest = np.sort(np.argsort(-distortion, axis=1, kind="stable")[:, : limit - moments.shape[1]])
    features = np.arange(means.shape[-1])
    along = features == (widths / (1 + _TIE_MARGIN * features)).argmax(axis=-1)[..., None]
    chosen = np.arange(len(means))[:, None], widest
    step = (0.5 * np.sqrt(variances) * along)[chosen]
    added = means[chosen] + step
    means[chosen] -= step
    return np.concatenate([means, added], axis=1)
