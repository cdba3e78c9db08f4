"""Zero crossings with peak amplitudes (ZCPA): a spectrum estimated from timing, not energy.

In each band, two successive upward zero crossings vote for the frequency that their distance
implies, with the log of the peak between them. The cepstra are the DCT of that histogram.
"""

import numpy as np

from svkit.arrays import Array
from svkit.frontend.distort import band_pass
from svkit.frontend.filterbank import cosine_transform, from_mel, to_mel
from svkit.frontend.frames import FULL_SCALE, Block, Extractor, excerpt, overlapping
from svkit.frontend.options import FeatureOptions

_FILTER_REACH_MS = 4.0
_MAX_WINDOW_MS = 100.0
_PIECE = 1000


def zcpa(options: FeatureOptions) -> Extractor:
    """ZCPA cepstra over the band, and with the DCT, that `options` gives the other cepstra."""
    settings, rate = options.zcpa, options.sample_rate
    basis = cosine_transform(settings.bins, options, "bins (features.zcpa.bins)")
    span = (float(to_mel(options.bottom_frequency)), float(to_mel(options.top_frequency)))
    edges = from_mel(np.linspace(*span, settings.bands + 2))
    reach = options.samples_in(_FILTER_REACH_MS)
    taps = np.array([band_pass(edges[i], edges[i + 2], rate, reach) for i in range(settings.bands)])
    # Low bands would pass some of a DC offset, which moves their crossings.
    taper = np.blackman(2 * reach + 1)
    taps -= taps.sum(axis=1, keepdims=True) * taper / taper.sum()
    windows = np.minimum(settings.periods * rate / edges[1:-1], options.samples_in(_MAX_WINDOW_MS))
    context = int(windows.max()) // 2 + 2
    centre = context + (options.frame_length - 1) / 2
    bins_per_mel = settings.bins / (span[1] - span[0])

    def compute(block: Block) -> Array:
        from svkit.frontend.kernels import cast_votes, find_crossings

        signal = excerpt(block.samples, block.start - context - reach, block.stop + context + reach)
        bands = _filtered(signal, taps)
        times, peaks = np.empty(bands.shape[1]), np.empty(bands.shape[1], np.float32)
        changes = np.zeros((block.count + 1, settings.bins))
        for band, window in zip(bands, windows.tolist(), strict=True):
            found = times[: find_crossings(band, times, peaks)]
            periods = np.diff(found).astype(np.float32)
            places = (to_mel(rate / periods) - span[0]) * bins_per_mel
            # Weighting by the share of the window keeps high bands from outvoting low ones.
            votes = np.log(1 + FULL_SCALE * peaks[1 : len(found)]) * periods / window
            cast_votes(found, places, votes, centre, window, options.frame_shift, changes)
        return np.cumsum(changes[:-1], axis=0) @ basis

    return Extractor(basis.shape[1], compute)


def _filtered(signal: Array, taps: Array) -> Array:
    """Return (bands, samples), where the symmetric `taps` (bands, length) lie inside `signal`."""
    length = taps.shape[1]
    bands = np.empty((len(taps), len(signal) - length + 1), np.float32)
    for start in range(0, bands.shape[1], _PIECE):
        piece = signal[start : start + _PIECE + length - 1]
        delayed = np.ascontiguousarray(overlapping(piece, len(piece) - length + 1, 1))
        np.matmul(taps, delayed, out=bands[:, start : start + _PIECE])
    return bands
