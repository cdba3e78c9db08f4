"""Training a universal background model on a data set, in memory that does not grow with it."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from svkit.arrays import Array, Arrays, item_rng, item_seed
from svkit.config.schema import option
from svkit.errors import SvkitError, some_of
from svkit.gmm.estimation import reestimate, spread, supported_size
from svkit.gmm.full import FullGmm
from svkit.gmm.growth import SAMPLE_PER_GAUSS, densities_evaluated, grow
from svkit.gmm.model import DiagGmm, worth_compiling
from svkit.io.kaldi_models import Kind, read_model, write_model
from svkit.long_arrays import collect, spans
from svkit.training.dataset import DataSet, Items
from svkit.warning_codes import create_warning

logger = logging.getLogger(__name__)

_AMPLE_FRAMES_PER_GAUSS = 400
_MAX_SUPERVECTOR = 2**20
_MAX_SAMPLE_VALUES = 2**25
_SAMPLE_RECORDINGS = 2000


@dataclass(frozen=True)
class UbmOptions:
    """The universal background model: k-means and splitting on a sample, then EM on all data."""

    num_gauss: int | None = option(
        None,
        "Gaussians. null takes the largest power of two, up to max_gauss, that leaves each "
        f"{_AMPLE_FRAMES_PER_GAUSS} frames.",
        low=1,
        high=8192,
    )
    max_gauss: int = option(512, "The most Gaussians, when num_gauss is null.", low=1, high=8192)
    iterations: int = option(
        2, "The most EM iterations over the data. The start is near convergence.", low=0, high=1000
    )
    tolerance: float = option(
        0.005, "EM stops when the log-likelihood per frame gains less; needs share 1.", low=0
    )
    share: float = option(
        1.0, "The share of the frames that each iteration draws afresh.", low=0.001, high=1
    )
    variance_floor: float = option(
        0.001, "The least variance, as a share of the data's.", low=1e-5, high=1
    )
    start: str | None = option(
        None,
        "A Kaldi .dubm to start from, whatever its size; with 0 iterations it is used as it is.",
        path=True,
    )

    @property
    def is_given(self) -> bool:
        """Whether the UBM is a file's, so that no data is needed."""
        return self.start is not None and not self.iterations


@dataclass(frozen=True)
class FullUbmOptions(UbmOptions):
    """The universal background model, which may go on from diagonal to full covariances."""

    covariance: Literal["diagonal", "full"] = option(
        "diagonal", "With full, `start` may also be a Kaldi final.ubm."
    )
    full_iterations: int = option(
        2, "EM iterations with full covariances, after the diagonal ones.", low=0, high=1000
    )
    full_prior: float = option(
        1.0,
        "Shrinks each full covariance towards its diagonal, which counts as this many frames per "
        "dimension.",
        low=0,
        high=1e6,
    )
    num_select: int = option(
        FullGmm.num_select, "Full Gaussians that are evaluated for each frame.", low=1, high=8192
    )
    min_posterior: float = option(
        FullGmm.min_posterior, "Smaller posteriors of full Gaussians are dropped.", low=0, high=1
    )


def train_any_ubm(options: FullUbmOptions, data: DataSet, seed: int) -> Arrays:
    """Return the parameters of a diagonal or a full-covariance UBM, as `options` ask."""
    if options.covariance == "diagonal":
        return train_ubm(options, data, seed).to_arrays()
    arrays = read_any_ubm(Path(options.start)) if options.start else {}
    if "covariances" not in arrays:
        arrays = FullGmm.from_diagonal(train_ubm(options, data, seed)).to_arrays()
    selection = [options.num_select, options.min_posterior]
    gmm = FullGmm.from_arrays(arrays, *selection)
    num_gauss, dim = gmm.means.shape
    floor = options.variance_floor * gmm.weights @ gmm.diagonal.variances
    share = _usable_share(options, 10 * dim * num_gauss, count_frames(data))
    params = {"share": share, "selection": selection}
    for iteration in range(1, options.full_iterations + 1):
        draw = f"full ubm {seed} {iteration}"
        total = data.sum(_full_moments, params | {"gmm": gmm.to_arrays(), "draw": draw})
        likelihood = total["likelihood"] / total["counts"].sum()
        logger.debug("Full UBM iteration %d: log-likelihood %.4f per frame", iteration, likelihood)
        gmm = gmm.maximise(total, floor, options.full_prior * dim)
    return gmm.to_arrays()


def train_ubm(options: UbmOptions, data: DataSet, seed: int, name: str = "UBM") -> DiagGmm:
    """Return a UBM for the `frames` of every item, logging its progress under `name`."""
    gmm = None if options.start is None else read_ubm(Path(options.start))
    if gmm and options.is_given:
        return gmm
    num_frames = count_frames(data)
    num_gauss = len(gmm.weights) if gmm else choose_size(options, num_frames)
    dim = _check_size(data, num_gauss)
    sample = _sample(data, min(SAMPLE_PER_GAUSS * num_gauss, _MAX_SAMPLE_VALUES // dim), seed)
    floor = _variance_floor(sample, options.variance_floor)
    # Decided here rather than by each job, so that rounding is the same for any split.
    work = num_gauss * num_frames * options.share * options.iterations
    compiled = worth_compiling(
        work + densities_evaluated(num_gauss, len(sample)), len(data.recordings)
    )
    logger.debug("%s: %d Gaussians, %d dimensions, %d frames", name, num_gauss, dim, num_frames)
    gmm = gmm or grow(sample, num_gauss, floor, item_rng(seed, "ubm start"), compiled)
    del sample

    share = _usable_share(options, 32 * num_gauss, num_frames)
    previous = -math.inf
    for iteration in range(1, options.iterations + 1):
        draw = f"ubm {seed} {iteration}"
        params = {"gmm": gmm.to_arrays(), "share": share, "draw": draw, "compiled": compiled}
        total = data.sum(_ubm_moments, params)
        likelihood = float(total["likelihood"] / total["frames"])
        gmm, repaired = reestimate(total["moments"], gmm.centre, floor, item_rng(0, draw))
        logger.debug(
            "%s iteration %d: log-likelihood %.4f per frame over %d frames%s",
            *(name, iteration, likelihood, total["frames"]),
            f"; {repaired} empty Gaussians replaced" if repaired else "",
        )
        # Likelihoods of different draws cannot be compared, nor those either side of a repair.
        if share == 1 and not repaired and likelihood - previous < options.tolerance:
            logger.debug("%s has converged", name)
            break
        previous = -math.inf if repaired else likelihood
    return gmm


def read_ubm(name: str | Path, allow_commands: bool = False) -> DiagGmm:
    """Return the mixture in a Kaldi `.dubm`."""
    return DiagGmm.from_arrays(_read(name, allow_commands, "dubm"))


def read_any_ubm(name: str | Path, allow_commands: bool = False) -> Arrays:
    """Return the parameters in a Kaldi `.dubm` or, with `covariances`, in a `final.ubm`."""
    return _read(name, allow_commands, "dubm", "ubm")


def _read(name: str | Path, allow_commands: bool, *kinds: Kind) -> Arrays:
    kind, (weights, means, spreads) = read_model(name, *kinds, allow_commands=allow_commands)
    # Adaptation divides by the weights.
    gmm = (DiagGmm if kind == "dubm" else FullGmm)(np.maximum(weights, 1e-30), means, spreads)
    return gmm.to_arrays()


def write_any_ubm(name: str | Path, ubm: Arrays, allow_commands: bool = False) -> None:
    """Write what `read_any_ubm` returns."""
    kind: Kind = "ubm" if "covariances" in ubm else "dubm"
    arrays = ubm["weights"], ubm["means"], ubm.get("covariances", ubm["variances"])
    write_model(name, kind, *arrays, allow_commands=allow_commands)


def _usable_share(options: UbmOptions, least_frames: int, num_frames: int) -> float:
    """Return the share of the frames for EM. Too few for the mixture would undo its start."""
    return min(1.0, max(options.share, least_frames / max(num_frames, 1)))


def count_frames(data: DataSet) -> int:
    """Return the number of frames in a data set."""
    return sum(recording.num_frames for recording in data.recordings)


def capped_size(options: UbmOptions, ample: int) -> int:
    """Return the largest power of two up to `ample`, or `max_gauss` if that is less."""
    return min(options.max_gauss, 1 << (ample.bit_length() - 1))


def expected_size(options: UbmOptions, num_frames: int) -> int:
    """Return the number of Gaussians that is trained on so many frames."""
    if options.num_gauss is None:
        return capped_size(options, max(1, num_frames // _AMPLE_FRAMES_PER_GAUSS))
    return supported_size(options.num_gauss, num_frames)


def choose_size(options: UbmOptions, num_frames: int) -> int:
    """Return `expected_size`, with a warning if it is not the conf's."""
    size = expected_size(options, num_frames)
    if options.num_gauss and size < options.num_gauss:
        text = (
            f"the UBM has {size} Gaussians, not {options.num_gauss}: {num_frames:,} frames of "
            "background speech support no more; add recordings or lower ubm.num_gauss"
        )
        logger.warning(
            create_warning("ubm_reduced", text, gaussians=size, requested=options.num_gauss)
        )
    return size


def _check_size(data: DataSet, num_gauss: int) -> int:
    """Return the features' dimension, unless there are none or the model would be too large."""
    if not data.recordings:
        raise SvkitError("there is no background speech to train a UBM on; give --train-corpus")
    dim: int = data.read(0)["frames"].shape[1]
    if num_gauss * dim > _MAX_SUPERVECTOR:
        raise SvkitError(
            f"{num_gauss:,} Gaussians of {dim:,} dimensions are more than the limit of "
            f"{_MAX_SUPERVECTOR:,} mean values; lower ubm.num_gauss"
        )
    return dim


def _sample(data: DataSet, size: int, seed: int) -> Array:
    """Return about `size` frames in random order, drawn from a bounded number of recordings."""
    recordings = data.recordings
    ranked = np.argsort([np.uint64(item_seed(seed, "ubm", each.key)) for each in recordings])
    available = np.cumsum([recordings[index].num_frames for index in ranked])
    used = min(len(ranked), max(_SAMPLE_RECORDINGS, int(np.searchsorted(available, size)) + 1))
    share = min(1.0, size / available[used - 1])
    drawn = data.subset(sorted(ranked[:used].tolist()))
    drawn = drawn.map(_drawn_items, {"share": share, "draw": f"ubm {seed}"})
    parts = [drawn.read(index)["frames"] for index in range(used)]
    ends = np.cumsum([len(part) for part in parts])
    # Each frame goes straight to its place, which spares the sample a copy.
    places = np.argsort(item_rng(seed, "ubm order").permutation(ends[-1]))
    sample = np.empty((len(places), parts[0].shape[1]), np.float32)
    for part, own in zip(parts, np.split(places, ends[:-1]), strict=True):
        sample[own] = part
    return sample


def _drawn(params: dict[str, Any], items: Items) -> Iterator[Array]:
    """Yield a random `share` of each recording's frames, and at least one, seeded by `draw`."""
    for key, item in items:
        frames = item["frames"]
        if params["share"] < 1:
            rng, count = item_rng(0, params["draw"], key), math.ceil(params["share"] * len(frames))
            chosen = rng.permutation(len(frames)) < count
            frames = collect(frames[span][chosen[span]] for span in spans(frames))
        yield frames


def _drawn_items(params: dict[str, Any], items: Items) -> Iterator[Arrays]:
    return ({"frames": frames} for frames in _drawn(params, items))


def _variance_floor(sample: Array, share: float) -> Array:
    _, variance, constant = spread(sample)
    if constant.any():
        names = some_of(str(index + 1) for index in np.flatnonzero(constant))
        logger.warning(f"feature {names} is constant in the background data, and tells nothing")
    return np.where(constant, variance, share * variance)


def _ubm_moments(params: dict[str, Any], items: Items) -> Arrays:
    """Do one job's part of an E step."""
    gmm = DiagGmm.from_arrays(params["gmm"])
    moments, likelihood, num_frames = gmm.zero_moments(), 0.0, 0
    for frames in _drawn(params, items):
        likelihood += gmm.add_moments(frames, moments, params["compiled"])
        num_frames += len(frames)
    return {"moments": moments, "likelihood": np.array(likelihood), "frames": np.array(num_frames)}


def _full_moments(params: dict[str, Any], items: Items) -> Arrays:
    """Do one job's part of an E step with full covariances."""
    gmm = FullGmm.from_arrays(params["gmm"], *params["selection"])
    return gmm.moments(_drawn(params, items))
