"""LDA, WCCN and length normalisation of speaker vectors (Dehak et al., 2011)."""

import numpy as np

from svkit.arrays import Array
from svkit.subspace.scatter import Scatter, diagonalise, shrink, shrinkage


def _within_covariance(scatter: Scatter, prior: float) -> Array:
    if not scatter.repeats:
        return scatter.variance * np.eye(scatter.dim)
    share = shrinkage(scatter.dim, scatter.repeats, prior)
    return shrink(scatter.within / scatter.repeats, share, scatter.variance)


def lda(scatter: Scatter, dim: int, prior: float) -> Array:
    """Return orthonormal rows, (dim, scatter.dim), that span the most discriminant directions.

    Scaling them is left to `wccn`; the two together are Kaldi's LDA. See `shrinkage` for `prior`.
    """
    _, directions = diagonalise(scatter.between, _within_covariance(scatter, prior))
    return np.linalg.qr(directions[:dim].T)[0].T


def wccn(scatter: Scatter, prior: float) -> Array:
    """Return the square matrix that makes the covariance within speakers the identity."""
    return np.linalg.inv(np.linalg.cholesky(_within_covariance(scatter, prior)))


def unit_length(vectors: Array) -> Array:
    """Return each row scaled to length 1; a row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def normalise_length(vectors: Array) -> Array:
    """Return each row scaled to the length sqrt(dim), as Kaldi's ivector-normalize-length does."""
    return unit_length(vectors) * np.sqrt(vectors.shape[1])
