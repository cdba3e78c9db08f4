"""One small mixture for each client, by k-means and then EM, trained many at a time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.gmm.estimation import maximise, spread, supported_size
from svkit.gmm.kmeans import cluster_moments
from svkit.gmm.model import coefficients, expand, exponentiate

_PADDING = 256
_VALUES_AT_ONCE = 2**19
_MAX_FRAMES = 200_000
"""Of more than half an hour of speech, evenly spaced frames train a small mixture as well."""


def train_clients(
    clients: Sequence[Array], num_gauss: int, iterations: int, variance_floor: float
) -> Arrays:
    """Return a mixture for each client's frames, as stacked `weights`, `means` and `variances`.

    `variance_floor` is a share of the client's own variance. Gaussians that its frames cannot
    support have weight zero. A client is padded to a length that depends on it alone, and batched
    with others of that length, so its mixture is the same to the last bit in any batch.
    """
    clients = [frames[:: -(-len(frames) // _MAX_FRAMES)] for frames in clients]
    shape = len(clients), num_gauss, clients[0].shape[1]
    result = {"weights": np.zeros(shape[:2]), "means": np.zeros(shape), "variances": np.ones(shape)}
    alike = defaultdict(list)
    for index, frames in enumerate(clients):
        length = -(-len(frames) // _PADDING) * _PADDING
        alike[length, supported_size(num_gauss, len(frames))].append(index)
    for (length, size), indices in alike.items():
        step = max(1, _VALUES_AT_ONCE // (length * (size + 2 * shape[2])))
        for first in range(0, len(indices), step):
            batch = indices[first : first + step]
            trained = _train([clients[i] for i in batch], length, size, iterations, variance_floor)
            for stacked, values in zip(result.values(), trained, strict=True):
                stacked[batch, :size] = values
    return result


def _train(
    clients: Sequence[Array], length: int, num_gauss: int, iterations: int, variance_floor: float
) -> tuple[Array, Array, Array]:
    centre, variance, constant = (
        np.stack(part)[:, None] for part in zip(*map(spread, clients), strict=True)
    )
    floor = np.where(constant, variance, variance_floor * variance)
    # The padding's terms are all zero, so it adds nothing to any moment.
    terms = np.zeros((len(clients), length, 1 + 2 * centre.shape[-1]), np.float32)
    for index, frames in enumerate(clients):
        terms[index, : len(frames)] = expand(frames, centre[index])
    columns = np.ascontiguousarray(terms.swapaxes(1, 2))
    weights, means, variances = maximise(cluster_moments(terms, variance, num_gauss), floor)
    for _ in range(iterations):
        posteriors = coefficients(weights, means, variances) @ columns
        exponentiate(posteriors, axis=1)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        weights, means, variances = maximise(posteriors @ terms, floor)
    return weights, means + centre, variances
