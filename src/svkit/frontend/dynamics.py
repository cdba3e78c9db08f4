"""Filters along time: deltas and RASTA. Features are float32, (frames, dim)."""

from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.long_arrays import Collector, in_context

_RASTA_BLOCK = 64


def _slopes(features: Array, window: int) -> Array:
    """Return eq. 24 of Sanderson (2002) for the frames that have `window` others on each side."""
    count = len(features) - 2 * window
    total = features[window + 1 :][:count] - features[window - 1 :][:count]
    for k in range(2, window + 1):
        step = features[window + k :][:count] - features[window - k :][:count]
        step *= k
        total += step
    total *= 3 / (window * (window + 1) * (2 * window + 1))
    return total


def _extended(features: Array, frames: int) -> Array:
    """Return `features` with its first and last frame repeated `frames` more times."""
    ends = (features[:1].repeat(frames, axis=0), features[-1:].repeat(frames, axis=0))
    return np.concatenate((ends[0], features, ends[1]))


def deltas(features: Array, order: int, window: int, *, repeat: bool = False) -> list[Array]:
    """Return the first `order` time derivatives, each shaped like `features`.

    Like Kaldi's `add-deltas`, this pads with the outermost frames. With `repeat`, the outermost
    computed deltas fill the ends instead (Sanderson, eqs. 26 and 27), if there are any.
    """
    count, results = len(features), []
    if repeat and count > 2 * window:
        for _ in range(order):
            features = _extended(_slopes(features, window), window)
            results.append(features)
    elif order:
        features = _extended(features, order * window)
        for remaining in reversed(range(order)):
            features = _slopes(features, window)
            results.append(features[remaining * window :][:count])
    return results


@cache
def _pole_response(pole: float) -> Array:
    """Return the matrix that takes [last output, a block of inputs] to the block's outputs."""
    delay = np.arange(1, _RASTA_BLOCK + 1)[:, None] - np.arange(_RASTA_BLOCK + 1)
    response = np.where(delay < 0, 0, pole ** np.abs(delay))
    return np.where(response < 1e-20, 0, response).astype(np.float32)  # Subnormals are slow.


def rasta(features: Array, pole: float) -> Array:
    """Return `features` through 0.1 (2 z^2 + z - z^-1 - 2 z^-2) / (1 - pole z^-1).

    The numerator is centred, so frames stay aligned with the VAD's. The signal is taken to have
    rested at its first frame, so a constant added to it changes nothing.
    """
    response, result, last = _pole_response(pole), Collector(), np.zeros_like(features[:1])
    for _, around, own in in_context(features, 2, 256 * _RASTA_BLOCK):
        rows = np.concatenate((last, deltas(around, 1, 2)[0][own]))
        # The recursion runs as one small product per block, which spares importing scipy.signal.
        for start in range(0, len(rows) - 1, _RASTA_BLOCK):
            block = rows[start : start + _RASTA_BLOCK + 1]
            block[1:] = response[: len(block) - 1, : len(block)] @ block
        result.add(rows[1:])
        last = rows[-1:]
    return result.result()
