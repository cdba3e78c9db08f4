"""Evaluating systems on a trial list: overall, by gender and condition, and against each other."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.errors import some_of
from svkit.metrics.bootstrap import MIN_PEOPLE, SpeakerBootstrap
from svkit.metrics.summary import why_unmeasurable
from svkit.report.measure import Measured, Results, interval, measure, unmeasured
from svkit.report.options import ReportOptions
from svkit.report.scored import ScoredTrials
from svkit.report.thresholds import fix_thresholds
from svkit.report.wording import calibration_fault

__all__ = ["Results", "ScoredTrials", "System", "compare", "evaluate", "evaluate_systems"]

_FEW_SPEAKERS = 20
_FEW_ERRORS = 30  # Doddington's rule: a rate that rests on 30 errors is known to about 30%.
_COMPARED = (
    "eer",
    "eer_rocch",
    "eer_gender_mean",
    "min_dcf",
    "act_dcf",
    "cllr",
    "min_cllr",
    "hter",
)


class System(NamedTuple):
    """A system's scores and how to measure them; `dev` fixes the HTER's threshold."""

    scored: ScoredTrials
    options: ReportOptions
    dev: ScoredTrials | None = None
    calibrated: bool = False


def evaluate(
    scored: ScoredTrials,
    options: ReportOptions,
    dev: ScoredTrials | None = None,
    *,
    seed: int = 0,
    calibrated: bool = False,
) -> Results:
    """Return one system's results, as JSON can hold them."""
    return _evaluate([System(scored, options, dev, calibrated)], seed)[0].figures


def evaluate_systems(
    systems: Mapping[str, ScoredTrials],
    options: ReportOptions,
    devs: Mapping[str, ScoredTrials],
    *,
    seed: int = 0,
    calibrated: bool = False,
) -> Results:
    """Return the results of `systems` that scored the same trials, and every pair's differences."""
    listed = [System(each, options, devs.get(name), calibrated) for name, each in systems.items()]
    named = dict(zip(systems, _evaluate(listed, seed), strict=True))
    return {
        "systems": [{"name": name} | system.figures for name, system in named.items()],
        "comparisons": [
            {"first": a, "second": b} | _differences(named[a], named[b], options.confidence)
            for a, b in itertools.combinations(named, 2)
        ],
    }


def compare(systems: Sequence[System], baseline: int, *, seed: int = 0) -> list[Results]:
    """Return the results of `systems` that scored the same trials, in the same order.

    All but `systems[baseline]` hold their paired differences from it, under `against_baseline`.
    """
    measured = _evaluate(systems, seed)
    base, confidence = measured[baseline], systems[baseline].options.confidence
    return [
        each.figures
        | {"against_baseline": None if each is base else _differences(base, each, confidence)}
        for each in measured
    ]


def _evaluate(systems: Sequence[System], seed: int) -> list[Measured]:
    shared = systems[0].scored
    trials = shared.trials
    decisions, notes = zip(*(_decide(*system[:3]) for system in systems), strict=True)

    def on(chosen: Array | slice) -> list[Measured]:
        enrol = trials.enrol[chosen]
        target = None if trials.target is None else trials.target[chosen]
        if target is None or why_unmeasurable(target):
            return [Measured(unmeasured(len(enrol), target), {}, {}) for _ in systems]
        # Every system sees the same resamplings, which is what pairs their differences.
        bootstrap = SpeakerBootstrap(
            shared.people.enrol,
            shared.people.test,
            enrol,
            trials.test[chosen],
            target,
            resamples=max(system.options.resamples for system in systems),
            seed=seed,
        )
        return [
            measure(
                system.scored.scores[chosen],
                target,
                None if accepted is None else accepted[chosen],
                bootstrap,
                system.options,
            )
            for system, accepted in zip(systems, decisions, strict=True)
        ]

    def with_genders(mask: Array | None) -> list[Measured]:
        whole = on(slice(None) if mask is None else mask)
        parts = {g: of if mask is None else of & mask for g, of in shared.gender_masks.items()}
        _attach(whole, "by_gender", {g: on(part) for g, part in parts.items() if part.any()})
        for measured, system in zip(whole, systems, strict=True):
            _add_gender_mean(measured, system.options.confidence)
        return whole

    overall = with_genders(None)
    by_condition = {name: with_genders(mask) for name, mask in shared.conditions.items()}
    _attach(overall, "by_condition", by_condition)
    for (figures, _, _), system, note in zip(overall, systems, notes, strict=True):
        fault = calibration_fault(figures) if system.calibrated else None
        figures.update(
            num_trials=len(trials),
            confidence=system.options.confidence,
            speakers_inferred=not shared.knows_speakers,
            fixed_thresholds=note["fixed_thresholds"],
            warnings=[fault] if fault else [],
        )
        figures["warnings"] += _cautions(shared, figures, system.options) + note["warnings"]
    return overall


def _attach(wholes: list[Measured], group: str, parts: Mapping[str, list[Measured]]) -> None:
    """File each system's `parts` in its whole, under the key `group`."""
    for index, whole in enumerate(wholes):
        whole.parts[group] = {name: part[index] for name, part in parts.items()}
        whole.figures[group] = {name: part[index].figures for name, part in parts.items()}


def _add_gender_mean(whole: Measured, confidence: float) -> None:
    genders = [
        part for part in whole.parts["by_gender"].values() if part.figures["eer"] is not None
    ]
    whole.figures["eer_gender_mean"] = None
    if len(genders) == 2:
        whole.figures["eer_gender_mean"] = sum(part.figures["eer"] for part in genders) / 2
        female, male = (part.resampled.get("eer", np.empty(0)) for part in genders)
        if count := min(len(female), len(male)):
            whole.resampled["eer_gender_mean"] = means = (female[:count] + male[:count]) / 2
            whole.figures["intervals"]["eer_gender_mean"] = interval(means, confidence)


def _decide(
    scored: ScoredTrials, options: ReportOptions, dev: ScoredTrials | None
) -> tuple[Array | None, Results]:
    """Return which trials the thresholds fixed in advance accept, and what to report of them."""
    fixed = fix_thresholds(scored, options, dev)
    warnings = []
    if fixed is None:
        if dev is not None:
            reason = why_unmeasurable(dev.trials.target)
            warnings.append(f"The development set fixes no threshold: {reason}.")
        return None, {"fixed_thresholds": None, "warnings": warnings}
    thresholds, others = fixed.per_model(scored)
    scoped = fixed.source == "development" and options.threshold_scope != "global"
    if others and (fixed.specific or scoped):
        cause = "none is given for them or their gender"
        if scoped:
            whom = "their gender" if options.threshold_scope == "gender" else "them"
            cause = f"the development set has no trials of both kinds for {whom}"
        warnings.append(
            f"{len(others):,} of {len(thresholds):,} models ({some_of(others)}) "
            f"use the global threshold, because {cause}."
        )
    accepted = scored.scores >= thresholds.take(scored.trials.enrol)
    return accepted, {"fixed_thresholds": dataclasses.asdict(fixed), "warnings": warnings}


def _cautions(scored: ScoredTrials, figures: Results, options: ReportOptions) -> list[str]:
    """Return the reasons to distrust the overall figures."""
    if reason := why_unmeasurable(scored.trials.target):
        return [f"No error rate was measured: {reason}."]
    found = []
    speakers = figures["num_target_speakers"]
    if options.resamples and speakers < MIN_PEOPLE:
        found.append(
            f"There are no confidence intervals: they need {MIN_PEOPLE} speakers with target "
            f"trials, and this list has {speakers}."
        )
    elif options.resamples and speakers < _FEW_SPEAKERS:
        found.append(
            f"Only {speakers} speakers have target trials, so the intervals themselves are rough."
        )
    errors = round(figures["eer"] * min(figures["num_target"], figures["num_nontarget"]))
    if errors < _FEW_ERRORS:
        found.append(
            f"The equal error rate rests on few errors ({errors} of the rarer kind, where "
            f"{_FEW_ERRORS} make a steady figure); other recordings may give a very different one."
        )
    if scored.gender_masks and (unknown := np.count_nonzero(scored.model_genders == "")):
        found.append(f"Results by gender leave out the {unknown:,} models that have none.")
    return found


def _differences(first: Measured, second: Measured, confidence: float) -> Results:
    """Return `second - first` for each figure, with its interval and two-sided p-value."""
    found: Results = {}
    for name in _COMPARED:
        if first.figures.get(name) is None or second.figures.get(name) is None:
            continue
        difference = second.figures[name] - first.figures[name]
        found[name] = {"difference": difference, "interval": None, "p_value": None}
        if name in first.resampled:
            # Rounding keeps float32's noise from telling equal systems apart.
            resampled = (second.resampled[name] - first.resampled[name]).round(7)
            rarer = int(min(np.count_nonzero(resampled <= 0), np.count_nonzero(resampled >= 0)))
            found[name]["interval"] = interval(resampled, confidence)
            found[name]["p_value"] = min(1.0, 2 * (rarer + 1) / (len(resampled) + 1))
    for group, parts in first.parts.items():
        theirs = second.parts[group]
        found[group] = {name: _differences(parts[name], theirs[name], confidence) for name in parts}
    return found
