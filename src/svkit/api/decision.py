"""From evidence to decisions and probabilities, under a prior and the costs of the two errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svkit.api.evidence import Evidence
from svkit.arrays import Array
from svkit.errors import UsageError
from svkit.metrics.costs import bayes_threshold

MIN_SPEECH = 1.0
"""Seconds of speech that each side needs by default."""

_WEAK = (
    "the voices are somewhat alike, but a shared microphone, room or line could explain that; give "
    "longer or cleaner speech, enrol eight other people from this setting, adapt the model to it "
    "with `svkit adapt`, or pass --same-setting if the model was calibrated on such recordings"
)


@dataclass(frozen=True)
class DecisionRule:
    """The prior that the voice is the claimed one and the two errors' costs, or a `threshold`."""

    p_target: float = 0.5
    c_miss: float = 1.0
    c_fa: float = 1.0
    threshold: float | None = None
    """Accept from this log ratio up; for a model that claims no ratios, from this score up."""
    min_speech: float = MIN_SPEECH
    same_setting: bool = False
    """Take the model's calibration as it stands: the recordings are like those that it saw."""

    def __post_init__(self) -> None:
        if not 0 < self.p_target < 1:
            raise UsageError(f"the prior must lie between 0 and 1, not {self.p_target}")
        if not (1e-9 <= self.c_miss <= 1e9 and 1e-9 <= self.c_fa <= 1e9):
            raise UsageError(f"costs must lie from 1e-9 to 1e9, not {self.c_miss} and {self.c_fa}")
        if not math.isfinite(self.threshold or 0) or not 0 <= self.min_speech < math.inf:
            raise UsageError("the threshold and the least speech must be finite numbers")


@dataclass(frozen=True)
class Basis:
    """What a verdict rests on."""

    enrolment_seconds: float
    test_seconds: float
    """Of speech, as `enrolment_seconds`."""
    band: float
    """In Hz: the lesser bandwidth of the two sides."""
    enrolment_digests: tuple[str, ...]
    test_digest: str
    model_digest: str
    reference: str | None
    """What measured the setting: `twins`, `store`, `adaptation`, or `calibration` as it stands."""
    reference_size: int
    """Its people in a store, or its recordings in an adapted model."""


@dataclass(frozen=True)
class Verdict:
    """The answer to one claim. If `accept` is None, `reason` says why there is no decision."""

    accept: bool | None
    score: float | None
    """The model's own, as in a recipe; None only if a recording is silent."""
    llr: float | None = None
    """The natural-log likelihood ratio that svkit claims; None if it claims none."""
    probability: float | None = None
    """That the claim is true, under the rule's prior."""
    threshold: float | None = None
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    basis: Basis | None = None


@dataclass(frozen=True)
class Candidate:
    """One enrolled speaker's part in an identification."""

    name: str
    score: float
    llr: float | None
    probability: float | None


@dataclass(frozen=True)
class Identification(Verdict):
    """`accept` is True with a `name`, and False for none of the enrolled speakers.

    The score, ratio and probability are those of the first of `candidates`, the likeliest.
    """

    name: str | None = None
    probability_none: float | None = None
    candidates: tuple[Candidate, ...] = ()


def rank(scores: Array, evidence: Evidence | None) -> list[int]:
    """Return the speakers' places, likeliest first."""
    ratios = scores if evidence is None else np.nan_to_num(evidence.llr)
    return np.lexsort((-scores, -ratios)).tolist()


def identify(
    names: Sequence[str],
    scores: Array,
    evidence: Evidence | None,
    rule: DecisionRule,
    refusal: str | None = None,
    top: int = 5,
) -> Identification:
    """Decide among speakers who share the prior equally. Verifying is the case of one speaker.

    Naming the wrong speaker is a false acceptance. A decision must hold over the whole range of
    the `evidence`. Without any, the rule's threshold applies to the scores. A `refusal` withholds
    all but the scores.
    """
    order = rank(scores, evidence)[: max(top, 2)]
    best, count = order[0], len(names)
    low, high = evidence or (scores, scores)
    llr = evidence.llr if evidence and not refusal else np.full(count, np.nan)
    prior = math.log(rule.p_target / (1 - rule.p_target) / count)
    odds = np.nan_to_num(llr) + prior  # Against "none of them".
    total = float(np.logaddexp.reduce(odds, initial=0))
    candidates = tuple(
        Candidate(names[i], float(scores[i]), None, None)
        if np.isnan(llr[i])
        else Candidate(names[i], float(scores[i]), float(llr[i]), math.exp(odds[i] - total))
        for i in order[: max(top, 1)]
    )
    accept, threshold, reason = None, rule.threshold, refusal
    if not refusal:
        if threshold is None:
            others = float(np.logaddexp.reduce(np.delete(odds, best), initial=0))
            threshold = bayes_threshold(rule.p_target, rule.c_miss, rule.c_fa)
            threshold += math.log(count) + others
            needed = math.log(rule.c_fa / rule.c_miss) - prior
            surely, possibly = (np.logaddexp.reduce(end) >= needed for end in (low, high))
        else:
            surely, possibly = False, high.max() >= threshold
        if low[best] >= threshold or not possibly:
            accept = bool(low[best] >= threshold)
        elif surely and count > 1:
            reason = (
                "the voice is probably an enrolled one, but is not clearly "
                f"{names[best]} rather than {names[order[1]]} or another"
            )
        else:
            reason = _WEAK
    first = candidates[0]
    return Identification(
        accept,
        first.score,
        first.llr,
        first.probability,
        threshold,
        reason,
        name=first.name if accept else None,
        probability_none=None if first.llr is None else math.exp(-total),
        candidates=candidates,
    )


def as_verdict(found: Verdict) -> Verdict:
    """Return an identification among one speaker as the verification that it is."""
    return Verdict(**{name: getattr(found, name) for name in Verdict.__dataclass_fields__})
