"""What the subspace families share: statistics against a UBM, and training loadings on them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svkit.arrays import Array, Arrays, under
from svkit.config.schema import option
from svkit.errors import SvkitError
from svkit.gmm.model import DiagGmm, moments_about, worth_compiling
from svkit.jobs.cores import available_memory
from svkit.subspace.principal import next_basis, principal_loadings, scatter_product
from svkit.subspace.subspace import Subspace, maximise
from svkit.training.streams import in_batches
from svkit.training.ubm import UbmOptions
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

BATCH = 128
"""Recordings worked on at once: enough for matrix products to reach their full speed."""

_START_PASSES = 3
_MAX_TABLE = 400_000_000


@dataclass(frozen=True)
class LoadingOptions:
    """How a subspace is trained."""

    iterations: int = option(
        2, "EM iterations, after a start from principal directions.", low=0, high=100
    )
    prior_frames: float = option(
        300.0,
        "Frames at the UBM's mean that EM adds to each Gaussian, against overfitting.",
        low=0,
        high=1e9,
    )


class HasUbm:
    """Part of a family whose arrays hold one UBM, as `ubm/*`."""

    arrays: Arrays

    @cached_property
    def _ubm(self) -> DiagGmm:
        return ubm_of(self.arrays)


def check_size(ubm: UbmOptions, rank: int, key: str) -> None:
    """Refuse a subspace whose table of products would not fit in an ordinary machine."""
    num_gauss = ubm.num_gauss or ubm.max_gauss
    if num_gauss * rank * (rank + 1) // 2 > _MAX_TABLE:
        raise SvkitError(
            f"{num_gauss} Gaussians at rank {rank} are beyond the limit, which is about 2048 "
            f"Gaussians at rank 600; lower ubm.num_gauss or {key}"
        )


def require_memory(shape: tuple[int, ...], keys: str) -> None:
    """Refuse to train loadings of `shape` (gauss, dim, rank) if this process cannot hold that."""
    num_gauss, dim, rank = shape
    # A table of products and the second moments, or those moments and their float64 sum; the
    # loadings and their statistics likewise; and one batch of statistics and of precisions.
    packed = rank * (rank + 1) // 2
    needed = num_gauss * (12 * packed + 20 * dim * rank) + 8 * BATCH * (num_gauss * dim + packed)
    if needed > (available := available_memory()):
        raise SvkitError(
            f"training rank {rank} on {num_gauss:,} Gaussians of {dim} dimensions takes about "
            f"{needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is available; "
            f"lower {keys}"
        )


def ubm_of(arrays: Arrays) -> DiagGmm:
    """Return the UBM among a family's arrays."""
    return DiagGmm.from_arrays(under("ubm", arrays))


def whitened_statistics(
    ubm: DiagGmm, recordings: Iterable[Array], compiled: bool
) -> Iterator[Arrays]:
    """Yield each recording's float32 `counts` and `sums`, as `svkit.subspace.subspace` has them."""
    means, scales = ubm.means - ubm.centre, (ubm.variances**-0.5).astype(np.float32)
    for frames in recordings:
        moments = ubm.zero_moments(second_order=False)
        ubm.add_moments(frames, moments, compiled)
        centred = moments_about(moments, means)
        sums = np.multiply(centred["sums"], scales, dtype=np.float32)
        yield {"counts": centred["counts"].astype(np.float32), "sums": sums}


def is_long_job(ubm: DiagGmm, lengths: Sequence[int]) -> bool:
    """Return whether recordings with these numbers of frames repay the numba kernels."""
    return worth_compiling(sum(lengths) * len(ubm.weights), len(lengths))


def stacked(statistics: Sequence[Arrays]) -> tuple[Array, Array]:
    """Return recordings' statistics as (counts, sums)."""
    return np.stack([s["counts"] for s in statistics]), np.stack([s["sums"] for s in statistics])


def batches(statistics: Iterable[Arrays]) -> Iterator[tuple[Array, Array]]:
    """Yield recordings' statistics as (counts, sums), a batch at a time."""
    return map(stacked, in_batches(statistics, BATCH))


def supported_rank(rank: int, key: str, examples: int, what: str, shape: tuple[int, ...]) -> int:
    """Return `rank`, or less if the data or the UBM's `shape` (gauss, dim) spans no more."""
    size = shape[0] * shape[1]
    supported = min(rank, examples, size)
    if supported < rank:
        cause = f"the data has only {examples} {what}"
        if size < examples:
            cause = f"the UBM has only {size} means"
        text = f"{key} is lowered from {rank} to {supported}, because {cause}"
        log.warning(create_warning("rank_reduced", text, rank=supported, requested=rank))
    return supported


def visit(params: dict[str, Any], data: Iterable[tuple[Array, Array]]) -> Arrays:
    """Return one job's share of a pass of `train_loadings` over batches of (counts, sums)."""
    if "basis" in params:
        return scatter_product(params["basis"], data)
    return Subspace(params["loadings"]).expectations(data)


def train_loadings(
    total: Callable[[dict[str, Any]], Arrays],
    shape: tuple[int, ...],
    rng: np.random.Generator,
    options: LoadingOptions,
    name: str,
) -> Array:
    """Return loadings of `shape` (gauss, dim, rank): principal directions, improved by EM.

    `total(params)` is the sum of `visit(params, ...)` over all the data.
    """
    require_memory(shape, "ubm.num_gauss or the rank")
    totals = total({"basis": rng.standard_normal(shape, np.float32)})
    for _ in range(_START_PASSES - 1):
        totals = total({"basis": next_basis(totals)[0]})
    loadings = principal_loadings(totals)
    for iteration in range(1, options.iterations + 1):
        del totals  # Two sets of these at once would be the peak of memory.
        totals = total({"loadings": loadings})
        gain = totals["gain"] / totals["frames"]
        log.debug(f"{name}, iteration {iteration}: log-likelihood gain {gain:.4f} per frame")
        loadings = maximise(totals, options.prior_frames)
    return loadings
