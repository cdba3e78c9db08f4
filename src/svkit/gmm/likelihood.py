"""Exact average log-likelihoods of one recording under many mixtures (Sanderson, eqs. 29 to 32)."""

import numpy as np

from svkit.arrays import Array
from svkit.gmm.model import expand, log_sum_exp
from svkit.long_arrays import pieces

_BLOCK = 512
_GAUSSIANS_AT_ONCE = 256
_SAFE_LOG = 60.0


def mean_log_likelihoods(mixtures: Array, centre: Array, frames: Array) -> Array:
    """Return the mean log density of `frames` under each mixture, float64 (mixtures,).

    `mixtures` (mixtures, num_gauss, 1 + 2 dim) are `model.coefficients` for terms about `centre`.
    Finding each mixture's best Gaussian would cost as much as the rest, so densities are taken
    relative to the first mixture's, and frames for which that leaves float32's range are redone.
    """
    count, num_gauss, _ = mixtures.shape
    totals = np.zeros(count)
    if not count:
        return totals
    step = max(1, _GAUSSIANS_AT_ONCE // num_gauss)
    # A last term subtracts the reference within the product.
    widened = np.concatenate([mixtures, np.full((count, num_gauss, 1), -1, np.float32)], axis=2)
    ones = np.ones(num_gauss, np.float32)
    for piece in pieces(frames, _BLOCK):
        terms = expand(piece, centre).T
        reference = log_sum_exp(mixtures[0] @ terms, axis=0)
        totals += reference.sum(dtype=np.float64)
        columns = np.vstack([terms, reference])
        for first in range(0, count, step):
            some = widened[first : first + step]
            joint = some.reshape(-1, len(columns)) @ columns
            with np.errstate(all="ignore"):
                logs = np.log(ones @ np.exp(joint, out=joint).reshape(len(some), num_gauss, -1))
            if not np.abs(logs).max() < _SAFE_LOG:
                unsafe = ~(np.abs(logs).max(axis=0) < _SAFE_LOG)
                exact = log_sum_exp(mixtures[first : first + step] @ terms[:, unsafe], axis=1)
                logs[:, unsafe] = 0
                redone = exact.sum(axis=1, dtype=float) - reference[unsafe].sum(dtype=float)
                totals[first : first + step] += redone
            totals[first : first + step] += logs.sum(axis=1)
    return totals / len(frames)
