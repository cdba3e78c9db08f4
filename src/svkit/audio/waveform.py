"""Turning blocks of one channel into a checked waveform at the rate that is wanted."""

from itertools import chain
from typing import Any

import numpy as np

from svkit.arrays import Array
from svkit.errors import NoSpeechError, UnusableError
from svkit.long_arrays import Collector, collect, pieces

MIN_SECONDS = 0.05
MAX_HOURS = 4
TOO_LONG = (
    f"the audio is longer than the limit of {MAX_HOURS} hours; "
    "cut it up, or keep it as WAV or FLAC and list its parts in a `segments` file"
)
NOT_FINITE = "the audio has samples that are NaN or infinite"
INTEGER_SCALE = "floating-point samples far beyond -1 to 1 were scaled down"

_CLIPPED = 0.98  # Mu-law's largest value is 0.9803.
_HEADROOM = 16.0  # Lossy coders and mixing overshoot 1, but not by this much.


def resample(samples: Array, rate: float, new_rate: float) -> Array:
    """Return mono `samples` at `new_rate`, as float32."""
    samples = np.asarray(samples, np.float32)
    if rate == new_rate:
        return samples
    import soxr

    resampler = soxr.ResampleStream(rate, new_rate, 1)
    blocks = (
        resampler.resample_chunk(np.ascontiguousarray(piece), last=not len(piece))
        for piece in chain(pieces(samples), [samples[:0]])
    )
    return collect(blocks)


class Waveform:
    """One channel as it is read. Only the resampled samples are kept."""

    def __init__(self, rate: int, new_rate: int) -> None:
        self.frames = 0
        self.clipped = 0
        self._rate = rate
        self._low, self._high = np.inf, -np.inf
        self._samples = Collector()
        self._resampler: Any = None
        if new_rate != rate:
            import soxr

            self._resampler = soxr.ResampleStream(rate, new_rate, 1)

    def add(self, block: Array) -> None:
        """Append float32 samples, of which there is at least one."""
        block = np.ascontiguousarray(block)
        low, high = float(block.min()), float(block.max())
        if not (low >= -(2.0**32) and high <= 2.0**32):
            raise UnusableError(NOT_FINITE)
        self._low, self._high = min(low, self._low), max(high, self._high)
        self.frames += len(block)
        if _CLIPPED <= max(-low, high) <= _HEADROOM:
            self.clipped += int(np.count_nonzero(np.abs(block) >= _CLIPPED))
        self._samples.add(self._resampler.resample_chunk(block) if self._resampler else block)

    def check(self) -> None:
        """Raise UnusableError if there is nothing to analyse."""
        if not self.frames:
            raise UnusableError("the audio holds no samples")
        if self.frames < MIN_SECONDS * self._rate:
            raise NoSpeechError(
                f"the audio is too short: {1000 * self.frames / self._rate:.0f} ms, "
                f"where at least {1000 * MIN_SECONDS:.0f} ms are needed"
            )
        if self._low == self._high:
            raise NoSpeechError("the audio is silent: every sample has the same value")

    def full_scale(self) -> float:
        """Return 1, or the range of the integers that the samples evidently once were."""
        peak = max(-self._low, self._high)
        if peak <= _HEADROOM:
            return 1.0
        return next((scale for scale in (2.0**15, 2.0**23) if peak <= 2 * scale), 2.0**31)

    def finish(self, full_scale: float) -> Array:
        """Return the float32 samples, divided by `full_scale`."""
        if self._resampler:
            self._samples.add(self._resampler.resample_chunk(np.empty(0, np.float32), last=True))
        samples = self._samples.result()
        return samples if full_scale == 1 else collect(p / full_scale for p in pieces(samples))
