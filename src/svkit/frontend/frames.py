"""Cuts a signal into blocks of frames that fit the processor's cache.

Samples arrive in [-1, 1]. Energies are at 16-bit scale, as Kaldi's are.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.frontend.options import FeatureOptions
from svkit.long_arrays import release

FULL_SCALE = 32768.0
ENERGY_FLOOR = float(np.finfo(np.float32).eps)
_BLOCK_SAMPLES = 160_000


def framing(options: FeatureOptions) -> tuple[int, int, int, bool]:
    """Return the settings that decide which samples are in which frame."""
    return options.sample_rate, options.frame_length, options.frame_shift, options.snip_edges


def count_frames(num_samples: int, options: FeatureOptions) -> int:
    """Return the number of frames in a signal, by Kaldi's rule."""
    if options.snip_edges:
        return max(0, 1 + (num_samples - options.frame_length) // options.frame_shift)
    return (num_samples + options.frame_shift // 2) // options.frame_shift


def frame_start(frame: int, options: FeatureOptions) -> int:
    """Return a frame's first sample, which may be negative if the edges are not snipped."""
    offset = 0 if options.snip_edges else options.frame_shift // 2 - options.frame_length // 2
    return frame * options.frame_shift + offset


def excerpt(samples: Array, start: int, stop: int) -> Array:
    """Return `samples[start:stop]`, contiguous, with the signal mirrored beyond its ends."""
    size = len(samples)
    before, after = max(0, -start), max(0, stop - size)
    if not before and not after:
        return np.ascontiguousarray(samples[start:stop])
    if max(before, after) > size or start > size:
        return np.pad(samples, (before, after), mode="symmetric")[start + before : stop + before]
    inside = samples[start + before : stop]
    return np.concatenate((samples[:before][::-1], inside, samples[size - after :][::-1]))


def overlapping(signal: Array, length: int, shift: int) -> Array:
    """Return a view (frames, length) of a contiguous signal."""
    shape = (1 + (len(signal) - length) // shift, length)
    # The constructor costs a tenth of `sliding_window_view`, which shows in small blocks.
    return np.ndarray(shape, signal.dtype, signal, 0, (shift * signal.itemsize, signal.itemsize))


def floored_log(energy: Array) -> Array:
    """Return the log of sums of squared samples, at 16-bit scale."""
    return np.log(np.maximum(energy * FULL_SCALE**2, ENERGY_FLOOR))


class Block:
    """Consecutive frames of one signal; what several feature types need is computed once.

    `frames` is a view (count, frame length) of `samples[start:stop]`; `rows` are their numbers.
    Front ends with the same framing share a block, so read nothing else from its `options`.
    """

    def __init__(self, samples: Array, rows: slice, options: FeatureOptions) -> None:
        self.samples, self.rows, self.options = samples, rows, options
        self.start = frame_start(rows.start, options)
        self.stop = frame_start(rows.stop - 1, options) + options.frame_length
        # Whole shifts, and one sample before them for pre-emphasis.
        shifts = -(-(self.stop - self.start) // options.frame_shift)
        self._signal = excerpt(samples, self.start - 1, self.start + shifts * options.frame_shift)
        self.count = rows.stop - rows.start
        self.frames = overlapping(self._signal[1:], options.frame_length, options.frame_shift)
        self.frames = self.frames[: self.count]
        self.shared: dict[object, Array] = {}

    @cached_property
    def means(self) -> Array:
        """Each frame's mean, (frames,)."""
        length = self.options.frame_length
        return np.vecdot(self.frames, np.ones(length, np.float32)) / length

    @cached_property
    def log_energy(self) -> Array:
        """Log energy (frames,) about each frame's mean, before pre-emphasis and window."""
        total = np.vecdot(self.frames, self.frames)
        energy = total - self.options.frame_length * self.means**2
        # Where the mean holds nearly all the energy, that difference is mostly rounding error.
        (doubtful,) = np.nonzero(energy < 0.01 * total)
        if len(doubtful):
            centred = self.frames[doubtful] - self.frames[doubtful, :1]
            centred -= centred.mean(axis=1, keepdims=True)
            energy[doubtful] = np.vecdot(centred, centred)
        return floored_log(energy)

    def phases(self, preemphasis: float) -> Array:
        """Return the pre-emphasised signal as (frame shift, shifts); frame t starts in column t.

        Frames overlap, so this handles each sample once where cutting them out would repeat it.
        """
        signal = self._signal[1:]
        if preemphasis:
            signal = self._signal[:-1] * -preemphasis
            signal += self._signal[1:]
        return np.ascontiguousarray(signal.reshape(-1, self.options.frame_shift).T)


class Extractor(NamedTuple):
    """A feature type made ready for one set of options: `compute` gives (frames, dim)."""

    dim: int
    compute: Callable[[Block], Array]


def blocks(samples: Array, options: FeatureOptions) -> Iterator[Block]:
    """Yield the frames of float32 `samples`, in blocks of nearly equal size."""
    total = count_frames(len(samples), options)
    most = _BLOCK_SAMPLES // max(
        options.frame_length, options.frame_shift, options.transform_size // 8
    )
    count = -(-total // most)
    for i in range(count):
        yield Block(samples, slice(i * total // count, (i + 1) * total // count), options)
        release(samples)
