"""The inner loops in numba, for long jobs. Each has a plain NumPy version with the same result.

The loops are written so that LLVM vectorises them: indices are unsigned or counted from zero, and
`exp` and `max`, which it would leave scalar, are spelled out. Inputs are C-contiguous.
"""

from typing import Any

import numba
import numpy as np
from numpy import float32, int32, uint64

from svkit.arrays import Array
from svkit.gmm import intrinsics
from svkit.gmm.intrinsics import COLUMNS, ROWS
from svkit.gmm.model import NEGLIGIBLE

# Callers leave out an intrinsic's first parameter, which numba's types do not know.
multiply_block: Any = intrinsics.multiply_block
prefetch: Any = intrinsics.prefetch

_kernel = numba.njit(cache=True, fastmath=True, error_model="numpy")

# 2^f on [-1/2, 1/2], interpolated at the Chebyshev points; the relative error is under 3e-7.
_NODES = 0.5 * np.cos(np.pi * (np.arange(6) + 0.5) / 6)
_C5, _C4, _C3, _C2, _C1, _C0 = np.linalg.solve(np.vander(_NODES), 2**_NODES).astype(float32)
_LOG2_E = float32(np.log2(np.e))
_LANES = 8
_CACHE_LINE = 16


@_kernel
def _exp(x: float32) -> float32:
    """Return e^x, with x clamped to [-80, 80]."""
    power = min(max(x, float32(-80)), float32(80)) * _LOG2_E
    whole = np.rint(power)
    f = power - whole
    fraction = _C0 + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * _C5))))
    return fraction * int32((int32(whole) + 127) << 23).view(float32)


@_kernel
def _ordered(bits: int32) -> int32:
    """Map a float's bits to an integer that sorts as the float does, or back."""
    return int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@_kernel
def add_moments(joint: Array, terms: Array, moments: Array) -> float:
    """Add a block's moments and return its log-likelihood, visiting only Gaussians that count."""
    num_gauss, width = moments.shape
    padded = (width + _LANES - 1) // _LANES * _LANES
    block = np.zeros((num_gauss + 1, padded), float32)
    frame = block[num_gauss]
    flags = np.zeros((num_gauss + 7) // 8 * 8, np.uint8)
    octets = flags.view(uint64)
    busy = np.empty(len(flags) + 1, uint64)
    kept = np.empty(len(flags) + 1, uint64)
    ratios = np.empty(num_gauss, float32)
    likelihood = 0.0
    for t in range(len(joint)):
        best = int32(-(2**31))
        for g in range(num_gauss):
            best = max(best, _ordered(float32(joint[t, g]).view(int32)))
        peak = int32(_ordered(best)).view(float32)
        for g in range(num_gauss):
            flags[g] = joint[t, g] - peak > float32(-NEGLIGIBLE)

        # List the flags without a branch, which would be mispredicted: by eights, then singly.
        num_busy = num_kept = uint64(0)
        for octet in range(len(octets)):
            busy[num_busy] = 8 * octet
            num_busy += uint64(octets[octet] != 0)
        for i in range(num_busy):
            for bit in range(8):
                candidate = busy[i] + uint64(bit)
                kept[num_kept] = candidate
                num_kept += uint64(flags[candidate])

        total = float32(0)
        for i in range(num_kept):
            ratios[i] = joint[t, kept[i]] - peak
        for i in range(num_kept):
            ratios[i] = _exp(ratios[i])
            total += ratios[i]
        likelihood += float(peak + np.log(total))
        for k in range(width):
            frame[k] = terms[t, k] / total
        for i in range(num_kept):
            row, ratio = kept[i], ratios[i]
            for k in range(padded):
                block[row, k] += ratio * frame[k]
    for g in range(num_gauss):
        for k in range(width):
            moments[g, k] += block[g, k]
    return likelihood


@_kernel
def likelihood_ratios(
    offsets: Array, models: Array, terms: Array, frames: Array, log_posteriors: Array, ends: Array
) -> Array:
    """See `scoring._likelihood_ratios`."""
    _, num_gauss, num_terms = offsets.shape
    panels = (len(models) + COLUMNS - 1) // COLUMNS
    padded = panels * COLUMNS
    ratios = np.zeros((len(terms), padded), float32)
    left = np.zeros((ROWS, num_terms), float32)
    right = np.zeros((panels, num_terms, COLUMNS), float32)
    product = np.zeros((ROWS, padded), float32)
    end = 0
    for g in range(num_gauss):
        first, end = end, ends[g]
        if first == end:
            continue
        for m in range(len(models)):
            model = uint64(models[m])
            for k in range(0, num_terms, _CACHE_LINE):
                prefetch(offsets, (models[m] * num_gauss + g + 1) * num_terms + k + _CACHE_LINE - 1)
            for k in range(num_terms):
                right[m // COLUMNS, k, m % COLUMNS] = offsets[model, g, k]
        for start in range(first, end, ROWS):
            size = min(ROWS, end - start)
            for i in range(size):
                t = uint64(frames[start + i])
                for k in range(num_terms):
                    left[i, k] = terms[t, k]
            for panel in range(panels):
                multiply_block(left, right, product, panel)
            for i in range(size):
                t, log_posterior = uint64(frames[start + i]), log_posteriors[start + i]
                for m in range(padded):
                    ratios[t, m] += _exp(product[i, m] + log_posterior)
    return ratios


@_kernel
def sum_logs(values: Array) -> Array:
    """Return the sum of the logarithms in each column of positive float32 `values`."""
    num_rows, width = values.shape
    result = np.zeros(width, np.float64)
    exponents = np.zeros(width, int32)
    products = np.zeros(width, np.float64)
    # Exponents are added and mantissas multiplied; float64 holds a product of 1000 of those.
    for start in range(0, num_rows, 1000):
        for m in range(width):
            exponents[m], products[m] = 0, 1
        for t in range(start, min(start + 1000, num_rows)):
            for m in range(width):
                bits = float32(values[uint64(t), m]).view(int32)
                exponents[m] += int32((bits >> 23) - 127)
                products[m] *= int32(bits & 0x7FFFFF | 0x3F800000).view(float32)
        for m in range(width):
            result[m] += np.log(products[m]) + np.log(2) * exponents[m]
    return result
