"""Thresholds that are fixed before the evaluation scores are seen, for the HTER."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError, some_of
from svkit.metrics.roc import Roc
from svkit.metrics.summary import why_unmeasurable
from svkit.report.options import ReportOptions
from svkit.report.scored import ScoredTrials


@dataclass(frozen=True)
class FixedThresholds:
    """A model takes the threshold under its name, else its gender's, else the global one."""

    source: Literal["given", "development"]
    threshold: float | None
    specific: dict[str, float] = field(default_factory=dict)

    def per_model(self, scored: ScoredTrials) -> tuple[Array, list[str]]:
        """Return each enrolment name's threshold, and the names that took the global one."""
        names = scored.trials.enrol_names
        own = [
            self.specific.get(name, self.specific.get(gender))
            for name, gender in zip(names, scored.model_genders.tolist(), strict=True)
        ]
        others = sorted(name for name, value in zip(names, own, strict=True) if value is None)
        if others and self.threshold is None:
            raise SvkitError(
                f"no threshold is given for {len(others):,} models ({some_of(others)}); "
                "list them or their gender, or give a global threshold too"
            )
        return np.array([self.threshold if value is None else value for value in own]), others


def fix_thresholds(
    scored: ScoredTrials, options: ReportOptions, dev: ScoredTrials | None
) -> FixedThresholds | None:
    """Return the thresholds that were given, else those of the development set, if it has any."""
    if options.threshold is not None or scored.thresholds:
        return FixedThresholds("given", options.threshold, dict(scored.thresholds))
    if dev is None or why_unmeasurable(dev.trials.target):
        return None

    def place(chosen: Array | slice) -> float:
        roc = Roc(dev.scores[chosen], dev.target[chosen])
        return roc.eer_threshold() if options.threshold_rule == "eer" else roc.min_dcf(0.5, 1, 1)[1]

    groups: dict[str, Array] = {}
    if options.threshold_scope == "gender":
        groups = dev.gender_masks
    elif options.threshold_scope == "target":
        names, model = dev.trials.enrol_names, dev.trials.enrol
        ends = np.cumsum(np.bincount(model, minlength=len(names)))[:-1]
        groups = dict(zip(names, np.split(np.argsort(model), ends), strict=True))
    specific = {
        name: place(groups[name])
        for name in sorted(groups)
        if not why_unmeasurable(dev.target[groups[name]])
    }
    return FixedThresholds("development", place(slice(None)), specific)
