"""Probabilistic LDA (Ioffe, 2006) in Kaldi's form: training, and log-likelihood ratios."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.subspace.scatter import Scatter, diagonalise, shrink, shrinkage


@dataclass(frozen=True, eq=False)
class Plda:
    """`transform @ (x - mean)` has covariance I within speakers, and diag(`psi`) between them.

    A trial's log-likelihood ratio is the dot product of its `model_terms` and `test_terms`.
    """

    mean: Array
    transform: Array
    psi: Array

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["mean"], arrays["transform"], arrays["psi"])

    def to_arrays(self) -> Arrays:
        return {"mean": self.mean, "transform": self.transform, "psi": self.psi}

    def model_terms(self, vectors: Array, counts: Array, normalise: bool) -> Array:
        """Return (n, 2 dim + 1) terms for `vectors`, each the mean of `counts` recordings.

        A speaker's next vector has the mean `n psi / (n psi + 1)` times the enrolled one, and the
        variance `1 + psi / (n psi + 1)`. A stranger's has the mean 0 and the variance `1 + psi`.
        """
        counts = counts[:, None]
        uncertainty = self.psi / (counts * self.psi + 1)
        expected = counts * uncertainty * self._transformed(vectors, counts, normalise)
        same, other = 1 + uncertainty, 1 + self.psi
        constant = 0.5 * (np.log(other / same) - expected**2 / same).sum(axis=1, keepdims=True)
        return np.hstack([constant, expected / same, 0.5 * (1 / other - 1 / same)])

    def test_terms(self, vectors: Array, normalise: bool) -> Array:
        """Return (n, 2 dim + 1) terms for the `vectors` of single recordings."""
        transformed = self._transformed(vectors, 1, normalise)
        return np.hstack([np.ones((len(vectors), 1)), transformed, transformed**2])

    def _transformed(self, vectors: Array, counts: Array | int, normalise: bool) -> Array:
        transformed = (vectors - self.mean) @ self.transform.T
        if normalise:
            # Kaldi's rule: give each vector the squared length that the model expects of it.
            ratio = np.mean(transformed**2 / (self.psi + 1 / counts), axis=1, keepdims=True)
            transformed /= np.sqrt(np.where(ratio > 0, ratio, 1))
        return transformed


def train_plda(
    scatter: Scatter, *, iterations: int, within_prior: float, between_prior: float
) -> Plda:
    """Return the model after EM, with both covariances shrunk; see `shrinkage` for the priors.

    With both priors 0, EM converges to the same model as Kaldi's ivector-compute-plda.
    """
    counts, variance, dim = scatter.counts, scatter.variance, scatter.dim
    mean = scatter.means.mean(axis=0)
    centred = scatter.means - mean
    within = between = 0.5 * variance * np.eye(dim)
    for _ in range(iterations):
        within = shrink(within, 0, variance)
        psi, transform = diagonalise(between, within)
        inverse = within @ transform.T
        observed = centred @ transform.T
        uncertainty = psi / (counts[:, None] * psi + 1)
        speakers = counts[:, None] * uncertainty * observed
        errors = observed - speakers
        spread = speakers.T @ speakers + np.diag(uncertainty.sum(axis=0))
        noise = (errors.T * counts) @ errors + np.diag(counts @ uncertainty)
        between = inverse @ spread @ inverse.T / len(counts)
        within = (scatter.within + inverse @ noise @ inverse.T) / counts.sum()
    psi, transform = diagonalise(
        shrink(between, shrinkage(dim, len(counts) - 1, between_prior), variance),
        shrink(within, shrinkage(dim, scatter.repeats, within_prior), variance),
    )
    return Plda(mean, transform, psi)
