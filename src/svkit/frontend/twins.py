"""Twins: a recording's features, changed to those of another voice in the same setting.

The noise floor and the long-term spectrum are set aside, the frequency axis of the rest is warped
as by a longer or a shorter vocal tract, and both are put back. What an enrolment scores against
the twins is therefore owed to the room, the line or the noise, and not to the voice.
"""

from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.frontend.extract import layout
from svkit.frontend.filterbank import centre_frequencies, cosine_transform
from svkit.frontend.options import FeatureOptions
from svkit.frontend.vad.energy import DECIBEL, above_background, measure_levels

WARPS = (0.85, 1.18)
_FILTER_BANKS = ("fbank", "fbank_unit", "nemo")
_CEPSTRA = ("mfcc", "lfcc", "plp", "zcpa")
_KNEE = 0.8  # From this share of the band up the warp fades, so that the band's edge stays.
_LEAST_SPEECH = 0.1  # Share of a filter's energy that is warped even below the noise floor.


def make_twins(
    static: Array, energy: Array, options: FeatureOptions, bandwidth: float
) -> list[Array]:
    """Return static features (frames, dim) for each of `WARPS`; `energy` is the raw log energy.

    Feature types that describe no spectrum, such as `pitch` and `macv`, stay as they are.
    """
    levels = measure_levels(energy)
    quiet = levels.audible & (energy <= levels.background)
    loud = above_background(energy, levels, 30, 6)
    twins = [np.array(static) for _ in WARPS]
    for name, columns in layout(options).items():
        if name not in _FILTER_BANKS + _CEPSTRA:
            continue
        centres, to_features, to_spectrum = _axes(name, options)
        power = np.exp(static[:, columns] @ to_spectrum, dtype=np.float64)
        if name in _CEPSTRA and not options.keep_c0:
            power *= (np.exp(energy) / power.sum(axis=1))[:, None]
        speech = np.maximum(power - power[quiet].mean(axis=0), _LEAST_SPEECH * power)
        spectra = np.log(speech)
        mean = spectra[loud].mean(axis=0)
        for twin, warp in zip(twins, WARPS, strict=True):
            warped = (spectra - mean) @ _warping(centres, warp, bandwidth) + mean
            twin[:, columns] = np.log(np.exp(warped) + (power - speech)) @ to_features
    return twins


def measure_clarity(energy: Array, frame_shift_ms: float) -> tuple[float, float]:
    """Return, in dB, how far speech stands above the noise, and how far it can fall in 50 ms.

    Echo and noise both fill the gaps between sounds, which lowers the second.
    """
    levels, lag = measure_levels(energy), max(1, round(50 / frame_shift_ms))
    falls = (energy[:-lag] - energy[lag:])[above_background(energy, levels, 30, 6)[:-lag]]
    fall = float(np.quantile(falls, 0.9)) if len(falls) else 0.0
    return (levels.peak - levels.background) / DECIBEL, fall / DECIBEL


@cache
def _axes(name: str, options: FeatureOptions) -> tuple[Array, Array, Array]:
    """Return the filters' centres in Hz, and matrices from log energies to features and back."""
    centres = centre_frequencies(options)
    if name == "lfcc":
        edges = options.bottom_frequency, options.top_frequency
        centres = np.linspace(*edges, len(centres) + 2)[1:-1]
    elif name == "zcpa":
        bins = np.linspace(0, len(centres) - 1, options.zcpa.bins)
        centres = np.interp(bins, np.arange(len(centres)), centres)
    basis = cosine_transform(len(centres), options) if name in _CEPSTRA else np.eye(len(centres))
    return centres, basis, np.linalg.pinv(basis)


def _warping(centres: Array, warp: float, bandwidth: float) -> Array:
    """Return the matrix (filters, filters) that moves a spectrum up in frequency by `warp`."""
    top = min(bandwidth, centres[-1])
    knee = _KNEE * top * min(warp, 1)
    sources = np.interp(centres, [0, knee, top, 1e6], [0, knee / warp, top, 1e6])
    filters = np.arange(len(centres))
    return np.maximum(0, 1 - np.abs(filters[:, None] - np.interp(sources, centres, filters)))
