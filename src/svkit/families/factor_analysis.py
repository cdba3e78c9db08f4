"""ISV and JFA: speaker supervectors with the session's subspace removed, scored linearly."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svkit.arrays import Array, Arrays, item_rng, prefixed
from svkit.config.schema import option, section
from svkit.subspace.factor_analysis import FactorAnalysis, Speakers
from svkit.subspace.products import listed_products
from svkit.training import subspaces
from svkit.training.dataset import DataSet, Items
from svkit.training.family import Family, Scorer, require_shape
from svkit.training.streams import WholeSpeakers, sum_by_speaker, with_repeats
from svkit.training.ubm import UbmOptions, train_ubm
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

_TRAINING_PASSES = 2
_ENROLMENT_PASSES = 4


@dataclass(frozen=True)
class SessionOptions(subspaces.LoadingOptions):
    """Inter-session variability modelling."""

    session_rank: int = option(40, "Dimensions of the session subspace, U.", low=1, high=500)
    relevance: float = option(
        4.0, "MAP's relevance factor, which sets the diagonal term, D.", low=0.01, high=1e6
    )


@dataclass(frozen=True)
class JointOptions(SessionOptions):
    """Joint factor analysis."""

    speaker_rank: int = option(100, "Dimensions of the speaker subspace, V.", low=1, high=500)


@dataclass(frozen=True)
class IsvOptions:
    """Settings of the `isv` family."""

    ubm: UbmOptions = section(UbmOptions, "train")
    isv: SessionOptions = section(SessionOptions, "fit")

    def __post_init__(self) -> None:
        subspaces.check_size(self.ubm, self.isv.session_rank, "isv.session_rank")

    @property
    def factors(self) -> SessionOptions:
        return self.isv


@dataclass(frozen=True)
class JfaOptions:
    """Settings of the `jfa` family."""

    ubm: UbmOptions = section(UbmOptions, "train")
    jfa: JointOptions = section(JointOptions, "fit")

    def __post_init__(self) -> None:
        rank = self.jfa.session_rank + self.jfa.speaker_rank
        subspaces.check_size(self.ubm, rank, "jfa.session_rank and jfa.speaker_rank")

    @property
    def factors(self) -> SessionOptions:
        return self.jfa


class _FactorFamily[Options: IsvOptions | JfaOptions](subspaces.HasUbm, Family[Options]):
    uses_labels = True
    model_name = "offsets"

    @classmethod
    def train(cls, options: Options, data: DataSet, seed: int) -> Arrays:
        return prefixed("ubm", train_ubm(options.ubm, data, seed).to_arrays())

    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        compiled = subspaces.is_long_job(self._ubm, [len(frames) for frames in recordings])
        return list(subspaces.whitened_statistics(self._ubm, recordings, compiled))

    def enrol(self, speakers: Sequence[Sequence[Arrays]], genders: Sequence[str | None]) -> Arrays:
        offsets = [self._model.speaker_offsets(b, _ENROLMENT_PASSES) for b in _grouped(speakers)]
        return {"offsets": np.concatenate(offsets)}

    def scorer(self, models: Arrays) -> Scorer:
        offsets = models["offsets"].reshape(-1, self._ubm.means.size)

        def score(tests: Sequence[Arrays], wanted: Sequence[Array]) -> list[Array]:
            scores: list[Array] = []
            for counts, sums in subspaces.batches(tests):
                rows = self._model.compensate(counts, sums).reshape(len(counts), -1)
                rows /= counts.sum(axis=1, keepdims=True)
                scores += listed_products(offsets, rows, wanted[len(scores) :][: len(rows)])
            return scores

        return score

    def from_tables(self, tables: Arrays) -> Arrays:
        return {"offsets": require_shape(tables["models"], self._ubm.means.shape)}

    @cached_property
    def _model(self) -> FactorAnalysis:
        relevance = self.options.factors.relevance
        return FactorAnalysis(relevance, self.arrays["session"], self.arrays.get("speaker"))

    def _fit_session(self, statistics: DataSet, seed: int, key: str) -> Array:
        """Return U, learnt from how each recording departs from its speaker."""
        options, shape = self.options.factors, self._ubm.means.shape
        # A speaker's only recording shows nothing of how sessions differ.
        data = with_repeats(statistics)
        repeats = len(data.recordings) - len({r.speaker for r in data.recordings})
        if not repeats:
            text = (
                "No training speaker has two recordings, so no session subspace can be learnt; "
                "scores are not compensated for the session"
            )
            log.warning(create_warning("no_session_model", text))
            return np.zeros((*shape, 1), np.float32)
        what = "recordings beyond each speaker's first"
        rank = subspaces.supported_rank(options.session_rank, key, repeats, what, shape)
        return subspaces.train_loadings(
            lambda step: sum_by_speaker(
                data, _session_pass, step | {"relevance": options.relevance}
            ),
            (*shape, rank),
            item_rng(seed, "session"),
            options,
            name="Session subspace",
        )


class Isv(_FactorFamily[IsvOptions]):
    """MAP adaptation beside a session subspace (Vogt and Sridharan, 2008)."""

    options_class = IsvOptions

    def fit(self, statistics: DataSet, seed: int) -> Arrays:
        return {"session": self._fit_session(statistics, seed, "isv.session_rank")}


class Jfa(_FactorFamily[JfaOptions]):
    """ISV with a speaker subspace as well (Kenny et al., 2007)."""

    options_class = JfaOptions

    def fit(self, statistics: DataSet, seed: int) -> Arrays:
        options, shape = self.options.jfa, self._ubm.means.shape
        session = self._fit_session(statistics, seed, "jfa.session_rank")
        speakers = len({recording.speaker for recording in statistics.recordings})
        rank = subspaces.supported_rank(
            options.speaker_rank, "jfa.speaker_rank", speakers, "speakers", shape
        )
        fixed = {"relevance": options.relevance, "session": session}
        speaker = subspaces.train_loadings(
            lambda step: sum_by_speaker(statistics, _speaker_pass, step | fixed),
            (*shape, rank),
            item_rng(seed, "speaker"),
            options,
            name="Speaker subspace",
        )
        return {"session": session, "speaker": speaker}


def _grouped(speakers: Iterable[Sequence[Arrays]]) -> Iterator[Speakers]:
    """Yield whole speakers, about a batch of recordings at a time."""
    items: list[Arrays] = []
    sizes: list[int] = []
    for recordings in speakers:
        items += recordings
        sizes.append(len(recordings))
        if len(items) >= subspaces.BATCH:
            yield Speakers(*subspaces.stacked(items), sizes)
            items, sizes = [], []
    if items:
        yield Speakers(*subspaces.stacked(items), sizes)


def _session_pass(params: dict[str, Any], items: Items) -> Arrays:
    relevance, whole = params["relevance"], WholeSpeakers(params, items)
    model = FactorAnalysis(relevance, params["loadings"]) if "loadings" in params else None

    def residuals(speakers: Speakers) -> tuple[Array, Array]:
        if model:
            offsets = model.speaker_offsets(speakers, _TRAINING_PASSES)
        else:
            counts = speakers.pool(speakers.counts)[:, :, None]
            offsets = speakers.pool(speakers.sums) / (counts + relevance)
        return speakers.counts, speakers.residuals(offsets)

    return whole.signed(subspaces.visit(params, map(residuals, _grouped(whole))))


def _speaker_pass(params: dict[str, Any], items: Items) -> Arrays:
    relevance, whole = params["relevance"], WholeSpeakers(params, items)
    model = FactorAnalysis(relevance, params["session"])

    def pooled() -> Iterator[Arrays]:
        for speakers in _grouped(whole):
            counts = speakers.pool(speakers.counts)
            # Undoing MAP's shrinkage gives the pooled sums with the sessions' share removed.
            sums = model.speaker_offsets(speakers, passes=1) * (counts + relevance)[:, :, None]
            yield from ({"counts": n, "sums": f} for n, f in zip(counts, sums, strict=True))

    return whole.signed(subspaces.visit(params, subspaces.batches(pooled())))
