"""Removing a recording's channel as the offset under which a mixture finds its frames likeliest.

A microphone or a gain adds a constant to cepstra. Their mean estimates it badly in a few seconds,
because the mean also depends on which sounds were spoken; a mixture explains those away.
"""

import numpy as np

from svkit.arrays import Array, add
from svkit.gmm.model import DiagGmm
from svkit.long_arrays import collect, pieces

_STEPS = 2
_STRIDE = 3  # Neighbouring frames overlap, and add little.


def remove_offset(frames: Array, dims: int, gmm: DiagGmm | None) -> Array:
    """Return float32 `frames` (frames, dim) less a constant in each of the first `dims` columns.

    The constant starts as their mean, which is the result without a `gmm`. An EM step then adds
    sum_c (F_c - N_c mean_c) / var_c over sum_c N_c / var_c, for counts N and sums F.
    """
    offset = np.zeros(frames.shape[1], np.float32)
    sums = (piece[:, :dims].sum(axis=0, dtype=np.float64) for piece in pieces(frames))
    offset[:dims] = sum(sums) / len(frames)
    if gmm is not None and dims:
        for _ in range(_STEPS):
            found = add(gmm.statistics(piece - offset) for piece in pieces(frames[::_STRIDE]))
            residuals = found["sums"] - found["counts"][:, None] * gmm.means
            step = (residuals / gmm.variances).sum(axis=0) / (found["counts"] @ (1 / gmm.variances))
            offset[:dims] += step[:dims]
    return collect(np.subtract(piece, offset, dtype=np.float32) for piece in pieces(frames))
