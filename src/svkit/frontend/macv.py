"""Maximum autocorrelation values, which describe pitch and voicing (Sanderson 2002, 3.4)."""

from dataclasses import replace

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.frontend.frames import ENERGY_FLOOR, Block, Extractor
from svkit.frontend.options import FeatureOptions
from svkit.frontend.spectrum import SpectralSums, autocorrelation_matrix


def macv(options: FeatureOptions) -> Extractor:
    """The largest R(k) / R(0) of eq. 28 in each part of the lag range; zeros for a silent frame.

    The frame is neither pre-emphasised nor windowed. Where the lags do not divide evenly, the
    first parts have one more.
    """
    length, settings = options.frame_length, options.macv
    first, last = map(options.samples_in, (settings.min_lag_ms, settings.max_lag_ms))
    lags = np.arange(first, last + 1)
    if last >= length or len(lags) < settings.parts:
        raise SvkitError(
            f"features.macv needs at least {settings.parts} lags from min_lag_ms to max_lag_ms, "
            f"all shorter than a frame, but has lags {first} to {last} and frames of {length} "
            "samples; change the lags, or raise features.frame_length_ms"
        )
    # With this much padding the circular autocorrelation is the plain one up to the last lag.
    size = 32 * -(-(length + last) // 32)
    plain = replace(options, preemphasis=0, window="rectangular", spectrum="power", fft_size=size)
    correlate = SpectralSums(autocorrelation_matrix(size, np.append(0, lags)), plain)
    parts = [slice(p[0], p[-1] + 1) for p in np.array_split(lags - first + 1, settings.parts)]

    def compute(block: Block) -> Array:
        correlation = correlate(block)
        maxima = np.array([correlation[part].max(axis=0) for part in parts])
        return (maxima / np.maximum(correlation[0], ENERGY_FLOOR)).T

    return Extractor(settings.parts, compute)
