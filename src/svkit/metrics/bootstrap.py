"""Confidence intervals by resampling people, because trials that share a voice are not independent.

A resampling draws people with replacement. A trial between people drawn `m` and `n` times counts
`m * n` times, and one within a person `m` times. Trials are tallied once, by pair of people and
score bin, and all resamplings are then one matrix product, whose cost no list can raise.
"""

import numpy as np

from svkit.arrays import Array, item_rng
from svkit.metrics.roc import Roc

MIN_PEOPLE = 3
# More people than this are dealt into this many groups, which are drawn whole. That estimates the
# same variance, with a relative error of about 1 / sqrt(2 * groups) in an interval's width.
_MAX_GROUPS = 128
_MAX_THRESHOLDS = 160
_BLOCK = 1 << 16  # Trials per pass, so that temporaries stay in the cache.
_BUCKETS = 1 << 16


class SpeakerBootstrap:
    """One set of resamplings of a trial list, which any number of systems can share.

    Trial `i` is between people `enrol_people[enrol[i]]` and `test_people[test[i]]`. Resamplings
    that lack a class are dropped; with too few people that have target trials, all are.
    """

    def __init__(
        self,
        enrol_people: Array,
        test_people: Array,
        enrol: Array,
        test: Array,
        target: Array,
        *,
        resamples: int,
        seed: int,
    ) -> None:
        rng = item_rng(seed, "bootstrap")
        present = np.zeros(max(enrol_people.max(), test_people.max()) + 1, dtype=bool)
        for people, side in ((enrol_people, enrol), (test_people, test)):
            used = np.zeros(len(people), dtype=bool)
            used[side] = True
            present[people[used]] = True
        is_client = np.zeros_like(present)
        is_client[enrol_people[enrol[target]]] = True
        self.num_people = int(np.count_nonzero(present))
        self.num_clients = int(np.count_nonzero(is_client))

        # Dealing clients first spreads the target trials over as many groups as possible.
        size = min(self.num_people, _MAX_GROUPS)
        dealt = [rng.permutation(np.flatnonzero(who)) for who in (is_client, present & ~is_client)]
        group = np.zeros(len(present), dtype=np.uint16)
        group[np.concatenate(dealt)] = np.arange(self.num_people) % size
        first, second = group[enrol_people].take(enrol), group[test_people].take(test)
        cell = target * np.uint16(size) + np.minimum(first, second)
        cell = cell * np.uint16(size) + np.maximum(first, second)

        # Only cells that hold trials get a row: the non-target ones, then the target ones.
        tally = np.bincount(cell, minlength=2 * size * size)
        self._row = (np.cumsum(tally > 0) - 1).astype(np.int32).take(cell)
        kind, low, high = np.unravel_index(np.flatnonzero(tally), (2, size, size))
        split = int(np.count_nonzero(kind == 0))
        self._classes = slice(split, None), slice(0, split)

        resamples = resamples if self.num_clients >= MIN_PEOPLE else 0
        drawn = rng.multinomial(size, np.full(size, 1 / size), resamples).T.astype(np.float32)
        drawn = np.ascontiguousarray(np.vstack([drawn, np.ones_like(drawn[:1])]))
        self._weights = drawn[low]
        self._weights *= drawn[np.where(low == high, size, high)]
        totals = self._weighted(tally[tally > 0])
        self._kept = (totals[0] > 0) & (totals[1] > 0)
        self._totals = [total[self._kept] for total in totals]

    def __len__(self) -> int:
        return int(np.count_nonzero(self._kept))

    def errors(self, scores: Array, thresholds: Array) -> tuple[Array, Array]:
        """Return miss and false acceptance rates, (resamplings, thresholds), which must rise."""
        width = len(thresholds) + 1
        cells = _bins(scores, thresholds)
        cells += self._row * width
        table = np.bincount(cells, minlength=len(self._weights) * width).reshape(-1, width)
        targets, others = (
            np.cumsum(counts[self._kept], axis=1) for counts in self._weighted(table)
        )
        return targets[:, :-1] / targets[:, -1:], 1 - others[:, :-1] / others[:, -1:]

    def balanced_means(self, values: Array) -> Array:
        """Return, for each resampling, the mean of the two classes' means of per-trial `values`."""
        targets, others = self._weighted(np.bincount(self._row, values))
        return (targets[self._kept] / self._totals[0] + others[self._kept] / self._totals[1]) / 2

    def _weighted(self, table: Array) -> list[Array]:
        """Return each resampling's weighted sum of the target rows, then of the other rows."""
        scale = 2.0 ** np.frexp(table.max())[1]  # Exact, and keeps float32 from overflowing.
        table = np.multiply(table, 1 / scale, out=np.empty(table.shape, dtype=np.float32))
        return [
            (self._weights[rows].T @ table[rows]).astype(np.float64) * scale
            for rows in self._classes
        ]


def threshold_grid(roc: Roc, wanted: list[float]) -> Array:
    """Return rising thresholds on which to trace resampled ROCs, with `wanted` among them.

    A short ROC keeps every corner. A longer one is sampled most densely around its equal error
    rate, and is taken as straight in between.
    """
    grid = roc.landmarks(2000)
    ends = grid[[0, -1]]
    miss, false_accept = roc.errors(grid)
    distinct = np.r_[True, (np.diff(miss) != 0) | (np.diff(false_accept) != 0)]
    grid, miss, false_accept = grid[distinct], miss[distinct], false_accept[distinct]
    straight = (miss[2:] == miss[:-2]) | (false_accept[2:] == false_accept[:-2])
    if np.count_nonzero(~straight) <= _MAX_THRESHOLDS:
        grid = grid[1:-1][~straight]
    else:
        floor = 0.5 / len(roc.targets), 0.5 / len(roc.nontargets)
        position = np.arcsinh(2 * np.log((miss + floor[0]) / (false_accept + floor[1])))
        steps = np.linspace(position[0], position[-1], _MAX_THRESHOLDS, endpoint=False)
        grid = grid[position.searchsorted(steps)]
    return np.unique(np.r_[ends, grid, roc.eer_bracket, wanted])


def _bins(scores: Array, thresholds: Array) -> Array:
    """Return how many thresholds each score reaches, as `searchsorted` would but by look-up."""
    low, high = np.clip(thresholds[[0, -1]], -1e150, 1e150)
    margin = max(high - low, abs(high) * 1e-6, 1e-150) / 16
    scale = (_BUCKETS - 1) / (high - low + 2 * margin)

    def bucket(values: Array) -> Array:
        inside = np.clip(values, low - margin, high + margin)
        return ((inside - (low - margin)) * scale).astype(np.intp)

    # `bucket` never falls as its argument rises, so only a bucket that holds a threshold is unsure.
    holders = bucket(thresholds)
    table = holders.searchsorted(np.arange(_BUCKETS + 1)).astype(np.int16)
    table[holders] = -1
    bins = np.empty(len(scores), dtype=np.intp)
    for start in range(0, len(scores), _BLOCK):
        block = scores[start : start + _BLOCK]
        found = table.take(bucket(block))
        unsure = np.flatnonzero(found < 0)
        found[unsure] = thresholds.searchsorted(block[unsure], side="right")
        bins[start : start + _BLOCK] = found
    return bins
