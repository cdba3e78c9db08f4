"""A low-rank model of where a recording's Gaussian means lie, and its EM training.

The means are `m + T w` with `w ~ N(0, I)`. That is the total variability model of Dehak et al.
(2011), and each of the session and speaker subspaces of joint factor analysis. Everything here is
in standard deviations from the UBM's means, so the UBM itself never appears:

- `counts` (n, gauss) are zeroth-order statistics;
- `sums` (n, gauss, dim) are centred and whitened first-order statistics;
- `loadings` (gauss, dim, rank) are T.

Symmetric matrices are held in LAPACK's rectangular full packed form. That halves the largest
products, and a row of their result can be factorised where it lies.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import scipy  # Its submodules load on first use, which spares the steps that never need them.

from svkit.arrays import Array, Arrays
from svkit.errors import SvkitError

_MIN_FRAMES = 1e-3
"""Pseudo-frames that hold the loadings of an unvisited Gaussian at zero."""


class Subspace:
    """Posteriors of the factors `w` under fixed loadings."""

    def __init__(self, loadings: Array) -> None:
        self.loadings = np.require(loadings, np.float32, ["C", "A"])
        self.rank = loadings.shape[2]
        self._matrix = self.loadings.reshape(-1, self.rank)
        self._diagonal = _diagonal_places(self.rank)

    @cached_property
    def _products(self) -> Array:
        """Each Gaussian's packed T_c' T_c, which a count multiplies to add to the precision."""
        products = np.zeros((len(self.loadings), self.rank * (self.rank + 1) // 2), np.float32)
        for block, product in zip(self.loadings, products, strict=True):
            _add_outer(product, block.T)
        return products

    def project(self, sums: Array) -> Array:
        """Return T' f, (n, rank)."""
        return sums.reshape(len(sums), -1).astype(np.float32, copy=False) @ self._matrix

    def offsets(self, factors: Array) -> Array:
        """Return T w, (n, gauss, dim)."""
        return (factors @ self._matrix.T).reshape(-1, *self.loadings.shape[:2])

    def factorise(self, counts: Array, prior: Array | float = 1.0) -> Array:
        """Return packed Cholesky factors of the precisions diag(`prior`) + T' N T.

        `prior` is a number, or (n, rank).
        """
        packed = counts.astype(np.float32, copy=False) @ self._products
        packed[:, self._diagonal] += prior
        for row in packed:
            _factorise(row, self.rank)
        return packed

    def solve(self, cholesky: Array, projected: Array) -> Array:
        """Return the posterior means, (n, rank), from `factorise` and `project`."""
        means = np.empty((len(projected), self.rank), np.float32)
        for mean, factor, side in zip(means, cholesky, projected, strict=True):
            mean[:] = scipy.linalg.lapack.spftrs(self.rank, factor, side[:, None])[0][:, 0]
        return means

    def factors(self, counts: Array, sums: Array) -> Array:
        """Return the posterior means (I + T' N T)^-1 T' f, (n, rank): the i-vectors."""
        return self.solve(self.factorise(counts), self.project(sums))

    def expectations(self, batches: Iterable[tuple[Array, Array]]) -> Arrays:
        """Return the E-step's addable statistics of batches of (counts, sums).

        `gain` is the log-likelihood ratio of this model to the UBM, with `w` integrated out.
        """
        second = np.zeros_like(self._products)
        cross = np.zeros_like(self._matrix)
        prior = np.zeros(second.shape[1])
        gain = items = frames = 0.0
        for counts, sums in batches:
            moments = self.factorise(counts)
            projected = self.project(sums)
            means = self.solve(moments, projected)
            gain += 0.5 * np.sum(means * projected, dtype=np.float64)
            gain -= np.log(moments[:, self._diagonal]).sum(dtype=np.float64)
            for moment, mean in zip(moments, means, strict=True):
                scipy.linalg.lapack.spftri(self.rank, moment, overwrite_a=True)
                _add_outer(moment, mean[:, None])
            add_product(second, counts, moments)
            add_product(cross, sums.reshape(len(sums), -1), means)
            prior += moments.sum(axis=0)
            items += len(counts)
            frames += counts.sum(dtype=np.float64)
        return {
            "second": second,
            "cross": cross.reshape(self.loadings.shape),
            "prior": prior,
            "gain": np.array(gain),
            "items": np.array(items),
            "frames": np.array(frames),
        }


def maximise(totals: Arrays, prior_frames: float) -> Array:
    """Return the loadings that maximise the summed `expectations`.

    `prior_frames` adds that many frames at the UBM's mean to every Gaussian. The minimum-divergence
    step then rescales the loadings so that the factors' second moment is the identity, which
    spares most of EM's iterations.
    """
    loadings = totals["cross"].astype(np.float32)
    rank = loadings.shape[2]
    prior = (totals["prior"] / totals["items"]).astype(np.float32)
    ridge = np.float32(prior_frames + _MIN_FRAMES) * prior
    for block, second in zip(loadings, totals["second"], strict=True):
        moment = second.astype(np.float32) + ridge
        _factorise(moment, rank)
        scipy.linalg.lapack.spftrs(rank, moment, block.T, overwrite_b=True)
    _factorise(prior, rank)
    root = np.triu(scipy.linalg.lapack.stfttr(rank, prior)[0])
    return (loadings.reshape(-1, rank) @ root.T).reshape(loadings.shape)


def add_product(total: Array, left: Array, right: Array) -> None:
    """Add `left.T @ right` to the float32 matrix `total`, with no temporary of its size."""
    scipy.linalg.blas.sgemm(1.0, right.T, left.T, 1.0, total.T, trans_b=True, overwrite_c=True)


def _diagonal_places(rank: int) -> Array:
    packed = scipy.linalg.lapack.strttf(np.diag(np.arange(1.0, rank + 1)))[0]
    places = np.flatnonzero(packed)
    return places[np.argsort(packed[places])]


def _add_outer(packed: Array, columns: Array) -> None:
    scipy.linalg.lapack.ssfrk(*columns.shape, 1.0, columns, 1.0, packed, overwrite_c=True)


def _factorise(packed: Array, rank: int) -> None:
    if scipy.linalg.lapack.spftrf(rank, packed, overwrite_a=True)[1]:
        raise SvkitError(
            "a subspace's precision matrix is singular, as happens when features lie far outside "
            "the UBM's range; check the features' scale and normalisation, or lower the rank"
        )
