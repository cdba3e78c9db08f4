"""The back end of the families that make one vector of each recording."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from svkit.arrays import Array, Arrays, prefixed, under
from svkit.config.schema import option
from svkit.errors import SvkitError
from svkit.subspace.plda import Plda, train_plda
from svkit.subspace.products import listed_products
from svkit.subspace.projection import lda, normalise_length, unit_length, wccn
from svkit.subspace.scatter import Scatter, add_vectors, shrinkage
from svkit.training.dataset import DataSet, Items
from svkit.training.family import Family, Scorer
from svkit.training.streams import in_batches, speaker_numbers
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

MAX_DIM = 4096
BATCH = 1024
_FEW_SPEAKERS = 10
_NOTABLE_SHRINKAGE = 0.2


@dataclass(frozen=True)
class BackendOptions:
    """From vectors to scores: centring, LDA, WCCN and length normalisation, in that order."""

    centre: bool = option(True, "Subtract the training vectors' mean.")
    lda_dim: int | None = option(
        None, "Dimensions that LDA keeps; null is no LDA.", low=1, high=MAX_DIM
    )
    wccn: bool = option(False, "Whiten the covariance within speakers.")
    length_norm: bool = option(True, "Scale every vector to one length.")
    scoring: Literal["cosine", "plda"] = option("cosine", "How two vectors are compared.")
    plda_iterations: int = option(10, "EM iterations for PLDA.", low=1, high=1000)
    within_prior: float = option(
        1.0,
        "Shrinks the covariance within speakers towards a sphere, "
        "which counts as this many recordings per dimension.",
        low=0,
        high=1e6,
    )
    between_prior: float = option(
        4.0,
        "Shrinks PLDA's covariance between speakers towards a sphere, "
        "which counts as this many speakers per dimension.",
        low=0,
        high=1e6,
    )

    @property
    def needs_speakers(self) -> bool:
        """Whether anything is learnt from speaker labels."""
        return self.lda_dim is not None or self.wccn or self.scoring == "plda"


class HasBackend(Protocol):
    """Settings with a `backend` section."""

    @property
    def backend(self) -> BackendOptions: ...


class VectorFamily[Options: HasBackend](Family[Options]):
    """A family whose statistics of a recording are one `vector`."""

    uses_labels = True
    has_vectors = True

    def fit(self, statistics: DataSet, seed: int) -> Arrays:
        options = self.options.backend
        if not (options.needs_speakers or options.centre):
            return {}
        if not options.needs_speakers and not statistics.recordings:
            log.warning("There is no training data, so the vectors are compared without centring")
            return {}
        numbers = speaker_numbers(statistics)
        speakers = len(set(numbers.values()))
        if options.needs_speakers and speakers < 2:
            raise SvkitError(
                f"LDA, WCCN and PLDA need at least 2 training speakers, and there are {speakers}; "
                "give more with --train-corpus, or set backend.scoring=cosine, "
                "backend.lda_dim=null and backend.wccn=false"
            )
        dim = len(statistics.read(0)["vector"])

        def scatter_after(projection: Arrays, length_norm: bool) -> Scatter:
            params = {"numbers": numbers, "speakers": speakers}
            job = params | {"projection": projection, "length_norm": length_norm}
            return Scatter.from_totals(statistics.sum(_vector_scatter, job))

        scatter = scatter_after({"mean": np.zeros(dim)}, False)
        arrays = fit_projection(options, scatter)
        if options.scoring == "plda":
            scatter = scatter_after(arrays, options.length_norm)
            arrays |= prefixed("plda", fit_plda(options, scatter).to_arrays())
        report_shortage(options, scatter)
        return prefixed("backend", arrays)

    def enrol(self, speakers: Sequence[Sequence[Arrays]], genders: Sequence[str | None]) -> Arrays:
        sizes = np.array([len(recordings) for recordings in speakers])
        vectors = self._projected([item for recordings in speakers for item in recordings])
        means = speaker_means(
            np.add.reduceat(vectors, np.cumsum(sizes) - sizes),
            sizes,
            self.options.backend.length_norm,
        )
        return {"vectors": means.astype(np.float32), "recordings": sizes.astype(np.int32)}

    def scorer(self, models: Arrays) -> Scorer:
        normalise, vectors = self.options.backend.length_norm, models["vectors"].astype(np.float64)
        plda = self._plda
        if plda:
            _check_dim(vectors.shape[1], len(plda.mean), "the PLDA model's")
        terms = (
            plda.model_terms(vectors, models["recordings"], normalise)
            if plda
            else unit_length(vectors)
        )

        def score(tests: Sequence[Arrays], wanted: Sequence[Array]) -> list[Array]:
            if not tests:
                return []
            projected = self._projected(tests)
            _check_dim(projected.shape[1], vectors.shape[1], "the enrolled ones")
            rows = plda.test_terms(projected, normalise) if plda else unit_length(projected)
            return listed_products(terms, rows, wanted)

        return score

    def to_tables(self, model: Arrays) -> Arrays:
        return {"models": model["vectors"], "num_utts": np.array([model["recordings"]])}

    def from_tables(self, tables: Arrays) -> Arrays:
        recordings = np.array(tables.get("num_utts", [1])[0], np.int32)
        return {"vectors": tables["models"].ravel(), "recordings": recordings}

    @cached_property
    def _backend(self) -> Arrays:
        options, arrays = self.options.backend, under("backend", self.arrays)
        needs = [
            (options.scoring == "plda", "plda/psi", "plda", "backend.scoring=cosine"),
            (options.lda_dim is not None, "transform", "transform.mat", "backend.lda_dim=null"),
            (options.wccn, "transform", "transform.mat", "backend.wccn=false"),
        ]
        for is_needed, name, file, setting in needs:
            if is_needed and name not in arrays:
                raise SvkitError(
                    f"the background has no {file}, which the conf's back end needs; add that "
                    f"file, train the back end with ivector.extractor=DIR, or set {setting}"
                )
        return arrays

    @cached_property
    def _plda(self) -> Plda | None:
        is_used = self.options.backend.scoring == "plda"
        return Plda.from_arrays(under("plda", self._backend)) if is_used else None

    def _projected(self, items: Sequence[Arrays]) -> Array:
        return project(
            [item["vector"] for item in items], self._backend, self.options.backend.length_norm
        )


def checked_vector(vector: Array, remedy: str) -> Array:
    """Return another tool's `vector` as float32, if a score can be made from it."""
    if len(vector) > MAX_DIM:
        fault = f"has {len(vector):,} dimensions, and the limit is {MAX_DIM:,}"
    elif not np.isfinite(vector).all():
        fault = "holds a NaN or an infinity"
    elif not vector.any():
        fault = "is all zeros"
    else:
        return vector.astype(np.float32)
    raise SvkitError(f"a recording's embedding {fault}; {remedy}")


def _check_dim(found: int, expected: int, others: str) -> None:
    if found != expected:
        raise SvkitError(
            f"a vector has {found} dimensions, but {others} have {expected}; "
            "make all vectors with one extractor"
        )


def project(vectors: Sequence[Array], projection: Arrays, length_norm: bool) -> Array:
    """Return float64 `vectors` after the `mean` and the `transform`, where `projection` has them.

    As in Kaldi, a transform may have one column more than the vectors, which is then added.
    """
    is_trained = "mean" in projection
    dim = len(projection["mean"] if is_trained else vectors[0])
    for found in set(map(len, vectors)):
        _check_dim(found, dim, "the training vectors" if is_trained else "others")
    result = np.array(vectors, np.float64) - projection.get("mean", 0.0)
    if (transform := projection.get("transform")) is not None:
        if transform.shape[1] != dim + 1:
            _check_dim(dim, transform.shape[1], "the transform's rows")
        result = result @ transform[:, :dim].T + transform[:, dim:].sum(axis=1)
    return normalise_length(result) if length_norm else result


def speaker_means(sums: Array, sizes: Array, length_norm: bool) -> Array:
    """Return speakers' models, from the sums and the numbers of their projected vectors."""
    means = sums / sizes[:, None]
    return normalise_length(means) if length_norm else means


def _vector_scatter(params: dict[str, Any], items: Items) -> Arrays:
    projection = params["projection"]
    batches = (
        (
            np.array([params["numbers"][key] for key, _ in batch]),
            project([item["vector"] for _, item in batch], projection, params["length_norm"]),
        )
        for batch in in_batches(items, BATCH)
    )
    return add_vectors(batches, params["speakers"])


def fit_projection(options: BackendOptions, scatter: Scatter) -> Arrays:
    """Return the `mean` that is subtracted and, for LDA or WCCN, the `transform` that follows."""
    arrays = {"mean": scatter.mean if options.centre else np.zeros(scatter.dim)}
    if options.lda_dim is not None:
        dim = min(options.lda_dim, scatter.dim, len(scatter.counts) - 1)
        if dim < options.lda_dim:
            text = (
                f"backend.lda_dim is lowered from {options.lda_dim} to {dim}, the most that "
                f"{len(scatter.counts)} speakers' vectors of {scatter.dim} dimensions allow"
            )
            log.warning(create_warning("rank_reduced", text, rank=dim, requested=options.lda_dim))
        arrays["transform"] = lda(scatter, dim, options.within_prior)
    if options.wccn:
        before = arrays.get("transform", np.eye(scatter.dim))
        arrays["transform"] = wccn(scatter.projected(before), options.within_prior) @ before
    return arrays


def fit_plda(options: BackendOptions, scatter: Scatter) -> Plda:
    """Return the PLDA model that `options` describe."""
    return train_plda(
        scatter,
        iterations=options.plda_iterations,
        within_prior=options.within_prior,
        between_prior=options.between_prior,
    )


def report_shortage(options: BackendOptions, scatter: Scatter) -> None:
    """Warn if the training vectors are too few for what is learnt from them."""
    speakers, repeats, dim = len(scatter.counts), scatter.repeats, scatter.dim
    if not options.needs_speakers:
        if speakers < _FEW_SPEAKERS:
            text = (
                f"The vectors are centred on only {speakers} training speakers; "
                "backend.centre=false may do better"
            )
            log.warning(create_warning("few_centring_speakers", text, speakers=speakers))
        return
    if not repeats:
        text = (
            "No training speaker has two recordings, so the back end cannot learn how a speaker "
            "varies; it is regularised to treat all directions alike"
        )
        log.warning(create_warning("no_session_model", text))
        return
    shortages = [("within", repeats, options.within_prior)]
    if options.scoring == "plda":
        shortages.append(("between", speakers - 1, options.between_prior))
    remedies = []
    for name, freedom, prior in shortages:
        share = shrinkage(dim, freedom, prior)
        if freedom < dim or share >= _NOTABLE_SHRINKAGE:
            how = f"shrunk {share:.0%} towards a sphere" if share else "singular, and only floored"
            remedies.append(f"the covariance {name} speakers is {how}")
    if remedies:
        text = (
            f"The back end is regularised, because {speakers:,} speakers with "
            f"{speakers + repeats:,} recordings are few for {dim} dimensions: {'; '.join(remedies)}"
        )
        log.warning(create_warning("backend_regularised", text, speakers=speakers, dimensions=dim))
