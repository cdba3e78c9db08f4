"""Perceptual linear prediction (Hermansky 1990), on mel filters as Kaldi and HTK compute it."""

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.frontend.filterbank import centre_frequencies, lifter_weights, triangles
from svkit.frontend.frames import ENERGY_FLOOR, Block, Extractor
from svkit.frontend.options import FeatureOptions
from svkit.frontend.spectrum import SpectralSums


def plp(options: FeatureOptions) -> Extractor:
    """Cepstra of an all-pole model of loudness; c0 is the log of its prediction error."""
    filters = triangles(options)
    count = filters.shape[1]
    order = options.plp.order or options.num_ceps
    if not options.num_ceps <= order <= count:
        raise SvkitError(
            f"PLP needs features.num_ceps ({options.num_ceps}) <= features.plp.order ({order}) <= "
            f"the number of filters ({count}); change one"
        )
    energies = SpectralSums(filters, options)
    squared = centre_frequencies(options)[:, None] ** 2
    equal_loudness = (squared / (squared + 1.6e5)) ** 2 * (squared + 1.44e6) / (squared + 9.61e6)
    # The filters count as evenly spaced, and the outermost also stand for 0 Hz and the Nyquist.
    cosines = np.cos(np.pi / (count + 1) * np.outer(np.arange(order + 1), np.arange(count + 2)))
    to_lags = cosines[:, 1:-1] / (count + 1)
    to_lags[:, [0, -1]] += cosines[:, [0, -1]] / (2 * (count + 1))
    first = 0 if options.keep_c0 else 1
    lifter = lifter_weights(np.arange(first, options.num_ceps + 1), options)

    def compute(block: Block) -> Array:
        loudness = (np.maximum(energies(block), ENERGY_FLOOR) * equal_loudness) ** options.plp.power
        return _cepstra(*_predictor(to_lags @ loudness), options.num_ceps)[first:].T * lifter

    return Extractor(len(lifter), compute)


def _predictor(lags: Array) -> tuple[Array, Array]:
    """Return the predictor (order, frames) and its error, by the Levinson-Durbin recursion."""
    weights, error = np.zeros_like(lags[1:]), lags[0].copy()
    for i in range(len(weights)):
        reflection = (lags[i + 1] - np.einsum("kt,kt->t", weights[:i], lags[i:0:-1])) / error
        weights[:i] -= reflection * weights[:i][::-1]
        weights[i] = reflection
        error *= np.maximum(1 - reflection**2, 1e-5)
    return weights, error


def _cepstra(weights: Array, error: Array, count: int) -> Array:
    """Return c0 and `count` more cepstra of the all-pole model, (1 + count, frames)."""
    cepstra = np.concatenate((np.log(error)[None], weights[:count]))
    for n in range(2, count + 1):
        cepstra[n] += np.arange(1, n) / n @ (cepstra[1:n] * weights[: n - 1][::-1])
    return cepstra
