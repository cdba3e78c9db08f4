"""Feature types made from energies: log energy, filter banks, cepstra and subband centroids."""

import numpy as np

from svkit.arrays import Array
from svkit.frontend.filterbank import bin_frequencies, cosine_transform, triangles
from svkit.frontend.frames import ENERGY_FLOOR, Block, Extractor, floored_log
from svkit.frontend.options import FeatureOptions
from svkit.frontend.spectrum import SpectralSums


def energy(options: FeatureOptions) -> Extractor:
    """The frame's log energy before pre-emphasis and window: Kaldi's raw energy."""
    if options.remove_dc:
        return Extractor(1, lambda block: block.log_energy[:, None])
    return Extractor(1, lambda block: floored_log(np.vecdot(block.frames, block.frames))[:, None])


def fbank(options: FeatureOptions, *, linear: bool = False) -> Extractor:
    """Log filter-bank energies (Sanderson 2002, eqs. 1-4 and 7)."""
    weights = triangles(options, linear=linear)
    sums = SpectralSums(weights, options)

    def compute(block: Block) -> Array:
        energies = sums(block)
        return np.log(np.maximum(energies, ENERGY_FLOOR, out=energies), out=energies).T

    return Extractor(weights.shape[1], compute)


def mfcc(options: FeatureOptions) -> Extractor:
    """Mel-frequency cepstra (Sanderson 2002, eqs. 5-9)."""
    return _cepstra(fbank(options), options)


def lfcc(options: FeatureOptions) -> Extractor:
    """Cepstra of evenly spaced filters."""
    return _cepstra(fbank(options, linear=True), options)


def _cepstra(filters: Extractor, options: FeatureOptions) -> Extractor:
    basis = cosine_transform(filters.dim, options)
    return Extractor(basis.shape[1], lambda block: filters.compute(block) @ basis)


def ssc(options: FeatureOptions) -> Extractor:
    """Spectral subband centroids: the mean frequency under each filter, in kHz."""
    filters = triangles(options)
    kilohertz = bin_frequencies(options)[:, None] / 1000
    centres = (filters * kilohertz).sum(axis=0) / filters.sum(axis=0)
    covered = np.where(filters > 0, kilohertz, centres)
    lowest, highest = covered.min(axis=0), covered.max(axis=0)
    # Moments about the centres keep float32 accurate, and give a silent frame the centres.
    energies = SpectralSums(filters, options)
    moments = SpectralSums(filters * (kilohertz - centres), options)

    def compute(block: Block) -> Array:
        centroids = centres + (moments(block) / np.maximum(energies(block), ENERGY_FLOOR)).T
        return centroids.clip(lowest, highest)  # A band may hold nothing but rounding error.

    return Extractor(len(centres), compute)
