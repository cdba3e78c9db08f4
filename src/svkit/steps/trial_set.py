"""A trial list checked against the models and recordings: what is unusable, and what has leaked."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.data.handover import Notes, read_notes, resolve_names
from svkit.data.tables import read_table
from svkit.errors import SvkitError, some_of
from svkit.io.trials import Trials, read_trials
from svkit.run.context import Context
from svkit.steps.comparison import Comparison
from svkit.steps.models import Enrolled, Enrolment
from svkit.steps.speech import Speech, Usable
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrialSet:
    """The trials that can be scored, in the list's order, and how many others there were.

    The comparison's models and tests run parallel to the names of `trials`.
    """

    path: Path
    trials: Trials
    comparison: Comparison
    skipped: int
    notes: Notes
    shared_speakers: str
    """The conf's `protocol.shared_speakers`, or `allow` if the protocol calls for that."""

    @classmethod
    def select(cls, context: Context, path: Path, enrolment: Enrolment, test: Speech) -> TrialSet:
        """Read a list. Unless it was generated, an unusable file that it needs stops the run."""
        listed, notes = read_trials(path), read_notes(path.parent)
        by_name = {model.name: model for model in enrolment.models}
        everyone = by_name.keys() | enrolment.faults.keys()
        names = resolve_names(
            listed.enrol_names, enrolment.aliases, everyone, "model", "the enrolment"
        )
        aliases = read_table(test.path / "aliases")
        keys = resolve_names(listed.test_names, aliases, test.known, "utterance", str(test.path))
        may_skip = notes.generated or context.skip_unusable
        if not may_skip:
            needed = {f: why for name in names for f, why in enrolment.faults.get(name, {}).items()}
            _refuse_unusable(
                path, needed | {test.labels[k]: test.faults[k] for k in keys if k in test.faults}
            )

        models = [by_name.get(name) for name in names]
        keep = np.array([model is not None for model in models])[listed.enrol]
        keep &= np.array([key in test.usable for key in keys])[listed.test]
        repeats = keep & _in_own_enrolment(models, [test.usable.get(key) for key in keys], listed)
        if repeats.any():
            found = (
                f"{repeats.sum():,} trials test audio that is identical to audio of their own "
                f"enrolment: {listed.describe(np.flatnonzero(repeats))}"
            )
            if not may_skip:
                raise SvkitError(f"{path}: {found}; remove them, or add --skip-unusable")
            log.warning("%s. They are skipped.", found)
        keep &= ~repeats
        if not keep.any():
            raise SvkitError(f"no trial of {path} has usable recordings on both sides")

        trials = listed.subset(keep).compact()
        used = [by_name[names[i]] for i in np.unique(listed.enrol[keep])]
        keys = [keys[i] for i in np.unique(listed.test[keep])]
        comparison = Comparison(used, test, keys, trials.enrol, trials.test)
        policy = "allow" if notes.shared_speakers else context.conf.run.protocol.shared_speakers
        return cls(path, trials, comparison, len(listed) - len(trials), notes, policy)

    def recordings(self) -> list[Usable]:
        """Return the recordings that the trials use."""
        each = self.comparison
        enrolled = (recording for model in each.models for recording in model.recordings)
        return [*enrolled, *(each.tests.usable[key] for key in each.test_keys)]

    def test_speakers(self) -> list[str]:
        return [self.comparison.tests.known[key].speaker for key in self.comparison.test_keys]

    def people(self) -> list[str]:
        """Return everybody who speaks in the trials."""
        return sorted({*(model.person for model in self.comparison.models), *self.test_speakers()})

    def refuse_same_audio(self, others: Iterable[int], what: str) -> None:
        """Stop if audio of the trials is among the digests `others`."""
        others = set(others)
        leaked = {each.label for each in self.recordings() if each.audio_number in others}
        if leaked and self.shared_speakers != "allow":
            raise SvkitError(
                f"{len(leaked):,} recordings that {self.path} uses are identical to {what} "
                f"recordings, which would flatter the result: {some_of(sorted(leaked))}. Remove "
                "them from one side (`svkit check` lists duplicates), or if the protocol calls for "
                "it, --set protocol.shared_speakers=allow"
            )

    def refuse_same_people(self, shared: Sequence[str]) -> None:
        """Stop if the background was trained on speakers who are also evaluated."""
        who = f"{len(shared):,} speaker{'s' * (len(shared) > 1)} ({some_of(shared)})"
        if shared and self.shared_speakers not in ("allow", "namesakes"):
            raise SvkitError(
                f"the background or model was trained on {who} of {self.path}, which would make "
                "the error rates too good; remove their trials; if only the names are the same, "
                "--set protocol.shared_speakers=namesakes; to accept the leak, "
                "--set protocol.shared_speakers=allow"
            )
        if shared and self.shared_speakers == "allow" and not self.notes.warnings:
            text = f"The training and evaluation data share {who}: the error rates are optimistic."
            log.warning(create_warning("shared_speakers", text, speakers=len(shared)))


def _refuse_unusable(path: Path, needed: Mapping[str, str]) -> None:
    if needed:
        lines = "".join(f"\n  {name}: {needed[name]}" for name in sorted(needed))
        raise SvkitError(
            f"the trials need {len(needed):,} recordings that cannot be used:{lines}\n"
            f"Repair them, or add --skip-unusable to leave out the trials of {path} that need them"
        )


def _in_own_enrolment(
    models: Sequence[Enrolled | None], tests: Sequence[Usable | None], trials: Trials
) -> Array:
    """Return which trials test the same samples as one of their model's recordings."""
    numbers: dict[str, int] = {}
    enrolled = [
        numbers.setdefault(recording.digest, len(numbers)) * len(models) + index
        for index, model in enumerate(models)
        for recording in (model.recordings if model else ())
    ]
    tested = np.array([numbers.get(test.digest, -1) if test else -1 for test in tests], np.int64)
    return np.isin(tested[trials.test] * len(models) + trials.enrol, enrolled)
