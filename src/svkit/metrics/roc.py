"""The ROC of a set of scores, and everything that depends only on their order.

A trial is accepted when its score is at or above the threshold, so tied scores always go together.
"""

import math
from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.metrics.costs import detection_cost


class Hull(NamedTuple):
    """The vertices of the ROC's convex hull, from accepting every trial to rejecting every one."""

    miss: Array
    false_accept: Array
    lowest_accepted: Array  # A score, or an infinity at either end.


class Roc:
    """Sorted target and non-target scores, neither empty; error counts are binary searches."""

    def __init__(self, scores: Array, target: Array) -> None:
        self.targets, self.nontargets = scores[target], scores[~target]
        self.targets.sort()
        self.nontargets.sort()

    def errors(self, threshold: Array | float) -> tuple[Array, Array]:
        """Return the miss and false acceptance rates at each threshold."""
        missed = self.targets.searchsorted(threshold)
        accepted = len(self.nontargets) - self.nontargets.searchsorted(threshold)
        return missed / len(self.targets), accepted / len(self.nontargets)

    def eer(self) -> float:
        """Return the rate at which the ROC, its points joined by lines, has equal errors."""
        return float(crossing(*self.errors(self.eer_bracket)))

    def eer_rocch(self) -> float:
        """Return the rate at which the ROC's convex hull has equal errors."""
        return float(crossing(self.hull.miss, self.hull.false_accept))

    def eer_threshold(self) -> float:
        """Return the threshold at which the two error rates are nearest each other."""
        miss, false_accept = self.errors(self.eer_bracket)
        return self._centred(self.eer_bracket[np.abs(miss - false_accept).argmin()])

    def min_dcf(self, p_target: float, c_miss: float, c_fa: float) -> tuple[float, float]:
        """Return the lowest normalised detection cost, and a threshold that reaches it."""
        costs = detection_cost(self.hull.miss, self.hull.false_accept, p_target, c_miss, c_fa)
        best = costs.argmin()
        return float(costs[best]), self._centred(self.hull.lowest_accepted[best])

    def min_cllr(self) -> float:
        """Return Cllr, in bits, after the best rising map from scores to likelihood ratios.

        Each edge of the hull is one pool of the pool-adjacent-violators solution.
        """
        targets, others = np.diff(self.hull.miss), -np.diff(self.hull.false_accept)
        mixed = (targets > 0) & (others > 0)
        targets, others = targets[mixed], others[mixed]
        bits = targets @ np.log2(1 + others / targets) + others @ np.log2(1 + targets / others)
        return float(bits) / 2

    def threshold_at(self, false_accept: float) -> float:
        """Return a threshold with the fewest misses among those within a false acceptance rate."""
        allowed = math.floor(false_accept * len(self.nontargets) * (1 + 1e-12))
        if allowed >= len(self.nontargets):
            return self._centred(-math.inf)
        return self._centred(math.nextafter(self.nontargets[-allowed - 1], math.inf))

    @cached_property
    def eer_bracket(self) -> Array:
        """The thresholds at and just above the score at which misses overtake false acceptances."""

        def overtaken(score: float) -> bool:
            miss, false_accept = self.errors(math.nextafter(score, math.inf))
            return bool(miss >= false_accept)

        # Above a class's highest score its rate is 1 or 0, so each search ends inside its array.
        score = min(
            scores[bisect_left(scores, True, key=overtaken)]
            for scores in (self.targets, self.nontargets)
        )
        return np.array([score, math.nextafter(score, math.inf)])

    @cached_property
    def hull(self) -> Hull:
        """The convex hull, whose inner vertices all lie at target scores."""
        num_target, num_nontarget = len(self.targets), len(self.nontargets)
        first = np.flatnonzero(np.r_[True, self.targets[1:] != self.targets[:-1]])
        rejected = np.r_[0, self.nontargets.searchsorted(self.targets[first]), num_nontarget]
        missed = np.r_[0, first, num_target]
        kept = _convex_chain(missed, rejected)
        inner = self.targets[missed[kept[1:-1]]]
        return Hull(
            missed[kept] / num_target,
            (num_nontarget - rejected[kept]) / num_nontarget,
            np.r_[-np.inf, inner, np.inf],
        )

    def landmarks(self, count: int) -> Array:
        """Return rising thresholds that trace the ROC, at and just above some of the scores.

        A class of up to `count` scores gives them all. A larger one gives that many, evenly spaced
        in the log odds of their rank, so that the tails keep their detail.
        """
        chosen = []
        for scores in (self.targets, self.nontargets):
            if len(scores) > count:
                log_odds = np.linspace(-1, 1, count) * math.log(2 * len(scores))
                scores = scores[(len(scores) / (1 + np.exp(-log_odds))).astype(np.intp)]
            chosen += [scores, np.nextafter(scores, np.inf)]
        return np.unique(np.concatenate(chosen))

    def _centred(self, threshold: float) -> float:
        """Return the threshold that decides as this one does, midway between two scores."""
        below, above = -math.inf, math.inf
        for scores in (self.targets, self.nontargets):
            index = scores.searchsorted(threshold)
            if index > 0:
                below = max(below, float(scores[index - 1]))
            if index < len(scores):
                above = min(above, float(scores[index]))
        if above == math.inf:
            return below + 1e-3 * max(1.0, abs(below))
        middle = below / 2 + above / 2
        return middle if middle > below else above


def crossing(miss: Array, false_accept: Array) -> Array:
    """Return the equal error rate of each curve along the last axis, by linear interpolation.

    A curve starts with fewer misses than false acceptances, and ends with at least as many.
    """
    after = np.argmax(miss >= false_accept, axis=-1, keepdims=True)
    miss_0, miss_1, accept_0, accept_1 = (
        np.take_along_axis(rates, index, axis=-1)[..., 0]
        for rates in (miss, false_accept)
        for index in (after - 1, after)
    )
    share = (accept_0 - miss_0) / (accept_0 - miss_0 + miss_1 - accept_1)
    return miss_0 + share * (miss_1 - miss_0)


def _convex_chain(x: Array, y: Array) -> Array:
    """Return the indices of the upper hull of integer points that rise in both coordinates."""
    # A repeated point has no direction: both copies would count as straight and be dropped.
    index = np.flatnonzero(np.r_[True, (x[1:] != x[:-1]) | (y[1:] != y[:-1])])
    # Dropping every inward corner at once about halves a real ROC. When that stops paying,
    # Andrew's monotone chain finishes in linear time.
    shrinking = True
    while shrinking:
        run, rise = np.diff(x[index]), np.diff(y[index])
        outward = np.r_[True, rise[:-1] * run[1:] > rise[1:] * run[:-1], True]
        shrinking = bool(outward.mean() < 0.9)
        index = index[outward]
    chain: list[tuple[int, int, int]] = []
    for point in zip(x[index].tolist(), y[index].tolist(), index.tolist(), strict=True):
        while len(chain) > 1:
            (x0, y0, _), (x1, y1, _) = chain[-2:]
            if (y1 - y0) * (point[0] - x1) > (point[1] - y1) * (x1 - x0):
                break
            chain.pop()
        chain.append(point)
    return np.array([point[2] for point in chain])
