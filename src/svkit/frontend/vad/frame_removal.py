"""Frame removal by three Gaussians on log energy (García Perera et al. 2011, 2.1.4)."""

import math

import numpy as np

from svkit.arrays import Array
from svkit.frontend.vad.energy import count_near

_ITERATIONS = 20
_MAX_POINTS = 2048
_VARIANCE_FLOOR = 1e-3


def fit_three_gaussians(ordered: Array) -> list[tuple[float, float]]:
    """Return (mean, weight) of three Gaussians fitted to sorted values, lowest mean first.

    EM starts from the lowest, middle and highest third. Evenly spaced quantiles stand in for a
    long recording.
    """
    step = -(-len(ordered) // _MAX_POINTS)
    values = ordered[step // 2 :: step].astype(np.float64)
    centre = float(values.mean())
    values -= centre
    count = len(values)
    powers = np.array([np.ones(count), values, values**2])
    shares = (np.arange(count) * 3 // count == np.arange(3)[:, None]).astype(np.float64)
    for _ in range(_ITERATIONS):
        gaussians, terms = [], []
        # Nine numbers are quicker to update as floats than as arrays.
        for mass, first, second in (shares @ powers.T).tolist():
            mass += 1e-10
            mean = first / mass
            variance = second / mass - mean**2 + _VARIANCE_FLOOR
            constant = math.log(mass) - (math.log(variance) + mean**2 / variance) / 2
            terms.append((constant, mean / variance, -0.5 / variance))
            gaussians.append((centre + mean, mass / count))
        shares = np.exp(np.maximum(np.array(terms) @ powers, -600))
        shares /= shares[0] + shares[1] + shares[2]
    return sorted(gaussians)


def remove_frames(energy: Array, audible: Array, alpha: float) -> Array:
    """Return the loudest `w_high + g * alpha * w_mid` of the audible frames (eq. 3).

    g is 1 if the middle Gaussian lies nearer the high one than the low one, and otherwise 0.
    """
    # Frames that straddle an edge of digital silence would claim the low Gaussian for themselves.
    clear = count_near(~audible, 2) == 0
    ordered = np.sort(energy[clear if clear.sum() > audible.sum() / 2 else audible])
    (low, _), (middle, middle_weight), (high, share) = fit_three_gaussians(ordered)
    if high - middle < middle - low:
        share += alpha * middle_weight
    return energy >= ordered[-max(1, round(share * len(ordered)))]
