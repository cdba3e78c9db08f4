"""Sanderson's (2002) background model sets and cohort score, equations 33 to 38."""

import numpy as np

from svkit.arrays import Array
from svkit.gmm.model import log_sum_exp

ABSENT = -1
"""Fills a background set for which the pool had too few models."""


def distances(own_d: Array, own_e: Array, d_under_e: Array, e_under_d: Array) -> Array:
    """Return eq. 36 between models D and models E, (len(own_d), len(own_e)).

    `own_d` is each D's mean log-likelihood for its training frames, and `d_under_e[i, j]` that of
    D_i's frames under E_j; likewise for E. Distances are kept positive, as eq. 37 divides by them.
    """
    return np.maximum((own_d[:, None] - d_under_e) + (own_e[:, None] - e_under_d).T, 1e-6)


def background_set(
    to_client: Array, between: Array, allowed: Array, size: int, candidates: int
) -> Array:
    """Return the indices in the pool of a client's `size` background models, the close ones first.

    `to_client` (pool,) and `between` (pool, pool) are distances, and `allowed` (pool,) is a mask.
    Each half is spread out among the `candidates` closest (eq. 37) or farthest (eq. 38) models.
    Where a small pool makes those overlap, no model is taken twice.
    """
    ranked = np.flatnonzero(allowed)[np.argsort(to_client[allowed], kind="stable")]
    close = _spread_out(ranked[:candidates], between, 1 / to_client, size - size // 2)
    remaining = np.array([model for model in ranked[::-1][:candidates] if model not in close], int)
    chosen = close + _spread_out(remaining, between, to_client, size // 2)
    return np.array(chosen + [ABSENT] * (size - len(chosen)))


def _spread_out(candidates: Array, between: Array, factor: Array, size: int) -> list[int]:
    """Take the first candidate, then always that of most `factor` * distance to those taken."""
    chosen: list[int] = []
    merit = np.zeros(len(candidates))
    for _ in range(min(size, len(candidates))):
        best = merit.argmax()
        chosen.append(int(candidates[best]))
        merit += between[candidates[best], candidates] * factor[candidates]
        merit[best] = -np.inf
    return chosen


def cohort_scores(own: Array, pool: Array, backgrounds: Array) -> Array:
    """Return eq. 34 for one test against several clients, (clients,).

    `own` (clients,) and `pool` are the test's mean log-likelihoods under the clients' and the
    pool's models. `backgrounds` (clients, size) are the clients' `background_set`s.
    """
    present = backgrounds != ABSENT
    impostor = log_sum_exp(np.where(present, pool[backgrounds], -np.inf), axis=1)
    return own - (impostor - np.log(present.sum(axis=1)))  # (33), (34)
