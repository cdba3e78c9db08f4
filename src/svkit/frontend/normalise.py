"""Normalisation of each feature over time: mean, variance and warping, whole or sliding.

Features are float32, (frames, dim). A `window` counts frames, and 0 means all of them.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.long_arrays import collect, in_context, pieces, spans

_CHUNK = 4096
_VARIANCE_FLOOR = 1e-10
_LONGEST_TABLED = 402
_RUN = 16


def standardise(features: Array, window: int = 0, *, variance: bool = False) -> Array:
    """Return `features` less their mean (Sanderson 2002, eq. 23), and over their deviation.

    A sliding window is centred, and moves inwards at the ends so that it stays full, like that
    of Kaldi's `apply-cmvn-sliding --center=true`.
    """
    if 0 < window < len(features):
        return collect(_sliding(features, window, variance))
    total = sum(piece.sum(axis=0, dtype=np.float64) for piece in pieces(features))
    mean = np.divide(total, len(features)).astype(np.float32)
    centred = collect(piece - mean for piece in pieces(features))
    if not variance:
        return centred
    total = sum(np.einsum("td,td->d", piece, piece, dtype=np.float64) for piece in pieces(centred))
    deviation = np.sqrt(np.maximum(total / len(features), _VARIANCE_FLOOR)).astype(np.float32)
    return collect(piece / deviation for piece in pieces(centred))


def _sliding(features: Array, window: int, variance: bool) -> Iterator[Array]:
    for rows in spans(features, _CHUNK):
        starts = np.clip(np.arange(rows.start, rows.stop) - window // 2, 0, len(features) - window)
        seen = features[starts[0] : starts[-1] + window]
        starts -= starts[0]
        if variance:  # It is a small difference of large sums.
            seen = seen.astype(np.float64)
        means = _window_means(seen, window)
        result = means.astype(np.float32, copy=False).take(starts, axis=0)
        np.subtract(features[rows], result, out=result)
        if variance:
            spread = (_window_means(np.square(seen), window) - means**2).astype(np.float32)
            result /= np.sqrt(np.maximum(spread, _VARIANCE_FLOOR)).take(starts, axis=0)
        yield result


def _window_means(values: Array, window: int) -> Array:
    """Return the mean of every run of `window` rows."""
    count, dim = len(values) - window + 1, values.shape[1]
    steps = np.zeros((-(-count // _RUN) * _RUN, dim), values.dtype)
    np.subtract(values[window:], values[:-window], out=steps[1:count])
    # A running sum down the rows, by small products: `cumsum` is slow along that axis.
    sums = _running_sum(window, values.dtype) @ steps.reshape(-1, _RUN, dim)
    first = values[:window].mean(axis=0, dtype=np.float64, keepdims=True)
    sums += np.concatenate((first, sums[:-1, -1])).cumsum(axis=0).astype(values.dtype)[:, None]
    return sums.reshape(-1, dim)[:count]


@cache
def _running_sum(window: int, dtype: np.dtype) -> Array:
    return (np.tri(_RUN) / window).astype(dtype)


def warp(features: Array, window: int = 0, *, compiled: bool = False) -> Array:
    """Return the standard normal quantile of each value's rank among its neighbours.

    The neighbours lie within `window // 2` frames, so there are fewer at the ends and any length
    works. Rank r of n, counted from 1, maps to probability (r - 1/2) / n; ties share their ranks.
    """
    if window:
        return collect(_sliding_warp(features, window, compiled))
    columns = collect(_warped_columns(features))
    return collect(piece.copy() for piece in pieces(columns.T, _CHUNK))


def _warped_columns(features: Array) -> Iterator[Array]:
    count = len(features)
    quantiles = _quantiles(np.arange(1 - count, count), count)
    for column in features.T:
        values = collect(piece.copy() for piece in pieces(column))
        order = np.argsort(values)
        ordered, places = values[order], np.arange(0, 2 * count, 2)
        if (ordered[1:] == ordered[:-1]).any():
            places = ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right") - 1
        values[order] = quantiles[places]
        yield values[None]


def _sliding_warp(features: Array, window: int, compiled: bool) -> Iterator[Array]:
    count, reach = len(features), window // 2
    for rows, around, own in in_context(features, reach, max(_CHUNK, 4 * reach)):
        balance = _balance(around, reach, compiled)[own]
        time = np.arange(rows.start, rows.stop)
        seen = np.minimum(time, reach) + 1 + np.minimum(count - 1 - time, reach)
        if window < _LONGEST_TABLED:
            yield _quantile_table().take(balance + (seen * (seen - 1))[:, None])
        else:
            yield _quantiles(balance, seen[:, None])


@cache
def _quantile_table() -> Array:
    """Return `_quantiles` of every short window, at index count * (count - 1) + balance."""
    counts = np.arange(1, _LONGEST_TABLED + 1)
    counts = counts.repeat(2 * counts - 1)
    return _quantiles(np.arange(len(counts)) - counts * (counts - 1), counts)


def _quantiles(balance: Array, count: Array | int) -> Array:
    """Return the normal quantile of a value's rank among `count`, given its `_balance`."""
    from scipy.special import ndtri

    return ndtri(0.5 + balance / (2 * count)).astype(np.float32)


def _balance(features: Array, reach: int, compiled: bool) -> Array:
    """Return, for each value, the number of smaller neighbours minus the number of larger."""
    dim, values = features.shape[1], features.ravel()
    if compiled:
        from svkit.frontend.kernels import rank_balance

        nothing = np.full(reach * dim, np.nan, np.float32)
        return rank_balance(np.concatenate((nothing, values, nothing)), dim, reach).reshape(-1, dim)
    total = np.zeros(len(values), np.int16)
    lags = range(dim, dim * min(reach + 1, len(features)), dim)
    # Each pair is compared once for both its members. Bytes add fastest, and hold 63 lags' worth.
    for first in range(0, len(lags), 63):
        partial = np.zeros(len(values), np.int8)
        for lag in lags[first : first + 63]:
            later, earlier = values[lag:], values[:-lag]
            sign = (later > earlier).view(np.int8)
            sign -= (later < earlier).view(np.int8)
            partial[lag:] += sign
            partial[:-lag] -= sign
        total += partial
    return total.reshape(features.shape)
