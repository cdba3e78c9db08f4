"""Weighted sums of each frame's spectrum: filter banks and autocorrelations are both such sums.

The Fourier transform is one Cooley-Tukey step whose two halves are matrix products, on frames laid
out as columns. That is more arithmetic than an FFT, but BLAS does it at full vector width, the
window and the removal of the mean cost nothing, and every other pass runs along whole rows.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.frontend.frames import FULL_SCALE, Block
from svkit.frontend.options import FeatureOptions

WINDOWS: dict[str, Callable[[int], Array]] = {
    "povey": lambda length: np.hanning(length) ** 0.85,
    "hamming": np.hamming,
    "hann": np.hanning,
    "blackman": np.blackman,
    "rectangular": np.ones,
}
_BAND_FILTERS = 8


class _Transform:
    """The `size`-point power spectrum of windowed frames at 16-bit scale.

    With size = period * phases, sample n has phase n % phases. The first product takes each
    phase's real DFT over `period` points. Bins k and -k modulo `period` need the same one value
    from each phase, so they form a group, and the second product finishes each group. Two purely
    real values share the place of one complex value: residues 0 and period / 2 in group 0, and
    later bins 0 and size / 2.
    """

    def __init__(self, length: int, size: int, window: str, preemphasis: float, dc: bool) -> None:
        self._size, self._preemphasis = size, preemphasis
        self._window = (FULL_SCALE * WINDOWS[window](length)).astype(np.float32)
        divisors = [n for n in range(2, size // 2 + 1, 2) if size % (2 * n) == 0]
        phases = min(divisors, key=lambda n: length / n + 2 * n)
        period, depth = size // phases, -(-length // phases)
        groups = np.arange(period // 2)

        angles = 2 * np.pi / period * np.outer(groups, np.arange(depth))
        basis = np.stack((np.cos(angles), -np.sin(angles)), axis=1)
        basis[0, 1] = (-1) ** np.arange(depth)
        weights = np.pad(self._window, (0, depth * phases - length))
        first = basis.reshape(period, depth) * weights.reshape(depth, phases).T[:, None]
        # One more input, the frame's mean, takes its own contribution away.
        of_mean = -dc * (1 - preemphasis) * first.sum(axis=2, keepdims=True)
        self._first = np.concatenate((first, of_mean), axis=2).astype(np.float32)

        residues = np.array([groups, period - groups])
        residues[1, 0] = period // 2
        bins = np.arange(0, size // 2, period)[:, None, None] + residues
        # What the real and imaginary input count for in each of a group's two residues.
        gains = np.tile([[1, 1j], [1, -1j]], (len(groups), 1, 1))
        gains[0] = np.eye(2)
        twiddles = np.exp(-2j * np.pi / size * bins[..., None] * np.arange(phases))
        second = np.einsum("qrgp,gri->gqrip", twiddles, gains).reshape(len(groups), phases, -1)
        second = np.concatenate((second.real, second.imag), axis=1)
        second[0, phases, :phases] = (-1) ** np.arange(phases)
        self._second = second.astype(np.float32)
        self.bins = np.append(bins, size // 2)

    def power(self, block: Block) -> Array:
        """Return the power (bins, frames), with its rows in the order of `self.bins`."""
        (phases, period, inputs), size, count = self._first.shape, self._size, block.count
        work = np.empty((2, size + phases, count), np.float32)

        columns, signal = work[0, : inputs * phases], block.phases(self._preemphasis)
        for lag, first in enumerate(range(0, len(self._window), len(signal))):
            part = signal[: len(self._window) - first, lag : lag + count]
            columns[first : first + len(part)] = part
        # A frame's first sample is its own predecessor, as in Kaldi.
        columns[0] = (1 - self._preemphasis) * block.frames[:, 0]
        columns[len(self._window) :] = block.means
        np.matmul(
            self._first,
            columns.reshape(inputs, phases, count).swapaxes(0, 1),
            out=work[1, :size].reshape(period, phases, count).swapaxes(0, 1),
        )
        parts = work[0, :size]
        np.matmul(
            self._second,
            work[1, :size].reshape(period // 2, -1, count),
            out=parts.reshape(-1, period // 2, count).swapaxes(0, 1),
        )
        np.square(parts, out=parts)
        parts[1 : size // 2] += parts[size // 2 + 1 :]
        return parts[: size // 2 + 1]


_transform = cache(_Transform)


def autocorrelation_matrix(size: int, lags: Array) -> Array:
    """Return the matrix (bins, lags) that takes a `size`-point power spectrum to those lags."""
    bins = np.arange(size // 2 + 1)
    mirrored = np.where(2 * bins % size == 0, 1, 2)
    return mirrored[:, None] / size * np.cos(2 * np.pi / size * np.outer(bins, lags))


class SpectralSums:
    """Applies `weights` (bins, sums) to the spectra that `options` describes."""

    def __init__(self, weights: Array, options: FeatureOptions) -> None:
        length, size = options.frame_length, options.transform_size
        self._magnitude = options.spectrum == "magnitude"
        # A sum of powers is linear in the autocorrelation, which a transform of twice the frame's
        # length fixes. So 320 points give a 160-sample frame's 2048-point result exactly.
        enough = 32 * -(-length // 16)
        if enough < size and not self._magnitude:
            by_lag = np.fft.fft(weights, size, axis=0)[:length].real
            by_lag[1:] *= 2
            weights, size = autocorrelation_matrix(enough, np.arange(length)) @ by_lag, enough
        self._transform = _transform(
            length, size, options.window, options.preemphasis, options.remove_dc
        )
        self._count = weights.shape[1]
        self._bands = _bands(weights[self._transform.bins].T.astype(np.float32))

    def __call__(self, block: Block) -> Array:
        """Return the sums, float32 (sums, frames)."""
        key = (self._transform, self._magnitude)
        if key not in block.shared:
            power = self._transform.power(block)
            block.shared[key] = np.sqrt(power, out=power) if self._magnitude else power
        sums = np.empty((self._count, block.count), np.float32)
        for rows, bins, weights in self._bands:
            np.matmul(weights, block.shared[key][bins], out=sums[rows])
        return sums


def _bands(weights: Array) -> list[tuple[slice, slice, Array]]:
    """Return (rows, columns, values) of blocks that hold every nonzero weight (sums, bins)."""
    step = _BAND_FILTERS if np.count_nonzero(weights) < weights.size / 4 else len(weights)
    bands = []
    for first in range(0, len(weights), step):
        rows = slice(first, first + step)
        (used,) = np.nonzero(weights[rows].any(axis=0))
        columns = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        bands.append((rows, columns, np.ascontiguousarray(weights[rows, columns])))
    return bands
