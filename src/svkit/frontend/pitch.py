"""Pitch and periodicity, from the spectrum that the cepstra are computed from.

Voiced speech has harmonics at multiples of its fundamental, so its spectrum correlates with a
cosine comb of that spacing, even where a telephone has removed the fundamental. The candidates are
averaged with softmax weights and none is picked, so that rounding cannot make the result jump.
"""

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.frontend.filterbank import bin_frequencies
from svkit.frontend.frames import Block, Extractor
from svkit.frontend.options import FeatureOptions
from svkit.frontend.spectrum import SpectralSums

_CANDIDATES_HZ = np.geomspace(65, 420, 96)
_LOWEST_HZ, _HIGHEST_HZ = 50, 3400
_FEWEST_BINS = 16
_TILT_HZ = 1200  # Harmonics count for less above this, where they are less regular.
_SHARPNESS = 60.0
# A comb at half the fundamental fits every harmonic too, so lower candidates are handicapped.
_OCTAVE_BIAS = 0.04


def pitch(options: FeatureOptions) -> Extractor:
    """A frame's periodicity, and the log of its fundamental frequency in Hz.

    Periodicity runs from about 0 for noise to about 1 for a steady vowel. Only the part of the
    spectrum within the filters' range is read. Low voices need frames of 30 ms or more.
    """
    hertz = bin_frequencies(options)
    low, high = max(options.bottom_frequency, _LOWEST_HZ), min(options.top_frequency, _HIGHEST_HZ)
    (bins,) = np.nonzero((hertz >= low) & (hertz <= high))
    if len(bins) < _FEWEST_BINS:
        raise SvkitError(
            f"feature type pitch needs {_FEWEST_BINS} bins of the spectrum below {_HIGHEST_HZ} Hz, "
            f"but has {len(bins)}; widen the filters' range, or raise features.frame_length_ms"
        )
    turns = np.exp(2j * np.pi * hertz / options.sample_rate)
    gains = 1 / (1 + (hertz[bins] / _TILT_HZ) ** 2) / abs(1 - options.preemphasis * turns[bins])
    exponent = 2 if options.spectrum == "power" else 1
    spectrum = SpectralSums(np.eye(len(hertz))[:, bins] * gains**exponent, options)
    combs = _combs(hertz[bins], options.frame_length_ms)
    log_hertz = np.log(_CANDIDATES_HZ, dtype=np.float32)
    bias = (_OCTAVE_BIAS * log_hertz)[:, None]

    def measure(block: Block) -> Array:
        magnitudes = np.maximum(spectrum(block), np.float32(1e-6)) ** (1 / exponent)
        fits = combs @ (magnitudes / magnitudes.sum(axis=0))
        weights = _SHARPNESS * (fits + bias)
        weights = np.exp(np.maximum(weights - weights.max(axis=0), -30))
        weights /= weights.sum(axis=0)
        return np.stack([(weights * fits).sum(axis=0), log_hertz @ weights], axis=1)

    def compute(block: Block) -> Array:
        if key not in block.shared:
            block.shared[key] = measure(block)
        return block.shared[key]

    # Bands that differ only above the highest frequency read here get the same values.
    key = low, high, len(hertz), exponent, options.window, options.preemphasis, options.remove_dc
    return Extractor(2, compute)


def _combs(hertz: Array, frame_length_ms: float) -> Array:
    """Return (candidates, bins) cosines, made larger where the window blurs close harmonics."""
    periods_in_frame = _CANDIDATES_HZ * frame_length_ms / 1000
    overlap = np.maximum(np.exp(-5 / periods_in_frame**2), 0.35) ** 0.7
    combs = np.cos(2 * np.pi * hertz / _CANDIDATES_HZ[:, None]) / overlap[:, None]
    return combs.astype(np.float32)
