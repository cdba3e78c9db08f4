"""Trials between models and test recordings, scored by one subsystem at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svkit.arrays import Array
from svkit.steps.cohort import Cohort
from svkit.steps.job_set import JobSet
from svkit.steps.models import Enrolled
from svkit.steps.speech import Speech
from svkit.steps.trained import Trained
from svkit.system.chain import RawScores
from svkit.system.conditions import Conditions


@dataclass(frozen=True)
class Comparison:
    """Trial i is `models[model[i]]` against the recording `test_keys[test[i]]` of `tests`."""

    models: Sequence[Enrolled]
    tests: Speech
    test_keys: Sequence[str]
    model: Array
    test: Array

    @cached_property
    def conditions(self) -> Conditions:
        tests = [self.tests.usable[key].extent for key in self.test_keys]
        return Conditions.of_trials([m.extent for m in self.models], tests, self.model, self.test)

    @property
    def people(self) -> Array:
        """A number for the enrolled person of each trial."""
        return np.unique([model.person for model in self.models], return_inverse=True)[1][
            self.model
        ]

    def sides(
        self, trained: Trained, chosen: Array, models_of: Callable[[list[Enrolled]], JobSet]
    ) -> Sides:
        """Return what the trials in the mask `chosen` compare; `models_of` finds the models."""
        models, model = np.unique(self.model[chosen], return_inverse=True)
        tests, test = np.unique(self.test[chosen], return_inverse=True)
        frames = self.tests.frames_of(trained.subsystem.name, (self.test_keys[i] for i in tests))
        return Sides(trained, models_of([self.models[i] for i in models]), frames, model, test)


@dataclass(frozen=True)
class Sides:
    """Trial i is `models[model[i]]` against the recording `frames[test[i]]`."""

    trained: Trained
    models: JobSet
    frames: JobSet
    model: Array
    test: Array

    def scores(self, scratch: bool = False) -> Array:
        return self.trained.score(self.models, self.frames, self.model, self.test, scratch)

    def with_moments(self, scores: Array, cohort: Cohort, in_background: bool = False) -> RawScores:
        """Return the trials' raw `scores` together with what normalises them."""
        return RawScores(
            scores,
            cohort.model_moments(self.models, in_background)[self.model],
            cohort.test_moments(self.frames, in_background)[self.test],
        )
