"""The front end's numba loops: ZCPA's, and a faster way to rank values for feature warping."""

import numpy as np
from numba import njit

from svkit.arrays import Array

_TILE = 1024
_RESETS = np.array([np.inf, 0], np.float32)


@njit(cache=True)
def rank_balance(values: Array, dim: int, reach: int) -> Array:
    """Return, for each value, the number of smaller neighbours in time minus that of larger.

    `values` is (frames, dim) flattened, with `reach` frames of NaN at each end.
    """
    balance = np.zeros(len(values) - 2 * reach * dim, np.int32)
    for start in range(0, len(balance), _TILE):
        total, own = balance[start : start + _TILE], values[start + reach * dim :]
        for lag in range(0, 2 * reach + 1, 3):
            # Three neighbours share a pass; those beyond the window become the value itself.
            a = values[start + lag * dim :]
            b = a[dim:] if lag + 1 <= 2 * reach else own
            c = a[2 * dim :] if lag + 2 <= 2 * reach else own
            for i in range(len(total)):
                x = own[i]
                below = (a[i] < x) + (b[i] < x) + (c[i] < x)
                total[i] += below - (a[i] > x) - (b[i] > x) - (c[i] > x)
    return balance


@njit(cache=True, error_model="numpy")
def find_crossings(band: Array, times: Array, peaks: Array) -> int:
    """Write the upward zero crossings' times and the peak before each; return their number.

    Times are in samples, and interpolated. Both outputs need room for every sample.
    """
    count, peak = np.uintp(0), np.float32(0)
    # Crossings are unpredictable, so this loop overwrites its last entry instead of branching.
    for n in range(len(band) - 1):
        peak = max(peak, band[n])
        times[count], peaks[count] = n, peak
        crossed = (band[n] < 0) & (band[n + 1] >= 0)
        count += np.uintp(crossed)
        peak = min(peak, _RESETS[np.uintp(crossed)])
    for i in range(count):
        below, above = band[np.uintp(times[i])], band[np.uintp(times[i] + 1)]
        times[i] += below / (below - above)
    return int(count)


@njit(cache=True, error_model="numpy")
def cast_votes(
    times: Array, places: Array, votes: Array, centre: float, window: float, shift: int, out: Array
) -> None:
    """Add the vote of each interval between `times` to the frames whose window holds it whole.

    `places` gives the bins. Frame t's window is centred on `centre + t * shift`. `out`
    (frames + 1, bins) receives differences along time: a vote enters once and leaves once.
    """
    last, bins, rate = len(out) - 1, out.shape[1], 1 / shift
    for i in range(len(votes)):
        if 0 <= places[i] < bins and times[i + 1] - times[i] <= window:
            enter = int(np.ceil((times[i + 1] - centre - window / 2) * rate))
            leave = int(np.floor((times[i] - centre + window / 2) * rate)) + 1
            out[np.uintp(min(max(enter, 0), last)), np.uintp(places[i])] += votes[i]
            out[np.uintp(min(max(leave, 0), last)), np.uintp(places[i])] -= votes[i]
