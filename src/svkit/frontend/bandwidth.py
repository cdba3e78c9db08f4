"""The band that a recording really has, which is often less than its sample rate allows.

A dull voice or microphone slopes away, whereas a resampler, a coder or a telephone line leaves an
edge. So the estimate looks for edges in the long-term spectrum, and is blind to level and tilt.
"""

from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.frontend.frames import overlapping
from svkit.long_arrays import collect, pieces

_TINY = float(np.finfo(np.float32).tiny)
_BIN_HZ = 62.5
_MAX_FRAMES = 500  # Spread over the whole recording; more would not move the estimate.
_MIN_FRAMES = 8
_LOWEST_HZ = 2500.0  # Below this, the gap above a formant can pass for an edge.
_SIDE = 6  # Bins that give the level below an edge, and bins that the edge may take to fall.
_STEEP_DB = 20.0  # A fall that is an edge, whatever lies above it.
_SHALLOW_DB = 8.0  # A fall that is an edge if only white noise lies above it.
_WHITE_DB = 0.5  # The most that the spectrum of white noise varies (standard deviation).
_WHITE_BINS = 24  # The least span that shows noise to be white.
_DROWNED_BINS = 48  # The same, where no edge bears it out.
_DROWNED_DB = 24.0  # Nearer the peak, a flat stretch is usually fricatives.
_EMPTY_DB = 60.0  # So far below the peak, a band is empty however gently the spectrum fell.


def measure_bandwidth(samples: Array, rate: int) -> float:
    """Return the frequency in Hz above which mono `samples` hold nothing, or white noise only.

    The result is `rate / 2` where no edge shows, as in silence or a fraction of a second.
    """
    size = 2 * max(1, round(rate / _BIN_HZ / 2))
    if len(samples) < _MIN_FRAMES * size:
        return rate / 2
    levels = _long_term_levels(samples, size)
    peak = levels.max()
    levels = _without_whistles(levels)
    lowest = round(_LOWEST_HZ / _BIN_HZ)
    # One edge can hide another: telephone speech, then noise, then a coder's own limit.
    top = len(levels)
    while (edge := _highest_edge(levels[:top], lowest)) is not None:
        top = edge
    filled = int(np.flatnonzero(levels >= levels.max() - _EMPTY_DB)[-1])
    filled = min(filled, _drowned_from(levels[:top] - peak))
    return min(top, max(filled, lowest), size // 2) * rate / size


def _long_term_levels(samples: Array, size: int) -> Array:
    """Return the mean spectrum in dB, (size // 2 + 1,), with loud and soft frames alike.

    Fricatives and breath then count as much as vowels, and they are what fills the upper band.
    """
    frames = np.asarray(samples, np.float32)[: len(samples) // size * size].reshape(-1, size)
    frames = frames[:: -(-len(frames) // _MAX_FRAMES)]
    frames = collect(piece - piece.mean(axis=1, keepdims=True) for piece in pieces(frames))
    frames *= _window(size)
    # Real and imaginary parts alternate. Without `norm`, NumPy would work in float64.
    squares = np.fft.rfft(frames, norm="forward").view(np.float32)
    np.square(squares, out=squares)
    totals = (squares @ np.ones(size + 2, np.float32)).astype(np.float64) + _TINY
    # Frames 20 dB below the mean are not raised further: they may be rounding noise alone.
    weights = 1 / (totals + 0.01 * totals.mean())
    sums = ((weights / weights.max()).astype(np.float32) @ squares).astype(np.float64)
    return 10 * np.log10(sums[::2] + sums[1::2] + _TINY)


@cache
def _window(size: int) -> Array:
    return np.hanning(size).astype(np.float32)


def _runs(levels: Array, length: int) -> Array:
    """Return a view (runs, length) of every run of `length` bins."""
    return overlapping(np.ascontiguousarray(levels), length, 1)


def _medians(rows: Array) -> Array:
    """Return what `np.median` does along the last axis; on so few values it is far slower."""
    ordered, count = np.sort(rows), rows.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def _highest_edge(levels: Array, lowest: int) -> int | None:
    """Return the first bin on the way down the highest edge above bin `lowest`, if there is one."""
    starts = np.arange(lowest, len(levels) - _SIDE)
    if not len(starts):
        return None
    below = _medians(_runs(levels, _SIDE)[starts - _SIDE])
    white = _white_spans(levels)[starts + _SIDE] >= _WHITE_BINS
    falls = below - np.maximum.accumulate(levels[::-1])[::-1][starts + _SIDE]
    found = np.flatnonzero(falls >= np.where(white, _SHALLOW_DB, _STEEP_DB))
    if not len(found):
        return None
    near = found[found >= found[-1] - 2 * _SIDE]
    best = near[falls[near].argmax()]
    # The band ends where it has lost 6 dB, or half of a shallow fall.
    kept = levels >= below[best] - min(6.0, falls[best] / 2)
    return min(int(np.flatnonzero(kept[: starts[best] + _SIDE])[-1]) + 1, len(levels) - 1)


def _drowned_from(levels: Array) -> int:
    """Return the bin above which `levels` (dB from the peak) are white noise, or their length."""
    floor = _medians(levels[-_DROWNED_BINS:])
    if floor > -_DROWNED_DB or _white_spans(levels).max() < _DROWNED_BINS:
        return len(levels)
    above = np.flatnonzero(levels > floor + 2.0)
    return int(above[-1]) + 1 if len(above) else len(levels)


def _without_whistles(levels: Array) -> Array:
    """Return the spectrum with its edges but not its narrow peaks (a morphological opening)."""
    padded = levels.take(np.arange(-8, len(levels) + 8), mode="clip")
    return _runs(_runs(padded, 9).min(axis=1), 9).max(axis=1)


def _white_spans(levels: Array) -> Array:
    """Return the number of bins from each bin up where those are flat, and 0 elsewhere."""
    count = np.arange(1, len(levels) + 1)
    variance = np.cumsum(levels[::-1] ** 2) / count - (np.cumsum(levels[::-1]) / count) ** 2
    return np.where(variance <= _WHITE_DB**2, count, 0)[::-1]
