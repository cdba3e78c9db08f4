"""A scored trial list, with what is known about its speakers and conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.io.trials import Trials
from svkit.metrics.people import infer_people

GENDERS = {"f": "female", "m": "male"}


class People(NamedTuple):
    """The person of each enrolment name and test name, as an index into `names`."""

    enrol: Array
    test: Array
    names: list[str]


@dataclass(frozen=True, eq=False)
class ScoredTrials:
    """Trials with one score each.

    `enrol_speakers` and `genders` run parallel to the enrolment names, and `test_speakers` to the
    test names. `conditions` are masks over the trials. `thresholds` are fixed in advance, by model
    name or by gender.
    """

    trials: Trials
    scores: Array
    enrol_speakers: Sequence[str] | None = None
    test_speakers: Sequence[str] | None = None
    genders: Sequence[str | None] | None = None
    conditions: Mapping[str, Array] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.scores.shape != (len(self.trials),):
            raise ValueError(f"scores {self.scores.shape} do not fit {len(self.trials)} trials")
        if bad := np.count_nonzero(~np.isfinite(self.scores)):
            raise SvkitError(f"{bad:,} of {len(self.scores):,} scores are not finite")

    @property
    def target(self) -> Array:
        """Return the labels, which the caller has checked for."""
        if self.trials.target is None:
            raise ValueError("these trials have no labels")
        return self.trials.target

    @property
    def knows_speakers(self) -> bool:
        """Return whether people were given, and need not be inferred."""
        return self.enrol_speakers is not None and self.test_speakers is not None

    @cached_property
    def people(self) -> People:
        """People are numbered by name, so that resampling does not depend on line order."""
        trials = self.trials
        if self.enrol_speakers is not None and self.test_speakers is not None:
            return _numbered(self.enrol_speakers, self.test_speakers)
        items = _numbered(trials.enrol_names, trials.test_names)
        person = infer_people(items.enrol, items.test, trials.enrol, trials.test, self.target)
        return People(person[items.enrol], person[items.test], items.names)

    @cached_property
    def gender_masks(self) -> dict[str, Array]:
        """The trials of each gender that occurs; a trial has its enrolment's gender."""
        of_model = {gender: np.equal(self.model_genders, gender) for gender in GENDERS}
        return {
            gender: mask.take(self.trials.enrol) for gender, mask in of_model.items() if mask.any()
        }

    @cached_property
    def model_genders(self) -> Array:
        """The gender of each enrolment name, or an empty string."""
        known = [None] * len(self.trials.enrol_names) if self.genders is None else self.genders
        return np.array([gender or "" for gender in known], dtype=str)


def _numbered(enrol: Sequence[str], test: Sequence[str]) -> People:
    """Number the distinct names of both sides in sorted order."""
    names = sorted(dict.fromkeys([*enrol, *test]))
    number = dict(zip(names, range(len(names)), strict=True))
    sides = [np.fromiter(map(number.get, side), np.int32, len(side)) for side in (enrol, test)]
    return People(sides[0], sides[1], names)
