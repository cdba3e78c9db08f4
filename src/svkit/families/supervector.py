"""Cosines of whitened supervectors, with their main directions scored as i-vectors.

A recording's shift of the UBM's means is split as in joint factor analysis: factors in a subspace,
and a residual for each Gaussian. The residual needs no training, so a little background speech is
enough. The factors gain from more speakers and from their labels. See docs/default-system.md.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from svkit.arrays import Array, Arrays, add, in_turn, item_rng, item_seed, prefixed, stack, under
from svkit.config.schema import option, section
from svkit.errors import SvkitError
from svkit.gmm.model import NEGLIGIBLE, DiagGmm, exponentiate
from svkit.gmm.offset import remove_offset
from svkit.subspace.products import listed_products
from svkit.subspace.projection import unit_length, wccn
from svkit.subspace.scatter import Scatter, add_vectors
from svkit.training import subspaces
from svkit.training.dataset import DataSet, MemorySet
from svkit.training.family import Family, Scorer, require_shape
from svkit.training.ubm import UbmOptions, capped_size, count_frames, train_ubm

_CHANNEL_MODEL = UbmOptions(max_gauss=16, iterations=0)
_LOADINGS = subspaces.LoadingOptions(iterations=1, prior_frames=4000)
_FEWEST_GAUSS = 8
_LEAST_EXCERPT = 200  # Frames.
_SHRINKAGE = 0.1  # Share of the diagonal covariance in each full one.
_MAX_COVARIANCE_VALUES = 2**26
# A subspace with more factors than this describes the training speakers, not strangers.
_SPEAKERS_PER_FACTOR = 3
# The subspace is learnt from a few recordings of each speaker, so that no talkative one shapes it.
# The limits bound its time and memory, and leave room for the repeats that WCCN needs.
_PER_SPEAKER, _FEWEST_RECORDINGS, _MOST_RECORDINGS, _MOST_SPEAKERS = 6, 400, 4000, 2400
_CENTRE_RECORDINGS = 512
_WCCN_PRIOR = 3.0


@dataclass(frozen=True)
class SupervectorOptions:
    """How a recording becomes one vector."""

    offset_dims: int | None = option(
        None,
        "Leading features that lose a maximum-likelihood offset in each recording: null for all "
        "(the channel), 1 for c0 or energy alone (the gain), 0 for none.",
        low=0,
        high=10_000,
    )
    ubm_columns: tuple[int, ...] = option(
        (),
        "The features by which the UBM sorts frames, counted from 0, or from -1 for the last; [] "
        "for all. The supervector always holds all.",
        low=-10_000,
        high=10_000,
    )
    frames_per_gauss: int = option(
        1000,
        "The least training frames for each Gaussian. With too few, the UBM fits its own speakers "
        "so much better than strangers that calibration on them accepts too much.",
        low=10,
        high=10**6,
    )
    relevance: float = option(2.0, "MAP's relevance factor.", low=0.01, high=1e6)
    weight_power: float = option(
        0.35, "Each Gaussian's part is scaled by its weight to this power.", low=0, high=1
    )
    rank: int = option(
        0,
        f"The most factors that are scored apart, at one for {_SPEAKERS_PER_FACTOR} training "
        "speakers; 0 for none.",
        low=0,
        high=400,
    )
    factor_share: float = option(
        0.3, "The factors' share of the score at the full rank; fewer get less.", low=0, high=1
    )
    train_frames: int = option(
        400_000,
        "The mixtures are trained on this many frames, held in memory, from each speaker in turn.",
        low=1000,
        high=10**10,
    )
    half_precision: bool = option(False, "Keep models and the largest arrays in 16 bits.")


@dataclass(frozen=True)
class SupervectorFamilyOptions:
    """Settings of the `supervector` family."""

    ubm: UbmOptions = section(UbmOptions, "train")
    supervector: SupervectorOptions = section(SupervectorOptions, "train")


class Supervector(subspaces.HasUbm, Family[SupervectorFamilyOptions]):
    """`train` gives these arrays:

    - `channel/*` and `ubm/*`: the mixtures that find a recording's offset and sort its frames;
    - `means`, `scales` and `whiteners`: each Gaussian's mean and covariance over all features.

    `fit` adds the rest. The subspace needs no labels, but it fits its own speakers better than
    strangers, so calibration must be able to learn it again without some of them.

    - `centre`: the mean residual;
    - `loadings` (gauss, dim, rank) and `factor_centre`, if there are factors;
    - `wccn`, which shrinks the directions in which one speaker's factors vary.
    """

    options_class = SupervectorFamilyOptions
    scores_models = True
    uses_labels = True

    @classmethod
    def train(cls, options: SupervectorFamilyOptions, data: DataSet, seed: int) -> Arrays:
        own, order = options.supervector, in_turn(_by_speaker(data, seed))
        frames = min(own.train_frames, count_frames(data))
        ample = max(_FEWEST_GAUSS, frames // own.frames_per_gauss)
        ubm_options = replace(options.ubm, max_gauss=capped_size(options.ubm, ample))
        sample = _excerpts(data, order, frames)

        def as_data(items: Iterable[Array]) -> DataSet:
            pairs = [(data.recordings[index], x) for index, x in zip(order, items, strict=False)]
            recordings = [replace(each, num_frames=len(x)) for each, x in pairs]
            return MemorySet(recordings, [{"frames": x} for _, x in pairs])

        channel = train_ubm(
            _CHANNEL_MODEL, as_data(_without_offsets(sample, own, None)), seed, "Channel model"
        )
        sample = list(_without_offsets(sample, own, channel))
        dim = sample[0].shape[1]
        columns = _ubm_columns(own, dim)
        ubm = train_ubm(ubm_options, as_data(x[:, columns] for x in sample), seed)
        if len(ubm.weights) * dim * dim > _MAX_COVARIANCE_VALUES:
            raise SvkitError(
                f"full covariances of {len(ubm.weights)} Gaussians in {dim} dimensions would not "
                "fit in memory; lower ubm.num_gauss"
            )
        mixtures = prefixed("channel", channel.to_arrays()) | prefixed("ubm", ubm.to_arrays())
        arrays = mixtures | _full_gaussians(ubm, np.concatenate(sample), columns)
        return arrays | {"whiteners": arrays["whiteners"].astype(_storage(own))}

    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        own, ubm = self.options.supervector, self._ubm
        if len(ubm.weights) != len(self.arrays["whiteners"]):
            raise SvkitError(
                f"the UBM has {len(ubm.weights)} Gaussians, but the rest of the background was "
                f"trained with {len(self.arrays['whiteners'])}; retrain with it as ubm.start"
            )
        # In models of version 1 the UBM spans all features, and stands for these two arrays.
        means = self.arrays.get("means", ubm.means)
        scales = self.arrays.get("scales", ubm.variances**-0.5)
        channel = DiagGmm.from_arrays(under("channel", self.arrays))
        columns = _ubm_columns(own, means.shape[1])
        statistics: list[Arrays] = []
        for frames in _without_offsets(recordings, own, channel):
            counts, sums = np.zeros(len(means)), np.zeros(means.shape)
            for block, posteriors in _posteriors(ubm, frames, columns):
                counts += posteriors.sum(axis=0)
                sums += posteriors.T @ block
            sums = ((sums - counts[:, None] * means) * scales).astype(np.float32)
            statistics.append({"counts": counts.astype(np.float32), "sums": sums})
        return statistics

    def fit(self, statistics: DataSet, seed: int) -> Arrays:
        own, shape = self.options.supervector, self.arrays["whiteners"].shape[:2]
        speakers = _by_speaker(statistics, seed)[:_MOST_SPEAKERS]
        count = sum(min(len(indices), _PER_SPEAKER) for indices in speakers)
        used = in_turn(speakers)[: np.clip(count, _FEWEST_RECORDINGS, _MOST_RECORDINGS)]
        batches = list(self._whitened(map(statistics.read, used)))

        arrays = {}
        rank = min(own.rank, len(speakers) // _SPEAKERS_PER_FACTOR, shape[0] * shape[1] // 4)
        if rank > 1:
            arrays["loadings"] = subspaces.train_loadings(
                partial(subspaces.visit, data=batches),
                (*shape, rank),
                item_rng(seed, "supervector"),
                _LOADINGS,
                name="Supervector subspace",
            ).astype(_storage(own))
        family = self.with_arrays(arrays)
        factors = [family._factors(*batch) for batch in batches]
        first = zip(batches[: _CENTRE_RECORDINGS // subspaces.BATCH], factors, strict=False)
        residuals = [family._residuals(*batch, each) for batch, each in first]
        arrays["centre"] = np.concatenate(residuals).mean(axis=0)
        if rank > 1:
            numbers = {index: n for n, indices in enumerate(speakers) for index in indices}
            labels, vectors = np.array([numbers[i] for i in used]), np.concatenate(factors)
            arrays["factor_centre"] = vectors.mean(axis=0)
            vectors = unit_length(vectors - arrays["factor_centre"]).astype(np.float64)
            scatter = Scatter.from_totals(add_vectors([(labels, vectors)], len(speakers)))
            arrays["wccn"] = wccn(scatter, _WCCN_PRIOR).T.astype(np.float32)
        return arrays

    def enrol(self, speakers: Sequence[Sequence[Arrays]], genders: Sequence[str | None]) -> Arrays:
        vectors = list(self._vectors(map(add, speakers)))
        return {"vectors": np.concatenate(vectors, dtype=_storage(self.options.supervector))}

    def scorer(self, models: Arrays) -> Scorer:
        enrolled = models["vectors"].astype(np.float32, copy=False)

        def score(tests: Sequence[Arrays], wanted: Sequence[Array]) -> list[Array]:
            if tests and "vectors" in tests[0]:
                return listed_products(enrolled, stack(tests)["vectors"].astype(np.float32), wanted)
            scores: list[Array] = []
            for vectors in self._vectors(tests):
                lists = wanted[len(scores) : len(scores) + len(vectors)]
                scores += listed_products(enrolled, vectors, lists)
            return scores

        return score

    def from_tables(self, tables: Arrays) -> Arrays:
        size = self.arrays["centre"].size + self._loadings.shape[2]
        vector = require_shape(tables["models"], (size,))
        return {"vectors": vector.astype(_storage(self.options.supervector))}

    @cached_property
    def _whiteners(self) -> Array:
        return self.arrays["whiteners"].astype(np.float32)

    @cached_property
    def _loadings(self) -> Array:
        none = np.zeros((*self.arrays["whiteners"].shape[:2], 0))
        return self.arrays.get("loadings", none).astype(np.float32)

    @cached_property
    def _products(self) -> Array:
        return (self._loadings.mT @ self._loadings).reshape(len(self._loadings), -1)

    def _factors(self, counts: Array, sums: Array) -> Array:
        """Return what `Subspace.factors` does, without the SciPy that would slow `verify` down."""
        rank = self._loadings.shape[2]
        precisions = (counts @ self._products).reshape(len(counts), rank, rank)
        precisions += np.eye(rank, dtype=np.float32)
        projected = sums.reshape(len(sums), -1) @ self._loadings.reshape(sums[0].size, rank)
        return np.linalg.solve(precisions, projected[..., None])[..., 0]

    def _whitened(self, statistics: Iterable[Arrays]) -> Iterator[tuple[Array, Array]]:
        """Yield float32 batches of counts, and of sums whose covariance is the identity."""
        for counts, sums in subspaces.batches(statistics):
            white, sums = np.empty(sums.shape, np.float32), sums.astype(np.float32, copy=False)
            np.matmul(sums.swapaxes(0, 1), self._whiteners, out=white.swapaxes(0, 1))
            yield counts.astype(np.float32, copy=False), white

    def _residuals(self, counts: Array, sums: Array, factors: Array) -> Array:
        """Return unit supervectors of the MAP shifts that the factors leave unexplained."""
        own = self.options.supervector
        explained = factors @ self._loadings.reshape(sums[0].size, factors.shape[1]).T
        rest = sums - counts[..., None] * explained.reshape(sums.shape)
        scales = self.arrays["ubm/weights"] ** own.weight_power / (counts + own.relevance)
        rest *= scales.astype(np.float32)[..., None]
        return unit_length(rest.reshape(len(rest), -1))

    def _vectors(self, statistics: Iterable[Arrays]) -> Iterator[Array]:
        """Yield batches of unit vectors: the factors, if there are any, and then the residual."""
        own, arrays = self.options.supervector, self.arrays
        for counts, sums in self._whitened(statistics):
            factors = self._factors(counts, sums)
            vectors = unit_length(self._residuals(counts, sums, factors) - arrays["centre"])
            if rank := factors.shape[1]:
                share = own.factor_share * (rank / own.rank) ** 0.5
                factors = unit_length((factors - arrays["factor_centre"]) @ arrays["wccn"])
                vectors = np.hstack([share**0.5 * factors, (1 - share) ** 0.5 * vectors])
            yield vectors


def _storage(options: SupervectorOptions) -> type[np.floating[Any]]:
    return np.float16 if options.half_precision else np.float32


def _by_speaker(data: DataSet, seed: int) -> list[list[int]]:
    """Return each speaker's recordings in a seeded order, one of each session first."""
    recordings = data.recordings
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in sorted(range(len(recordings)), key=lambda i: item_seed(seed, recordings[i].key)):
        found[recordings[index].speaker][recordings[index].session].append(index)
    return [in_turn(sessions.values()) for sessions in found.values()]


def _excerpts(data: DataSet, order: Sequence[int], budget: int) -> list[Array]:
    """Return the middle parts of the first recordings in `order`, about `budget` frames in all."""
    lengths = np.array([data.recordings[index].num_frames for index in order], int)
    limit = _LEAST_EXCERPT
    while np.minimum(lengths, limit).sum() < budget:
        limit += limit // 8
    count = int(np.searchsorted(np.cumsum(np.minimum(lengths, limit)), budget)) + 1
    recordings = (data.read(index)["frames"] for index in order[:count])
    return [x[max(0, (len(x) - limit) // 2) :][:limit].copy() for x in recordings]


def _ubm_columns(options: SupervectorOptions, dim: int) -> Array | slice:
    """Return those of `ubm_columns` that features of this width have; all if there are none."""
    columns = {column % dim for column in options.ubm_columns if -dim <= column < dim}
    return np.array(sorted(columns)) if columns else slice(None)


def _without_offsets(
    recordings: Iterable[Array], options: SupervectorOptions, channel: DiagGmm | None
) -> Iterator[Array]:
    """Yield recordings less their offsets, or less their means if there is no channel model."""
    for frames in recordings:
        dims = frames.shape[1] if options.offset_dims is None else options.offset_dims
        yield remove_offset(frames, dims, channel)


def _posteriors(ubm: DiagGmm, frames: Array, columns: Array | slice) -> Iterator[tuple[Array, ...]]:
    """Yield blocks of frames, each with its posteriors (frames, gauss), valid until the next."""
    start = 0
    for _, joint in ubm.blocks(frames[:, columns], "F"):
        exponentiate(joint, axis=1)
        joint *= joint > np.float32(np.exp(-NEGLIGIBLE))
        joint /= joint.sum(axis=1, keepdims=True)
        yield frames[start : start + len(joint)], joint
        start += len(joint)


def _full_gaussians(ubm: DiagGmm, frames: Array, columns: Array | slice) -> Arrays:
    """Return each Gaussian's `means`, inverse deviations and `whiteners` over all features.

    A whitener W acts on scaled features, and W W' is the inverse of their shrunk covariance.
    """
    num_gauss, dim = len(ubm.weights), frames.shape[1]
    # Every Gaussian starts with one frame at the overall mean, in case it gets no other.
    counts, sums = np.ones(num_gauss), np.tile(frames.mean(axis=0, dtype=float), (num_gauss, 1))
    nearest = []
    for block, posteriors in _posteriors(ubm, frames, columns):
        counts += posteriors.sum(axis=0)
        sums += posteriors.T @ block
        nearest.append(posteriors.argmax(axis=1))
    means, best = (sums / counts[:, None]).astype(np.float32), np.concatenate(nearest)
    overall = frames.var(axis=0, dtype=float)
    overall[overall < 1e-10] = 1  # A constant feature.
    scales, whiteners = np.empty_like(means), np.empty((num_gauss, dim, dim), np.float32)
    for gauss, mean in enumerate(means):
        own = frames[best == gauss] - mean
        scatter, count = (own.T @ own).astype(float), len(own)
        scale = ((scatter.diagonal() + overall) / (count + 1) + 1e-3 * overall) ** -0.5
        # Adding `dim` frames keeps a Gaussian that owns few or none near its diagonal.
        prior = _SHRINKAGE / (1 - _SHRINKAGE) * count + dim
        covariance = (scatter * np.outer(scale, scale) + prior * np.eye(dim)) / (count + prior)
        scales[gauss], whiteners[gauss] = scale, np.linalg.cholesky(np.linalg.inv(covariance))
    return {"means": means, "scales": scales, "whiteners": whiteners}
