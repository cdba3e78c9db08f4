"""A start for a subspace's EM: the leading principal directions of the supervectors.

Dividing a Gaussian's first-order statistics by the root of its count makes their noise white, so
these directions are close to the maximum-likelihood loadings. Subspace iteration (Halko,
Martinsson and Tropp, 2011, algorithm 4.4) finds them in a few streamed passes, each a third of the
cost of an EM iteration. Shapes are those of `svkit.subspace.subspace`.
"""

from collections.abc import Iterable

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.subspace.subspace import add_product

_DAMPING_FRAMES = 4.0
"""Added to counts, so that a Gaussian that was barely visited adds nothing."""


def scatter_product(basis: Array, batches: Iterable[tuple[Array, Array]]) -> Arrays:
    """Return addable statistics: the supervectors' scatter matrix times `basis`."""
    matrix = basis.reshape(-1, basis.shape[2])
    product = np.zeros(matrix.shape, np.float32)
    occupancy, items = np.zeros(len(basis)), 0
    for counts, sums in batches:
        whitened = (sums / np.sqrt(counts + _DAMPING_FRAMES)[:, :, None]).reshape(len(sums), -1)
        add_product(product, whitened, whitened @ matrix)
        occupancy += counts.sum(axis=0)
        items += len(counts)
    return {"product": product.reshape(basis.shape), "counts": occupancy, "items": np.array(items)}


def next_basis(totals: Arrays) -> tuple[Array, Array]:
    """Return an orthonormal basis of the summed product, and each direction's variance."""
    product = totals["product"].reshape(-1, totals["product"].shape[2])
    squares, rotation = np.linalg.eigh(product.T @ product)
    # Directions that the data lacks, as with copies of one recording, are only rounding error.
    lengths = np.sqrt(np.maximum(squares, max(1e-10 * squares[-1], 1e-20)))
    basis = product.astype(np.float32) @ (rotation / lengths).astype(np.float32)
    return basis.reshape(totals["product"].shape), lengths / totals["items"]


def principal_loadings(totals: Arrays) -> Array:
    """Return loadings from the summed product of the scatter with an orthonormal basis."""
    basis, variances = next_basis(totals)
    scales = np.sqrt(variances / (totals["counts"] / totals["items"] + _DAMPING_FRAMES)[:, None])
    return basis * scales[:, None, :].astype(np.float32)
