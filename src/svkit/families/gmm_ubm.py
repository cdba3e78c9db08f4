"""GMM-UBM: speakers are MAP adaptations of a UBM, scored by mean log-likelihood ratio per frame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from svkit.arrays import Array, Arrays, add, prefixed, under
from svkit.config.schema import option, section
from svkit.errors import SvkitError
from svkit.gmm.adaptation import adapt, offsets_from
from svkit.gmm.model import DiagGmm, moments_about, worth_compiling
from svkit.gmm.scoring import exact_scores, top_scores
from svkit.training.dataset import DataSet
from svkit.training.family import Family, Scorer, require_shape
from svkit.training.ubm import UbmOptions, choose_size, count_frames, train_ubm
from svkit.warning_codes import create_warning

logger = logging.getLogger(__name__)

_POOLED = "final"
_GENDERS = {"f": "female", "m": "male"}
_MIN_GENDER_SHARE = 0.1


@dataclass(frozen=True)
class BackgroundOptions(UbmOptions):
    """The universal background model: k-means and splitting on a sample, then EM on all data."""

    per_gender: bool = option(False, "Train a UBM for each gender, if the background has labels.")
    second_order: bool = option(
        False, "Keep each recording's second-order statistics; adapting variances turns this on."
    )


@dataclass(frozen=True)
class MapOptions:
    """MAP adaptation, after Reynolds, Quatieri and Dunn (2000)."""

    relevance: float = option(
        16.0, "The frame count at which a speaker's data and the UBM weigh equally.", low=1e-3
    )
    adapt: tuple[Literal["means", "weights", "variances"], ...] = option(
        ("means",), "The parameters that move."
    )

    def __post_init__(self) -> None:
        if not self.adapt:
            raise SvkitError("conf key map.adapt is empty; name means, weights or variances")


@dataclass(frozen=True)
class ScoringOptions:
    """The log-likelihood ratio."""

    top_n: int | None = option(
        5, "Score each frame on so many of the UBM's likeliest Gaussians; null is exact.", low=1
    )


@dataclass(frozen=True)
class GmmUbmOptions:
    """The sections that `family: gmm_ubm` reads."""

    ubm: BackgroundOptions = section(BackgroundOptions, "train")
    map: MapOptions = section(MapOptions, "enrol")
    scoring: ScoringOptions = section(ScoringOptions, "score")

    def __post_init__(self) -> None:
        # Statistics are stored before `map` is read, so what they hold is a training setting.
        if "variances" in self.map.adapt:
            object.__setattr__(self, "ubm", replace(self.ubm, second_order=True))


class GmmUbm(Family[GmmUbmOptions]):
    """One pooled UBM, or a female and a male one of equal size.

    A recording's statistics have a row for each UBM, since the enrolment picks one only later:
    `likelihood`, `counts`, and `sums` (and `squares`) measured from each Gaussian's mean. A model
    is the index of its `ubm`, and its `offsets` from it. In tables it is a mixture: the adapted
    means, with `weights` and `variances` if those move, and the `ubm` if there are two.
    """

    options_class = GmmUbmOptions
    scores_frames = True
    ubm_name = _POOLED

    @classmethod
    def needs_training_data(cls, options: GmmUbmOptions) -> bool:
        return not options.ubm.is_given

    @classmethod
    def train(cls, options: GmmUbmOptions, data: DataSet, seed: int) -> Arrays:
        ubm = options.ubm
        parts = _by_gender(data) if ubm.per_gender and not ubm.is_given else {}
        if not parts:
            return prefixed(_POOLED, train_ubm(ubm, data, seed).to_arrays())
        ubm = replace(ubm, num_gauss=choose_size(ubm, min(map(count_frames, parts.values()))))
        arrays: Arrays = {}
        for name, part in parts.items():
            arrays |= prefixed(name, train_ubm(ubm, part, seed, f"{name} UBM").to_arrays())
        return arrays

    @cached_property
    def ubms(self) -> dict[str, DiagGmm]:
        """The UBMs by name: "final" alone, or "female" and "male"."""
        found = {name: under(name, self.arrays) for name in (_POOLED, *_GENDERS.values())}
        return {name: DiagGmm.from_arrays(arrays) for name, arrays in found.items() if arrays}

    @property
    def reads_gender(self) -> bool:
        return len(self.ubms) > 1

    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        num_gauss = sum(len(ubm.weights) for ubm in self.ubms.values())
        compiled = worth_compiling(num_gauss * sum(map(len, recordings)), len(recordings))
        result = []
        for frames in recordings:
            rows = [self._statistics(ubm, frames, compiled) for ubm in self.ubms.values()]
            result.append(
                {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}
            )
        return result

    def _statistics(self, ubm: DiagGmm, frames: Array, compiled: bool) -> Arrays:
        moments = ubm.zero_moments(self.options.ubm.second_order)
        likelihood = np.array(ubm.add_moments(frames, moments, compiled))
        return moments_about(moments, ubm.means - ubm.centre) | {"likelihood": likelihood}

    def enrol(self, speakers: Sequence[Sequence[Arrays]], genders: Sequence[str | None]) -> Arrays:
        options, names, ubms = self.options.map, list(self.ubms), list(self.ubms.values())
        second_order = "variances" in options.adapt
        shape = ubms[0].zero_moments(second_order).shape
        offsets = np.empty((len(speakers), *shape), np.float32)
        picked = np.empty(len(speakers), np.int8)
        for index, (recordings, gender) in enumerate(zip(speakers, genders, strict=True)):
            total = add(recordings)
            label = _GENDERS.get(gender or "")
            picked[index] = row = (
                names.index(label) if label in names else total["likelihood"].argmax()
            )
            statistics = {name: value[row] for name, value in total.items()}
            speaker = adapt(ubms[row], statistics, options.relevance, options.adapt)
            offsets[index] = offsets_from(ubms[row], speaker, second_order)
        return {"ubm": picked, "offsets": offsets}

    def scorer(self, models: Arrays) -> Scorer:
        top_n, offsets = self.options.scoring.top_n, models["offsets"]

        def score(tests: Sequence[Array], wanted: Sequence[Array]) -> list[Array]:
            scores = [np.empty(len(indices)) for indices in wanted]
            for row, ubm in enumerate(self.ubms.values()):
                masks = [models["ubm"][indices] == row for indices in wanted]
                own = [indices[mask] for indices, mask in zip(wanted, masks, strict=True)]
                if top_n is None or top_n >= len(ubm.weights):
                    parts = exact_scores(ubm, offsets, tests, own)
                else:
                    parts = top_scores(ubm, offsets, tests, own, top_n)
                for result, mask, part in zip(scores, masks, parts, strict=True):
                    result[mask] = part
            return scores

        return score

    def to_tables(self, model: Arrays) -> Arrays:
        ubm, offsets = list(self.ubms.values())[model["ubm"]], model["offsets"].astype(np.float64)
        # This inverts `offsets_from`.
        constant, linear, squares = np.split(offsets, [1, 1 + ubm.means.shape[1]], axis=1)
        variances = 1 / (1 / ubm.variances - 2 * squares) if squares.size else ubm.variances
        means = (linear + (ubm.means - ubm.centre) / ubm.variances) * variances + ubm.centre
        tables = {"models": means}
        if "weights" in self.options.map.adapt:
            unweighted = offsets_from(ubm, DiagGmm(ubm.weights, means, variances), True)
            tables["weights"] = ubm.weights * np.exp(constant[:, 0] - unweighted[:, 0])
        if squares.size:
            tables["variances"] = variances
        if self.reads_gender:
            tables["ubm"] = np.array([model["ubm"]])
        return {name: table.astype(np.float32) for name, table in tables.items()}

    def from_tables(self, tables: Arrays) -> Arrays:
        ubms = list(self.ubms.values())
        means = require_shape(tables["models"], ubms[0].means.shape)
        # Without a label, a model belongs to the UBM that its means are nearest to.
        distances = [np.abs(means - ubm.means).sum() for ubm in ubms] if self.reads_gender else [0]
        row = int(tables["ubm"][0] if "ubm" in tables else np.argmin(distances))
        weights = tables.get("weights", ubms[row].weights)
        speaker = DiagGmm(weights, means, tables.get("variances", ubms[row].variances))
        offsets = offsets_from(ubms[row], speaker, "variances" in tables)
        return {"ubm": np.array(row, np.int8), "offsets": offsets}


def _by_gender(data: DataSet) -> dict[str, DataSet]:
    """Return each gender's training data, or nothing, with a warning, if one has too little."""
    frames = dict.fromkeys((*_GENDERS, None), 0)
    for recording in data.recordings:
        frames[recording.gender] += recording.num_frames
    for gender, name in _GENDERS.items():
        if frames[gender] <= _MIN_GENDER_SHARE * sum(frames.values()):
            cause = (
                f"less than {_MIN_GENDER_SHARE:.0%} of the background speech is labelled {name}"
                if frames["f"] + frames["m"]
                else "the background speakers have no gender labels (spk2gender)"
            )
            text = f"one pooled UBM was trained, not one for each gender: {cause}"
            logger.warning(create_warning("ubm_pooled", text))
            return {}
    if frames[None]:
        logger.warning("background speakers without a gender label train both genders' UBMs")
    return {
        name: data.subset(
            index for index, each in enumerate(data.recordings) if each.gender in (gender, None)
        )
        for gender, name in _GENDERS.items()
    }
