"""The end of stage 2: stop now, rather than after training, if stage 5 would refuse the trials."""

from pathlib import Path

from svkit.run.context import Context
from svkit.steps.models import Enrolment
from svkit.steps.speech import Speech
from svkit.steps.trial_set import TrialSet


def check_trials(context: Context, enrol: Path, test: Path, path: Path, train: Path | None) -> None:
    enrolment, _ = Enrolment.of_speakers(context, Speech.open(context, enrol))
    trials = TrialSet.select(context, path, enrolment, Speech.open(context, test))
    if train:
        training = Speech.open(context, train).usable.values()
        trials.refuse_same_audio((each.audio_number for each in training), "training")
