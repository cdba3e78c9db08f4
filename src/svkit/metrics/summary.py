"""The usual figures of a set of scores, in one call."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.metrics.costs import balanced_mean, bayes_threshold, detection_cost, log_loss
from svkit.metrics.roc import Roc


@dataclass(frozen=True)
class Metrics:
    """Rates are fractions, costs are normalised and Cllr is in bits.

    `act_dcf` and `cllr` read the scores as natural-log likelihood ratios; the other figures depend
    only on the scores' order.
    """

    eer: float
    eer_rocch: float
    eer_threshold: float
    min_dcf: float
    min_dcf_threshold: float
    act_dcf: float
    cllr: float
    min_cllr: float
    num_target: int
    num_nontarget: int


def compute_metrics(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 1.0,
    c_fa: float = 1.0,
) -> Metrics:
    """Return the metrics of `scores`, whose `labels` are true or 1 for target trials."""
    if not (0 < p_target < 1 and 0 < c_miss < math.inf and 0 < c_fa < math.inf):
        raise SvkitError(
            f"p_target must lie between 0 and 1 and both costs above 0, "
            f"not {p_target}, {c_miss} and {c_fa}"
        )
    values, target = _checked(scores, labels)
    roc, cllr = Roc(values, target), balanced_mean(log_loss(values, target), target)
    return summarise(roc, cllr, p_target, c_miss, c_fa)


def summarise(roc: Roc, cllr: float, p_target: float, c_miss: float, c_fa: float) -> Metrics:
    """Return the metrics of scores that are already sorted, at one operating point."""
    point = p_target, c_miss, c_fa
    min_dcf, min_dcf_threshold = roc.min_dcf(*point)
    return Metrics(
        eer=roc.eer(),
        eer_rocch=roc.eer_rocch(),
        eer_threshold=roc.eer_threshold(),
        min_dcf=min_dcf,
        min_dcf_threshold=min_dcf_threshold,
        act_dcf=float(detection_cost(*roc.errors(bayes_threshold(*point)), *point)),
        cllr=cllr,
        min_cllr=roc.min_cllr(),
        num_target=len(roc.targets),
        num_nontarget=len(roc.nontargets),
    )


def _checked(scores: ArrayLike, labels: ArrayLike) -> tuple[Array, Array]:
    try:
        values, given = np.asarray(scores, dtype=np.float64), np.asarray(labels)
    except (TypeError, ValueError) as error:
        raise SvkitError(f"scores and labels must be sequences of numbers: {error}") from error
    if values.ndim != 1 or values.shape != given.shape:
        raise SvkitError(
            f"scores {values.shape} and labels {given.shape} must be flat and of one length"
        )
    if given.dtype.kind not in "biuf" or not ((given == 0) | (given == 1)).all():
        raise SvkitError("labels must be true or 1 for target trials, and false or 0 for the rest")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise SvkitError(f"{bad:,} of {len(values):,} scores are not finite; rescore those trials")
    target = given.astype(bool)
    if reason := why_unmeasurable(target):
        raise SvkitError(reason)
    return values, target


def why_unmeasurable(target: Array | None) -> str | None:
    """Return why trials with these labels have no error rates, or None if they have."""
    if target is None:
        found = "the trials have no labels"
    elif not len(target):
        found = "there are no trials"
    elif target.all() or not target.any():
        found = f"there are only {'target' if target[0] else 'non-target'} trials"
    else:
        return None
    return f"{found}, and error rates need both target and non-target trials"
