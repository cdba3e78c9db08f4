"""The out-dir of stage 5, as stage 6 reads it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.calibration.norm import unit_moments
from svkit.errors import SvkitError, some_of
from svkit.io.trials import Trials, read_scores, read_trials
from svkit.run.context import Context
from svkit.run.digests import digest
from svkit.steps.cohort import Cohort
from svkit.steps.models import Models
from svkit.steps.score import sides
from svkit.steps.scores import ScoreDir
from svkit.steps.speech import Speech
from svkit.steps.trial_set import TrialSet
from svkit.system.chain import RawScores, Score
from svkit.system.conditions import Conditions
from svkit.system.conf import Subsystem, resolve

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    """Raw score files and, if svkit made them, the models and tests that normalising needs."""

    files: ScoreDir
    models: Models | None = None
    test: Speech | None = None

    @classmethod
    def open(cls, context: Context, files: ScoreDir) -> Scored:
        if not (record := files.record):
            return cls(files)
        background, models_path, test_path = (
            record.source(files.path, role) or Path() for role in ("background", "models", "test")
        )
        models = Models.open(context, models_path, background)
        record.require_unchanged(files.path, "models", models.identity)
        test = models.background.read(context, test_path)
        record.require_unchanged(files.path, "test", test.identity)
        if stray := [file for file in files.path.glob("*.txt") if file.name not in record.files]:
            raise SvkitError(
                f"{some_of(map(str, stray))} is of no subsystem of the conf; to fuse it with the "
                "others, copy the score files and `trials` into a directory of their own"
            )
        return cls(files, models, test)

    @property
    def identity(self) -> str:
        return digest([self.files.identity, *(x and x.identity for x in (self.models, self.test))])

    @property
    def subsystems(self) -> list[Subsystem]:
        """Scores from elsewhere count as one subsystem for each file."""
        if self.models:
            return self.models.background.subsystems
        names = sorted(file.stem for file in self.files.path.glob("[!.]*.txt"))
        if not names:
            raise SvkitError(f"{self.files.path} holds no score file; name each NAME.txt")
        return list(resolve([{"subsystems": {name: {} for name in names}}]).subsystems)

    @property
    def is_edited(self) -> bool:
        """Whether the user has changed scores or models that svkit made."""
        record = self.files.record
        edited = record.edited(self.files.path) if record else []
        return any(name.endswith(".txt") for name in edited) or bool(
            self.models and self.models.is_edited
        )

    def listed(self, context: Context) -> Listed:
        """Read the trial list."""
        if not (self.models and self.test):
            trials = read_trials(self.files.trials_path)
            zeros = np.zeros(len(trials))
            return Listed(
                self, trials, Conditions(zeros, zeros, zeros, zeros + 1), trials.enrol, None
            )
        # Stage 5 has left out what cannot be scored.
        context = replace(context, skip_unusable=True)
        found = TrialSet.select(context, self.files.trials_path, self.models.enrolment, self.test)
        return Listed(
            self, found.trials, found.comparison.conditions, found.comparison.people, found
        )


@dataclass(frozen=True)
class Listed:
    """The trials of a score directory. Every array has one value a trial."""

    scored: Scored
    trials: Trials
    conditions: Conditions
    people: Array
    """A number for the enrolled person."""
    trial_set: TrialSet | None

    def score_function(self, cohorts: Mapping[str, Cohort]) -> Score:
        """Return the chain's source of raw scores: the files, with the moments of `cohorts`."""
        models, trial_set = self.scored.models, self.trial_set

        def score(subsystem: Subsystem, chosen: Array) -> RawScores:
            name, file = subsystem.name, self.scored.files.path / f"{subsystem.name}.txt"
            if not (models and trial_set):
                moments = unit_moments(len(self.trials))
                return RawScores(read_scores(file, self.trials), moments, moments)
            scores = np.empty(len(chosen))
            in_file = models.background.subsystems_for(self.conditions).get(name, chosen & False)
            if in_file.any():
                scores[in_file] = read_scores(file, self.trials.subset(in_file))
            # Calibration may want a narrower band of a trial than the one that stage 5 scored.
            if (more := chosen & ~in_file).any():
                scores[more] = sides(models, trial_set, name, more).scores()
            return sides(models, trial_set, name, chosen).with_moments(
                scores[chosen], cohorts[name]
            )

        return score
