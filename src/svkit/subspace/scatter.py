"""How vectors spread within and between speakers, and estimates of that from little data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from svkit.arrays import Array, Arrays

_FLOOR = 1e-6
"""The least variance in any direction, as a share of the vectors' mean variance."""


def add_vectors(batches: Iterable[tuple[Array, Array]], speakers: int) -> Arrays:
    """Return addable statistics of batches of (speaker numbers (n,), float64 vectors (n, dim))."""
    counts, sums, squares = np.zeros(speakers), np.zeros((speakers, 0)), np.zeros(1)
    for labels, vectors in batches:
        if not sums.size:
            sums = np.zeros((speakers, vectors.shape[1]))
        np.add.at(counts, labels, 1)
        np.add.at(sums, labels, vectors)
        squares = squares + vectors.T @ vectors
    return {"counts": counts, "sums": sums, "squares": squares}


@dataclass(frozen=True)
class Scatter:
    """Each speaker's `counts` and `means` (speakers, dim), and the scatter `within` speakers."""

    counts: Array
    means: Array
    within: Array

    @classmethod
    def from_totals(cls, totals: Arrays) -> Self:
        """Return the scatter that the summed results of `add_vectors` describe."""
        means = totals["sums"] / totals["counts"][:, None]
        return cls(totals["counts"], means, totals["squares"] - totals["sums"].T @ means)

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    @property
    def repeats(self) -> int:
        """Recordings beyond each speaker's first: the degrees of freedom of `within`."""
        return int(self.counts.sum()) - len(self.counts)

    @property
    def mean(self) -> Array:
        """The mean of all vectors."""
        return self.counts @ self.means / self.counts.sum()

    @property
    def between(self) -> Array:
        """The scatter of the speakers' means, each weighted by its count."""
        centred = self.means - self.mean
        return (centred.T * self.counts) @ centred

    @property
    def variance(self) -> float:
        """The vectors' variance, averaged over dimensions; 1 if they do not vary."""
        spread = np.trace(self.within) + self.counts @ np.square(self.means - self.mean).sum(axis=1)
        variance = float(spread / (self.counts.sum() * self.dim))
        return variance if variance > 1e-12 * np.mean(np.square(self.means)) else 1.0

    def projected(self, matrix: Array) -> Self:
        """Return the scatter of `matrix @ vector`."""
        return type(self)(self.counts, self.means @ matrix.T, matrix @ self.within @ matrix.T)


def shrinkage(dim: int, freedom: int, prior: float) -> float:
    """Return the share of a covariance that a sphere worth `prior * dim` examples makes up."""
    return prior * dim / (prior * dim + freedom) if freedom else 1.0


def shrink(covariance: Array, share: float, variance: float) -> Array:
    """Return `covariance` moved by `share` towards the sphere of equal trace.

    The result is positive definite: its floor is relative to `variance`, that of all vectors.
    """
    sphere = share * np.trace(covariance) / len(covariance) + _FLOOR * variance
    return (1 - share) * covariance + sphere * np.eye(len(covariance))


def diagonalise(between: Array, within: Array) -> tuple[Array, Array]:
    """Return psi, falling, and A such that A `within` A' = I and A `between` A' = diag(psi)."""
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    psi, rotation = np.linalg.eigh(whitening @ between @ whitening.T)
    return np.maximum(psi[::-1], 0), rotation[:, ::-1].T @ whitening
