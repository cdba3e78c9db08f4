"""Adapting PLDA to unlabelled vectors from another setting, as Kaldi's ivector-adapt-plda does."""

import numpy as np

from svkit.arrays import Array
from svkit.subspace.plda import Plda
from svkit.subspace.scatter import diagonalise

_WITHIN_SHARE = 0.75  # As in Kaldi's SRE16 recipe; the rest goes between speakers.


def adapt_plda(plda: Plda, vectors: Array) -> Plda:
    """Return `plda` centred on `vectors` (n, dim), and widened wherever they vary more than it.

    A few dozen vectors seem to vary more in some directions by chance alone. So, unlike in Kaldi,
    only the variance above the Marchenko-Pastur bound counts; that bound tends to Kaldi's 1.
    """
    count, dim = vectors.shape
    total = plda.psi + 1
    white = plda.transform / np.sqrt(total)[:, None]  # Makes the model's total covariance I.
    found = (vectors - plda.mean) @ white.T
    variances, directions = np.linalg.eigh(found.T @ found / count)
    excess = np.maximum(variances - (1 + np.sqrt(dim / count)) ** 2, 0)
    added = (directions * excess) @ directions.T
    psi, transform = diagonalise(
        np.diag(plda.psi / total) + (1 - _WITHIN_SHARE) * added,
        np.diag(1 / total) + _WITHIN_SHARE * added,
    )
    return Plda(vectors.mean(axis=0), transform @ white, psi)
