"""Score directories, the out-dirs of stages 5 and 6, and what they say of their trials."""

import json
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from svkit.data.handover import read_conditions
from svkit.errors import SvkitError
from svkit.io.trials import read_scores, read_trials, write_trials
from svkit.report.scored import ScoredTrials
from svkit.run.cache import read_json
from svkit.run.digests import digest, file_digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import STEP_FILE, Record, record_of

LIST_FILES = ("trials", "trials.json", "trial2cond")
"""What stage 5 writes about its trials, and stage 6 passes on."""
CALIBRATION = "calibration.json"


@dataclass(frozen=True)
class TrialFacts:
    """The content of `trials.json`."""

    enrolled: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """The person and gender behind each enrolment name."""
    tested: dict[str, str] = field(default_factory=dict)
    """The person behind each test name."""
    skipped: int = 0
    """The trials of the list that could not be scored."""
    synthetic: bool = False
    corpus: str = ""


@dataclass(frozen=True)
class CalibrationFacts:
    """The content of `calibration.json`, in phrases for the report."""

    calibrated: bool = False
    data: str = ""
    model: str = ""


@dataclass(frozen=True)
class ScoreDir:
    """Score files with their trial list. Those of another toolkit have no `record`."""

    path: Path
    record: Record | None
    trials_path: Path

    @classmethod
    def open(cls, path: Path, step: str, trials: Path | None = None) -> ScoreDir:
        """`trials` is the list to use if the directory holds none."""
        record = record_of(path, step)
        if not path.is_dir():
            raise SvkitError(f"{path} is a file; give the directory that holds the score files")
        listed = path / "trials" if (path / "trials").exists() else trials
        if not listed:
            raise SvkitError(f"{path} holds no file `trials`; put the list there, or add --trials")
        return cls(path, record, listed)

    @property
    def identity(self) -> str:
        files = (f for f in sorted(self.path.glob("[!.]*")) if f.name != STEP_FILE)
        return digest([[file.name, file_digest(file)] for file in (*files, self.trials_path)])

    @property
    def remarks(self) -> Remarks:
        return self.record.remarks if self.record else Remarks()

    def facts(self, prefix: str = "") -> TrialFacts:
        return TrialFacts(**read_json(self.path / f"{prefix}trials.json") or {})

    @property
    def calibration(self) -> CalibrationFacts:
        return CalibrationFacts(**read_json(self.path / CALIBRATION) or {})

    def copy_lists(self, directory: Path, prefix: str) -> None:
        """Put the trial list, and what is known of it, into `directory`."""
        write_trials(directory / f"{prefix}trials", read_trials(self.trials_path))
        for name in LIST_FILES[1:]:
            if (self.path / name).exists():
                shutil.copyfile(self.path / name, directory / f"{prefix}{name}")

    def final_scores(self, prefix: str = "") -> ScoredTrials:
        """Return the trials with the scores in `scores.txt`, or with a prefix `dev_scores.txt`."""
        trials = read_trials(self.path / f"{prefix}trials" if prefix else self.trials_path)
        scored = ScoredTrials(trials, read_scores(self.path / f"{prefix}scores.txt", trials))
        if (conditions := self.path / f"{prefix}trial2cond").exists():
            scored = replace(scored, conditions=read_conditions(conditions, trials))
        facts = self.facts(prefix)
        if not (
            facts.enrolled.keys() >= {*trials.enrol_names}
            and facts.tested.keys() >= {*trials.test_names}
        ):
            return scored
        people, genders = zip(*(facts.enrolled[name] for name in trials.enrol_names), strict=True)
        tested = [facts.tested[name] for name in trials.test_names]
        return replace(scored, enrol_speakers=people, test_speakers=tested, genders=genders)

    def development_scores(self) -> ScoredTrials | None:
        return self.final_scores("dev_") if (self.path / "dev_scores.txt").exists() else None


def write_json(path: Path, facts: Any) -> None:
    path.write_text(json.dumps(vars(facts)))
