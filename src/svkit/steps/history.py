"""What a model file remembers of the run that made it; `svkit info` prints it."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from importlib.metadata import version
from typing import Any

import numpy as np

from svkit.arrays import Array
from svkit.metrics.summary import compute_metrics, why_unmeasurable
from svkit.steps.background import Background
from svkit.steps.raw_scores import Listed
from svkit.system.fusion import Examples
from svkit.warning_codes import summarise_warnings


def described_examples(examples: Examples) -> dict[str, int]:
    """Return how much evidence a calibration rests on."""
    targets = int(examples.target.sum())
    return {
        "speakers": len(np.unique(examples.speakers[examples.target])),
        "target_trials": targets,
        "nontarget_trials": len(examples.target) - targets,
    }


def calibration_phrase(origin: Mapping[str, Any]) -> str:
    """Return the calibration data in a few words, for the report."""
    if not origin.get("source"):
        return "the data of the given model"
    how = ", by cross-fitting" if origin["source"] == "background" else ""
    return f"{origin['speakers']:,} speakers of {origin['corpus'] or 'the development set'}{how}"


def run_history(
    background: Background,
    calibration: Mapping[str, Any] | None,
    evaluation: Listed,
    scores: Array,
    warnings: Sequence[str],
) -> dict[str, Any]:
    """Return a new model's history, or that of a given model after its recalibration."""
    training, facts = background.training, evaluation.scored.files.facts()
    history: dict[str, Any] = {
        "synthetic": facts.synthetic,
        "training": {
            "corpus": training.corpus,
            "speakers": len(training.speakers),
            "recordings": len(training.audio),
            "hours": training.hours,
        },
        "made_from": [],
    }
    if given := background.model:
        history = {"training": None} | given.history
        history.pop("warnings", None)
        # The new calibration replaces the adapted one, but the adapted cohort stays.
        if adaptation := history.pop("adaptation", None):
            history["cohort_adaptation"] = adaptation
        history["synthetic"] = facts.synthetic or history.get("synthetic", False)
        history["made_from"] = [given.fingerprint, *history.get("made_from", [])]
    return history | {
        "date": date.today().isoformat(),
        "svkit": version("svkit"),
        "warning_codes": summarise_warnings(warnings),
        "calibration": calibration,
        "evaluation": _measured(evaluation.trials.target, scores, facts.corpus),
    }


def _measured(target: Array | None, scores: Array, corpus: str) -> dict[str, Any] | None:
    """Return how the final scores fared as likelihood ratios, if the trials can tell."""
    if target is None or why_unmeasurable(target):
        return None
    metrics = compute_metrics(scores, target)
    return {
        "corpus": corpus,
        "target_trials": int(target.sum()),
        "nontarget_trials": int((~target).sum()),
        "cllr": metrics.cllr,
        "min_cllr": metrics.min_cllr,
        "false_accepts": float(np.mean(scores[~target] >= 0)),
        "false_rejects": float(np.mean(scores[target] < 0)),
        "over_99": float(np.mean(scores[~target] >= math.log(99))),
    }
