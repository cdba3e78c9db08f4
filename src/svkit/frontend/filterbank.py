"""The fixed matrices of spectral features: triangular filters and the cosine transform."""

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.frontend.options import FeatureOptions


def to_mel(hertz: Array | float) -> Array:
    """Return frequencies on the mel scale."""
    return 1127 * np.log(1 + np.asarray(hertz) / 700)


def from_mel(mels: Array) -> Array:
    """Return mels in Hz."""
    return 700 * np.expm1(mels / 1127)


def bin_frequencies(options: FeatureOptions) -> Array:
    """Return the frequency in Hz of each bin of the spectrum."""
    size = options.transform_size
    return np.arange(size // 2 + 1) * options.sample_rate / size


def centre_frequencies(options: FeatureOptions) -> Array:
    """Return the centre in Hz of each mel filter, or of each at `filter_edges`."""
    return np.array(options.filter_edges or from_mel(_mel_edges(options)))[1:-1]


def _mel_edges(options: FeatureOptions) -> Array:
    low, high = to_mel(options.bottom_frequency), to_mel(options.top_frequency)
    return np.linspace(low, high, options.num_filters + 2)


def triangles(options: FeatureOptions, *, linear: bool = False) -> Array:
    """Return the filters' weights (bins, filters); each rises from one neighbour's centre.

    Mel filters are triangles on the mel axis, as Kaldi's are. Linear filters, and those at
    `filter_edges` (Sanderson 2002, figure 2), are triangles in Hz.
    """
    axis = bin_frequencies(options)
    low, high = options.bottom_frequency, options.top_frequency
    if linear:
        edges = np.linspace(low, high, len(options.filter_edges) or options.num_filters + 2)
    elif options.filter_edges:
        edges = np.array(options.filter_edges)
    else:
        axis, edges = to_mel(axis), _mel_edges(options)
    rising = (axis[:, None] - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - axis[:, None]) / (edges[2:] - edges[1:-1])
    weights = np.maximum(0, np.minimum(rising, falling))
    if not weights.any(axis=0).all():
        raise SvkitError(
            f"some of the {len(edges) - 2} filters fall between the bins of a "
            f"{options.transform_size}-point spectrum; lower features.num_filters, or raise "
            "features.fft_size"
        )
    return weights


def cosine_transform(size: int, options: FeatureOptions, what: str = "filters") -> Array:
    """Return the float32 matrix (size, cepstra) of the liftered DCT (Sanderson, eqs. 8 and 9)."""
    if options.num_ceps >= size:
        raise SvkitError(
            f"conf key features.num_ceps is {options.num_ceps}, but {size} {what} give only "
            f"{size - 1} cepstra after c0; lower it, or use more {what}"
        )
    order = np.arange(0 if options.keep_c0 else 1, options.num_ceps + 1)
    basis = np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, order))
    basis *= 1 / size if options.dct == "mean" else np.sqrt(np.where(order, 2, 1) / size)
    return (basis * lifter_weights(order, options)).astype(np.float32)


def lifter_weights(order: Array, options: FeatureOptions) -> Array:
    """Return the factor of each cepstrum whose number is in `order`."""
    return 1 + options.lifter / 2 * np.sin(np.pi * order / (options.lifter or 1))
