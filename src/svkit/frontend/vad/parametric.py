"""The parametric detector of Sanderson (2002), section 6."""

import numpy as np

from svkit.arrays import Array
from svkit.long_arrays import collect, pieces

_VARIANCE_FLOOR = 1e-8


def unlike_noise(cepstra: Array, noise_frames: int) -> tuple[Array, float]:
    """Return the frames less likely than `l_noise / 3` (eq. 41), and `l_noise` (eq. 42).

    The noise model is one diagonal Gaussian on the first `noise_frames` of `cepstra`
    (frames, dim). The threshold lies below `l_noise` only if that is positive, which depends on
    the cepstra's scale.
    """
    noise = cepstra[:noise_frames].astype(np.float64)
    variances = np.maximum(noise.var(axis=0), _VARIANCE_FLOOR)
    mean, precisions = noise.mean(axis=0).astype(np.float32), (1 / variances).astype(np.float32)
    distances = collect(np.square(piece - mean) @ precisions for piece in pieces(cepstra))
    likelihoods = -0.5 * (distances + float(np.log(2 * np.pi * variances).sum()))
    l_noise = float(likelihoods[:noise_frames].mean())
    return likelihoods < l_noise / 3, l_noise
