"""An i-vector extractor's arrays: the statistics that they call for, and Kaldi's `final.ie`.

The arrays are a UBM, `ubm/*`, and the `loadings` of `svkit.subspace.subspace`, in standard
deviations from its means. Kaldi's training gives an extractor covariances and means of its own: the
first are kept as `whiteners`, and the second are `offset` times the first column of the loadings.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from svkit.arrays import Array, Arrays, prefixed, under
from svkit.errors import SvkitError
from svkit.gmm.adaptation import drift
from svkit.gmm.full import FullGmm
from svkit.gmm.model import DiagGmm
from svkit.io.kaldi_models import read_model, write_model
from svkit.training.subspaces import is_long_job, ubm_of, whitened_statistics
from svkit.training.ubm import read_any_ubm

OWN_ARRAYS = frozenset({"loadings", "whiteners", "offset"})
"""The arrays that `final.ie` holds."""

_FIXED_OFFSET = 2.0**27
"""Kaldi's form has no means but a first factor, whose prior mean is the offset. Ours gets an extra
first factor with this offset, so large that no recording moves it. It also marks the file as ours.
"""


class UbmStatistics:
    """Turns frames into the float32 `counts` and `sums` that the loadings in `arrays` explain."""

    def __init__(self, arrays: Arrays, *selection: Any) -> None:
        """`selection` is a full-covariance UBM's `num_select` and `min_posterior`."""
        self._diagonal, self._full = ubm_of(arrays), None
        if "ubm/covariances" in arrays:
            self._full = FullGmm.from_arrays(under("ubm", arrays), *selection)
            if "offset" in arrays:
                self._whiteners = arrays["whiteners"].astype(np.float64)
                self._means = arrays["offset"] * arrays["loadings"][:, :, 0].astype(np.float64)
            else:
                self._whiteners = self._full.whiteners.astype(np.float64)
                self._means = self._whitened(self._full.means)

    def of(self, recordings: Iterable[Array], compiled: bool) -> Iterator[Arrays]:
        """Yield each recording's statistics. See `worth_compiling` for `compiled`."""
        if not self._full:
            yield from whitened_statistics(self._diagonal, recordings, compiled)
            return
        for counts, sums in self._full.statistics(recordings):
            centred = self._whitened(sums) - counts[:, None] * self._means
            yield {"counts": counts.astype(np.float32), "sums": centred.astype(np.float32)}

    def of_batch(self, recordings: Sequence[Array]) -> Iterator[Arrays]:
        """Do the same, with the compiled kernels if this batch alone repays them."""
        return self.of(recordings, is_long_job(self._diagonal, list(map(len, recordings))))

    def _whitened(self, rows: Array) -> Array:
        return (rows[:, None] @ self._whiteners)[:, 0]


def write_extractor(name: str | Path, arrays: Arrays, allow_commands: bool = False) -> None:
    """Write the extractor among `arrays` as a Kaldi `.ie`."""
    ubm, loadings = under("ubm", arrays), arrays["loadings"]
    if "covariances" in ubm:
        whiteners = arrays.get("whiteners", FullGmm.from_arrays(ubm).whiteners).astype(np.float64)
        precisions = whiteners @ whiteners.mT
        projections = np.linalg.inv(whiteners.mT).astype(np.float32) @ loadings
    else:
        precisions = np.eye(loadings.shape[1], dtype="f") / ubm["variances"][:, None].astype("f")
        projections = loadings * np.sqrt(ubm["variances"]).astype(np.float32)[:, :, None]
    offset = arrays.get("offset", np.array(_FIXED_OFFSET))
    if "offset" not in arrays:
        first = ubm["means"][:, :, None] / offset
        projections = np.concatenate([first, projections], axis=2, dtype=np.float32)
    parts = ubm["weights"], projections, precisions, offset
    write_model(name, "ie", *parts, allow_commands=allow_commands)


def read_extractor(
    name: str | Path, ubm_name: str | Path | None = None, allow_commands: bool = False
) -> Arrays:
    """Return the arrays of an `.ie` file, or of a directory with `final.ie`.

    A file that svkit trained describes its UBM too. Kaldi's needs `ubm_name`, which is by default
    the `final.ubm`, or else the `final.dubm`, beside it.
    """
    if is_directory := Path(name).is_dir():
        name = Path(name, "final.ie")
    _, (weights, projections, precisions, offset) = read_model(
        name, "ie", allow_commands=allow_commands
    )
    is_ours = offset == _FIXED_OFFSET
    if not ubm_name and (is_directory or not is_ours):
        ubm_name = next((path for path in ubm_files(name) if path.is_file()), None)
    means, diagonals = offset * projections[:, :, 0].astype(float), precisions.diagonal(0, 1, 2)
    if ubm_name:
        ubm = read_any_ubm(ubm_name, allow_commands)
        # Kaldi's training moves the means, and ours does not.
        limit = 1e-4 if is_ours else 0.7
        if means.shape != ubm["means"].shape or drift(DiagGmm.from_arrays(ubm), means) > limit:
            raise SvkitError(f"{name} was not trained with {ubm_name}; give the UBM that it was")
    elif not is_ours:
        raise SvkitError(f"{name} needs the UBM that it was trained with; put final.ubm beside it")
    elif np.count_nonzero(precisions) == diagonals.size:
        ubm = DiagGmm(weights, means, 1 / diagonals.astype(float)).to_arrays()
    else:
        ubm = FullGmm(weights, means, np.linalg.inv(precisions.astype(float))).to_arrays()

    if not is_ours:
        if "covariances" not in ubm:  # So that posteriors are selected and pruned as Kaldi does.
            ubm = FullGmm.from_diagonal(DiagGmm.from_arrays(ubm)).to_arrays()
        whiteners = np.linalg.cholesky(precisions).astype(np.float32)
        own = {"loadings": whiteners.mT @ projections, "whiteners": whiteners, "offset": offset}
    elif "covariances" in ubm:
        own = {"loadings": FullGmm.from_arrays(ubm).whiteners.mT @ projections[:, :, 1:]}
    else:
        own = {"loadings": projections[:, :, 1:] / np.sqrt(ubm["variances"], dtype="f")[:, :, None]}
    return prefixed("ubm", ubm) | own


def ubm_files(extractor: str | Path) -> list[Path]:
    """Return where the UBM of an `.ie` file is looked for, in order."""
    return [Path(extractor).parent / name for name in ("final.ubm", "final.dubm")]
