"""From scores to the likelihood ratios that svkit claims. docs/calibration.md gives the reasoning.

A setting that calibration never saw raises the scores of all who share it. So the evidence is a
range: from what is left if the setting explains all that it can, to what the model says.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.calibration.reference import MIN_PEOPLE, reference_llr, tempered
from svkit.system.model import Analysis, Model, Speaker
from svkit.system.model_file import ModelFile

# How far a stranger's score may exceed their score against the twins, on long and clear speech:
# in cohort deviations where the scores are normalised, and otherwise in nats.
_DEVIATIONS, _OTHER_DEVIATIONS = {"supervector": 1.8}, 2.7
_NATS, _OTHER_NATS = {"gmm_ubm": 3.0, "cohort_gmm": 1.2}, 5.0
WIDENING = np.array([1.8, 0.8, 1.2])
"""Shares by which that margin grows for short, for blurred and for telephone speech."""

_TELEPHONE_HZ = 4500
_NOISY_DB = 32
_NARROW = 0.8  # Of the band that the model reads at the least.
_ELSEWHERE = 2.0  # A ratio for the twins from which the reference seems to lack the test's setting.
_TWINS_AS_REFERENCE = 14  # Large ratios are lowered as for a reference of so many recordings.
_FEW_ENOUGH = 64  # Up to this many speakers, each is measured against the others alone.

# Digests of some of the demo's training recordings, since a version 1 model has no history.
_DEMO_AUDIO = (0x10A4FE5216DCAC9, 0x2EC6A33D7A75E34, 0x3AD614C278B31EC)


class Evidence(NamedTuple):
    """For each speaker, the least and the most that the log-likelihood ratio may be."""

    low: Array
    high: Array

    @property
    def llr(self) -> Array:
        """The end of the range that is nearer to 0, and NaN where the range spans 0."""
        return np.where(self.low >= 0, self.low, np.where(self.high < 0, self.high, np.nan))


class Scores(NamedTuple):
    """A test's scores against some speakers, with music and the like left out of both sides."""

    voice: Array
    twins: Array
    margin: Array
    """By how much `voice` must exceed `twins` before it counts as evidence for the speaker."""


def score_voice(model: Model, speakers: Sequence[Speaker], test: Analysis) -> Scores:
    """Return all that `weigh` needs to know of each speaker."""
    unit, difficulties = margin_parts(model, speakers, test)
    return Scores(*model.score_with_twins(speakers, test), unit * (1 + WIDENING @ difficulties))


def margin_parts(model: Model, speakers: Sequence[Speaker], test: Analysis) -> tuple[Array, Array]:
    """Return each trial's least margin, and how short, blurred and narrow it is (3, trials)."""
    conditions = model.conditions(speakers, test)
    normalised, plain = np.zeros(len(speakers)), np.zeros(len(speakers))
    by_name = model.file.fusion.slopes(conditions)
    for each in (each for each in model.subsystems if each.name in by_name):
        slopes, family = by_name[each.name], each.settings.family
        if each.norm.method == "none":
            plain = np.maximum(plain, (slopes > 0) * _NATS.get(family, _OTHER_NATS))
        else:
            normalised += slopes * _DEVIATIONS.get(family, _OTHER_DEVIATIONS)
    unit = np.maximum(normalised, plain)
    seconds = np.maximum(np.minimum(conditions.enrol_seconds, conditions.test_seconds), 0.25)
    short = np.maximum(seconds**-0.5 - 0.55, 0)
    blurred = np.full(len(speakers), np.clip((13.5 - test.clarity[1]) / 5, 0, 1))
    difficulties = np.array([short, blurred, conditions.band < _TELEPHONE_HZ])
    if all(each.settings.family == "onnx" for each in model.subsystems):
        difficulties /= 5  # A pretrained network has heard such audio.
    else:
        unit[lacks_band(model.file, conditions.band)] *= 3
    if is_synthetic(model.file):  # All the demo's voices seem short and blurred.
        difficulties[:2] = 0
    return unit, difficulties


def weigh(model: Model, test: Analysis, scores: Scores, claimed: int) -> tuple[Evidence, str, int]:
    """Return the evidence for the first `claimed` speakers, and the reference's kind and size.

    All the other speakers that were scored are a speaker's reference, if they are enough.
    """
    voice, twins, margin = (each[:claimed] for each in scores)
    kind, size = "store", len(scores.voice) - 1
    if size >= MIN_PEOPLE:
        others = scores.voice
        if size <= _FEW_ENOUGH:
            others = np.array([np.delete(others, index) for index in range(claimed)])
        llr, for_twins = reference_llr(np.array([voice, twins]), others)
        # Where the model itself denies it, the others may all be of the other gender.
        low = np.where(llr < 0, llr, np.minimum(llr, voice))
        high = np.where(voice < 0, llr, low)
    elif adaptation := model.file.history.get("adaptation"):
        kind, size, for_twins = "adaptation", adaptation["recordings"], twins
        low = high = tempered(voice, size)
    else:
        beyond_twins = tempered(voice - twins - margin, _TWINS_AS_REFERENCE)
        ends = np.minimum(voice, beyond_twins), np.maximum(voice, beyond_twins)
        return Evidence(*(bounded(model.file, end) for end in ends)), "twins", 0
    # Twins that would themselves pass show a setting that the reference does not cover. In clean
    # audio that is mostly the speaker's own microphone, so less is asked there.
    is_clean = test.clarity[0] >= _NOISY_DB and test.extent.bandwidth >= _TELEPHONE_HZ
    beyond_twins = voice - twins - (0.3 if is_clean else 0.6) * margin
    low = np.where(
        (for_twins > _ELSEWHERE) & (beyond_twins < 0), np.minimum(low, beyond_twins), low
    )
    return Evidence(bounded(model.file, low), bounded(model.file, high)), kind, size


def llr_limits(file: ModelFile) -> tuple[float, float]:
    """Return the least and the greatest log ratio that the calibration trials can bear out.

    N non-target trials cannot show that something happens less than once in N, and so for targets.
    """
    if adaptation := file.history.get("adaptation"):
        return -math.log(100), math.log(adaptation["pairs"] + 1)
    trials = file.history.get("calibration") or {}
    if not trials.get("nontarget_trials"):  # A version 1 model does not say.
        recordings = len(file.training_digests) or 100
        return -math.log(min(recordings, 300) + 1), math.log(min(recordings, 1000) + 1)
    # Many trials of the same few people are not independent.
    people = others = trials["speakers"]
    if trials["source"] == "background":
        others = file.history["training"]["speakers"]
    targets = min(trials["target_trials"], 20 * people)
    return -math.log(targets + 1), math.log(min(trials["nontarget_trials"], people * others) + 1)


def bounded(file: ModelFile, llr: Array) -> Array:
    """Return `llr` within `llr_limits`."""
    return np.clip(llr, *llr_limits(file))


def why_no_ratios(file: ModelFile) -> str | None:
    """Return why a model claims no likelihood ratio at all, if it claims none."""
    remedy = (
        "adapt it with `svkit adapt MODEL DIR NEW_MODEL`, recalibrate it with "
        "`run.sh --model MODEL --dev-corpus DIR`, or give a threshold for the score"
    )
    if not file.fusion.calibrated:
        return f"the model is not calibrated, so its scores are no likelihood ratios; {remedy}"
    run = file.history.get("evaluation") or {}
    if (run.get("cllr") or 0) >= 1 or (run.get("over_99") or 0) > 0.05:
        return (
            f"the model's own run found that its ratios mislead (Cllr {run['cllr']:.2f}, and "
            f"{run['over_99']:.0%} of strangers got over 99%); {remedy}"
        )
    return None


def is_synthetic(file: ModelFile) -> bool:
    """Return whether the model was trained on the demo's synthetic voices."""
    if file.history:
        return bool(file.history.get("synthetic"))
    return not file.training_digests.isdisjoint(_DEMO_AUDIO)


def lacks_band(file: ModelFile, bandwidth: Array | float) -> Array:
    """Return whether audio is much narrower than even the model's narrowest subsystem reads."""
    return np.less(bandwidth, _NARROW * file.conf.fallback.front_end.features.top_frequency)
