"""Fusion and calibration by regularised, prior-weighted logistic regression."""

import math

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError

_MAX_STEPS = 200
_TOLERANCE = 1e-14  # On the Newton decrement, in units of the normalised cross-entropy.


def fit_logistic(
    scores: Array,
    target: Array,
    *,
    prior: float = 0.5,
    penalty: float = 1e-4,
    weights: Array | None = None,
    nonnegative: bool = False,
) -> tuple[Array, float]:
    """Return `w` (k,) and `offset` that make `scores @ w + offset` a log-likelihood ratio.

    `scores` is (trials, k) and `target` (trials,) is boolean. The fit minimises the cross-entropy
    at `prior`, divided by the prior's entropy (which gives Cllr at prior 0.5), plus
    `penalty / 2 * |w * spread|^2`. `spread` is each column's standard deviation, so the ratios do
    not depend on the scores' units. `weights` (trials,) weigh trials within their class. With
    `nonnegative`, no element of `w` is below zero. A constant column gets weight zero.
    """
    scores, target = np.asarray(scores, dtype=np.float64), np.asarray(target, dtype=bool)
    if scores.ndim != 2 or target.shape != scores.shape[:1]:
        raise ValueError(f"scores {scores.shape} need one row for each label {target.shape}")
    if not 0 < prior < 1 or penalty < 0:
        raise ValueError(f"need 0 < prior < 1 and penalty >= 0, got {prior} and {penalty}")
    if bad := np.count_nonzero(~np.isfinite(scores)):
        raise SvkitError(f"cannot calibrate: {bad:,} scores are not finite")
    mass = _trial_mass(target, weights, prior)

    centre = mass @ scores
    spread = np.sqrt(mass @ (scores - centre) ** 2)
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])
    is_slope = np.arange(design.shape[1]) < scores.shape[1]
    entropy = -prior * math.log(prior) - (1 - prior) * math.log1p(-prior)
    sign = np.where(target, 1.0, -1.0)
    solution = _newton(
        design * sign[:, None], mass / entropy, penalty * is_slope, is_slope & nonnegative
    )
    w = solution[:-1] / spread
    return w, float(solution[-1] - centre @ w - math.log(prior / (1 - prior)))


def _trial_mass(target: Array, weights: Array | None, prior: float) -> Array:
    """Return trial weights that add up to `prior` over targets and `1 - prior` over the rest."""
    mass = np.ones(len(target)) if weights is None else np.asarray(weights, dtype=np.float64)
    on_target, on_other = mass[target].sum(), mass[~target].sum()
    if not (on_target > 0 and on_other > 0):
        absent = "non-target" if on_target > 0 else "target"
        raise SvkitError(f"cannot calibrate without {absent} trials; add some to the list")
    return mass * np.where(target, prior / on_target, (1 - prior) / on_other)


def _newton(design: Array, mass: Array, ridge: Array, bounded: Array) -> Array:
    """Minimise `mass @ softplus(-design @ x) + ridge @ x**2 / 2` with `x[bounded] >= 0`."""

    def objective(x: Array) -> float:
        return float(mass @ np.logaddexp(0, -design @ x) + ridge @ x**2 / 2)

    x = np.zeros(design.shape[1])
    value = objective(x)
    for _ in range(_MAX_STEPS):
        wrong = (1 - np.tanh(design @ x / 2)) / 2  # Posterior of the wrong class; cannot overflow.
        gradient = ridge * x - (mass * wrong) @ design
        hessian = (design.T * (mass * wrong * (1 - wrong))) @ design + np.diag(ridge)
        step = _feasible_step(hessian, gradient, bounded & (x <= 0))
        if -gradient @ step < _TOLERANCE:
            break
        # The step ends at the first bound that it meets, which the next step then sees as active.
        room = np.full(len(x), np.inf)
        np.divide(x, -step, out=room, where=bounded & (step < 0))
        length = min(1.0, room.min())
        while (reached := objective(x + length * step)) > value and length > 1e-12:
            length /= 2
        x, value = np.where(room <= length, 0.0, x + length * step), reached
    return x


def _feasible_step(hessian: Array, gradient: Array, at_bound: Array) -> Array:
    """Return the Newton step over the coordinates that it does not push through their bound."""
    free = ~(at_bound & (gradient >= 0))
    while True:
        step = np.zeros(len(gradient))
        step[free] = np.linalg.lstsq(hessian[np.ix_(free, free)], -gradient[free])[0]
        blocked = at_bound & (step < 0)
        if not blocked.any():
            return step
        free &= ~blocked
