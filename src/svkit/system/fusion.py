"""From the subsystems' normalised scores to one score, by rules that depend on the trial.

A trial's band is the lesser bandwidth of its two sides, and decides which subsystems score it. It
has a rule for each such set of subsystems and each number of enrolment files, and each rule
follows the amount of speech.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.system.conditions import Conditions
from svkit.system.conf import Subsystem
from svkit.system.options import CalibrationOptions
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

_SPREAD = 1.3  # Trials must differ this much in shortness before a rule can depend on it.
_SPEECH_PENALTY = 1e-3  # Keeps the gains for long and for short speech near each other.
_NARROWER = 0.9  # Below this share of calibration's usual bandwidth, audio is of another kind.


@dataclass(frozen=True)
class Rule:
    """A weighted sum, for trials with at least `band` Hz and about `size` enrolment files."""

    band: float
    size: int
    weights: dict[str, float]
    offset: float
    by_speech: list[list[float]] | None = None
    """Two rows `[shortness, gain, offset]` that replace `offset`, and scale the sum, for the
    longest and the shortest speech that calibration saw. Trials in between are interpolated."""
    speech_band: float = 0.0
    """Trials with less bandwidth ignore `by_speech`. Calibration saw nothing like them, so their
    scores are shifted, and a varying gain would make that shift differ from trial to trial."""

    def for_speech(self, conditions: Conditions) -> tuple[Array | float, Array | float]:
        """Return the gain and the offset of trials with so much speech."""
        if not self.by_speech:
            return 1.0, self.offset
        ends, gains, offsets = np.transpose(self.by_speech)
        shortness, seen = conditions.shortness, conditions.band >= self.speech_band
        gain, offset = (np.interp(shortness, ends, values) for values in (gains, offsets))
        return np.where(seen, gain, 1.0), np.where(seen, offset, self.offset)


@dataclass(frozen=True)
class Fusion:
    """The rules of one system; if `calibrated`, they give natural-log likelihood ratios."""

    rules: tuple[Rule, ...]
    calibrated: bool

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Fusion:
        return cls(tuple(Rule(**rule) for rule in plain["rules"]), plain["calibrated"])

    @classmethod
    def mean(cls, subsystems: Sequence[Subsystem]) -> Fusion:
        """Return the weighted mean of the subsystems that each band has."""
        groups = _members(subsystems).items()
        return cls(tuple(Rule(band, 1, shares, 0.0) for band, shares in groups), calibrated=False)

    def _floors(self, bands: Array) -> Array:
        floors = np.unique([rule.band for rule in self.rules])
        return floors[np.searchsorted(floors, bands, side="right") - 1]

    def reads(self, subsystem: str, conditions: Conditions) -> Array:
        """Return which of the trials need the subsystem's score."""
        floors = [rule.band for rule in self.rules if subsystem in rule.weights]
        return np.isin(self._floors(conditions.band), floors)

    def apply(self, scores: Arrays, conditions: Conditions) -> Array:
        """Return final scores. A subsystem's may be anything where it is not read."""
        result = np.empty(len(conditions))
        for rule, chosen in self._cases(conditions):
            terms = (weight * scores[name][chosen] for name, weight in rule.weights.items())
            gain, offset = rule.for_speech(conditions[chosen])
            result[chosen] = gain * sum(terms) + offset
        return result

    def slopes(self, conditions: Conditions) -> Arrays:
        """Return what each trial's final score gains from one unit of each subsystem's."""
        result: Arrays = {}
        for rule, chosen in self._cases(conditions):
            gain, _ = rule.for_speech(conditions[chosen])
            for name, weight in rule.weights.items():
                result.setdefault(name, np.zeros(len(conditions)))[chosen] = weight * gain
        return result

    def _cases(self, conditions: Conditions) -> Iterator[tuple[Rule, Array]]:
        """Yield each rule that some trials follow, with the mask of those."""
        floors = self._floors(conditions.band)
        for floor in np.unique(floors):
            rules = [rule for rule in self.rules if rule.band == floor]
            nearest = _nearest([rule.size for rule in rules], conditions.size)
            for place, rule in enumerate(rules):
                if (chosen := (floors == floor) & (nearest == place)).any():
                    yield rule, chosen


@dataclass(frozen=True)
class Examples:
    """Scored trials of known truth; every array has one value a trial."""

    scores: Arrays
    target: Array
    conditions: Conditions
    speakers: Array
    """A number for the enrolled person."""

    @classmethod
    def too_few(cls, speakers: int) -> Examples:
        """Return one unscored target trial for each speaker, so that a refusal can count them."""
        zeros = np.zeros(speakers)
        conditions = Conditions(zeros, zeros, zeros, zeros + 1)
        return cls({}, np.ones(speakers, bool), conditions, np.arange(speakers))


def fit_fusion(
    examples: Examples,
    subsystems: Sequence[Subsystem],
    options: CalibrationOptions,
    by_speech: bool = True,
) -> Fusion:
    """Return the rules that `examples` support, or the uncalibrated mean if they support none.

    A band with too few speakers gets no rule, so its trials follow that of the next band down.
    Without `by_speech`, a rule is the same for every amount of speech.
    """
    sizes = sorted(set(options.enrol_sizes)) or [1]
    size_class = _nearest(sizes, examples.conditions.size)
    rules: list[Rule] = []
    for band, names in _members(subsystems).items():
        within = examples.conditions.band >= band
        fit = partial(_fit_rule, examples, band, names, options, by_speech)
        fitted = [fit(within & (size_class == index), size) for index, size in enumerate(sizes)]
        found = [rule for rule in fitted if rule]
        if not found and (pooled := fit(within, 1)):
            found = [pooled]
        if not found and not rules:
            speaker_count = len(np.unique(examples.speakers[examples.target]))
            text = (
                "The scores are not calibrated: that takes target trials of at least "
                f"{options.min_speakers} speakers (there are {speaker_count}), scored above the "
                "non-target trials. Give more background speakers with several recordings each, "
                "or --dev-corpus."
            )
            log.warning(create_warning("not_calibrated", text, speakers=speaker_count))
            return Fusion.mean(subsystems)
        if not found:
            unused = [each.name for each in subsystems if each.min_bandwidth == band]
            text = (
                f"Too few calibration speakers have {band:.0f} Hz of bandwidth to weigh in "
                f"{', '.join(unused)}."
            )
            log.warning(create_warning("band_not_calibrated", text, bandwidth=round(band)))
        rules += found
    return Fusion(tuple(rules), calibrated=True)


def _fit_rule(
    examples: Examples,
    band: float,
    names: dict[str, float],
    options: CalibrationOptions,
    follow_speech: bool,
    chosen: Array,
    size: int,
) -> Rule | None:
    from svkit.calibration.logistic import fit_logistic

    target, speakers = examples.target[chosen], examples.speakers[chosen]
    if len(np.unique(speakers[target])) < options.min_speakers or target.all():
        return None
    scores = np.stack([examples.scores[name][chosen] for name in names], axis=1)
    mix = (
        np.eye(len(names)) if options.fusion == "learnt" else np.c_[[*names.values()]] * len(names)
    )
    # Each speaker weighs the same, however many recordings they have.
    group = 2 * speakers + target
    fit = partial(
        fit_logistic,
        target=target,
        prior=options.prior,
        weights=1 / np.bincount(group)[group],
        nonnegative=True,
    )
    weights, offset = fit(scores @ mix)
    if not weights.any():
        return None
    by_speech, shortness = None, examples.conditions[chosen].shortness
    ends = np.quantile(shortness, [0.02, 0.98])
    if follow_speech and ends[1] > _SPREAD * ends[0]:
        fused, share = scores @ mix @ weights, np.interp(shortness, ends, [0, 1])
        # Both signs of the last column let the offset move either way, while no gain is negative.
        columns = [fused * (1 - share), fused * share, share, -share]
        (long, short, up, down), start = fit(np.transpose(columns), penalty=_SPEECH_PENALTY)
        if min(long, short) > 0:
            by_speech = np.transpose([ends, [long, short], [start, start + up - down]]).tolist()
    named = dict(zip(names, (mix @ weights).tolist(), strict=True))
    # Only the lowest rule can meet trials that lack the band which its subsystems were made for.
    usual = 0.0 if band else np.quantile(examples.conditions.band[chosen], 0.1)
    return Rule(band, size, named, float(offset), by_speech, float(_NARROWER * usual))


def _members(subsystems: Sequence[Subsystem]) -> dict[float, dict[str, float]]:
    """Return the subsystems that each band uses, with their shares of its mean."""
    groups = {
        band: {
            each.name: each.settings.band.weight
            for each in subsystems
            if each.min_bandwidth == band
            or (each.min_bandwidth < band and not each.settings.band.only_fallback)
        }
        for band in sorted({each.min_bandwidth for each in subsystems})
    }
    return {
        band: {name: weight / sum(weights.values()) for name, weight in weights.items()}
        for band, weights in groups.items()
    }


def _nearest(choices: list[int], sizes: Array) -> Array:
    """Return the index of the nearest of the increasing `choices`, by ratio."""
    return np.searchsorted(np.sqrt(np.multiply(choices[:-1], choices[1:])), sizes)
