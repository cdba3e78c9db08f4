"""The log mel filter banks that pretrained networks were trained on, where they are not Kaldi's."""

import numpy as np

from svkit.arrays import Array
from svkit.frontend.filterbank import bin_frequencies
from svkit.frontend.frames import ENERGY_FLOOR, FULL_SCALE, Block, Extractor
from svkit.frontend.options import FeatureOptions
from svkit.frontend.spectral import fbank
from svkit.frontend.spectrum import WINDOWS

_NEMO_GUARD = 2.0**-24
_MELS_PER_NEPER = 27 / np.log(6.4)


def fbank_unit(options: FeatureOptions) -> Extractor:
    """Kaldi's filter bank of samples within ±1, as 3D-Speaker computes it.

    The scale is more than an offset, since at this one quiet bands reach the log's floor.
    """
    kaldi = fbank(options)
    offset, floor = np.log([FULL_SCALE**2, ENERGY_FLOOR]).astype(np.float32)
    return Extractor(kaldi.dim, lambda block: np.maximum(kaldi.compute(block) - offset, floor))


def nemo(options: FeatureOptions) -> Extractor:
    """NeMo's log mel spectrogram: frame t is centred on t shifts, and the filters are Slaney's."""
    from scipy.fft import rfft

    filters = _slaney_filters(options).astype(np.float32)
    length, shift = options.frame_length, options.frame_shift
    window = WINDOWS[options.window](length).astype(np.float32)

    def compute(block: Block) -> Array:
        start = block.rows.start * shift - (length + 1) // 2
        places = np.arange(start, start + (block.count - 1) * shift + length)
        # The signal is pre-emphasised, and then reflected about its first and last samples.
        last = len(block.samples) - 1
        places = last - np.abs(last - np.abs(places))
        earlier = np.where(places > 0, block.samples[places - 1], 0)
        signal = block.samples[places] - np.float32(options.preemphasis) * earlier
        frames = np.lib.stride_tricks.sliding_window_view(signal, length)[::shift]
        spectra = rfft(frames * window, options.transform_size)
        return np.log((spectra.real**2 + spectra.imag**2) @ filters + _NEMO_GUARD)

    return Extractor(options.num_filters, compute)


def _slaney_filters(options: FeatureOptions) -> Array:
    """Return triangles (bins, filters) of unit area, spaced evenly to 1 kHz and by ratio above."""
    low, high = (
        hertz * 0.015 if hertz < 1000 else 15 + np.log(hertz / 1000) * _MELS_PER_NEPER
        for hertz in (options.bottom_frequency, options.top_frequency)
    )
    mels = np.linspace(low, high, options.num_filters + 2)
    edges = np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) / _MELS_PER_NEPER))
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    bins = bin_frequencies(options)
    return np.transpose([np.interp(bins, each, [0, 2 / np.ptp(each), 0]) for each in corners])
