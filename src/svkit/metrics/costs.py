"""The cost of decisions, and of scores that are read as natural-log likelihood ratios."""

import math

import numpy as np

from svkit.arrays import Array

_BLOCK = 1 << 15  # Scores per pass, so that temporaries stay in the cache.
_CEILING = 1e30  # Nats. Keeps sums finite when a toolkit writes the largest float for a failure.


def detection_cost(
    miss: Array, false_accept: Array, p_target: float, c_miss: float, c_fa: float
) -> Array:
    """Return the expected cost, divided by that of the better decision made without listening."""
    on_miss, on_accept = p_target * c_miss, (1 - p_target) * c_fa
    return (on_miss * miss + on_accept * false_accept) / min(on_miss, on_accept)


def bayes_threshold(p_target: float, c_miss: float, c_fa: float) -> float:
    """Return the log-likelihood ratio from which accepting costs no more than rejecting."""
    return math.log((1 - p_target) * c_fa / (p_target * c_miss))


def log_loss(llr: Array, target: Array) -> Array:
    """Return each trial's share of Cllr in bits: log2(1 + exp(-llr)), or +llr for a non-target."""
    loss = np.empty(len(llr))
    for start in range(0, len(llr), _BLOCK):
        block = slice(start, start + _BLOCK)
        against = llr[block] * (1 - 2 * target[block].astype(np.int8))
        softplus = np.clip(against, 0, _CEILING) + np.log(1 + np.exp(-np.abs(against)))
        np.divide(softplus, math.log(2), out=loss[block])
    return loss


def balanced_mean(values: Array, target: Array) -> float:
    """Return the mean of the two classes' means: Cllr of log losses, or HTER of errors."""
    return float(values[target].mean() + values[~target].mean()) / 2
