"""Stage 5: from models, a data directory and trials to each subsystem's raw scores."""

import logging
import shutil
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.data.handover import read_notes
from svkit.io.trials import write_scores, write_trials
from svkit.run.cache import Request
from svkit.run.context import Context
from svkit.run.digests import file_digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import run_step
from svkit.steps.background import Background
from svkit.steps.comparison import Sides
from svkit.steps.feature_tables import write_scp
from svkit.steps.models import Models, scp_name
from svkit.steps.scores import TrialFacts, write_json
from svkit.steps.trial_set import TrialSet
from svkit.system.model_file import speaker_digests

log = logging.getLogger(__name__)


def score(
    context: Context, models_path: Path, test: Path, path: Path, out: Path, background: Path | None
) -> None:
    """Score the trials in `path`. `out/<subsystem>.txt` has those whose band is the subsystem's."""
    models = Models.open(context, models_path, background)
    data = models.background.read(context, test)
    conditions = path.with_name("trial2cond" if path.name == "trials" else f"{path.name}2cond")

    def build(directory: Path) -> dict[str, list[str]]:
        models.background.warn_of_mixed_features(data)
        trials = TrialSet.select(context, path, models.enrolment, data)
        _refuse_leaks(trials, models.background)
        for warning in trials.notes.warnings:
            log.warning(warning)
        archives: dict[str, list[str]] = {}
        for name, chosen in models.background.subsystems_for(trials.comparison.conditions).items():
            own = sides(models, trials, name, chosen)
            write_scores(directory / f"{name}.txt", trials.trials.subset(chosen), own.scores())
            if own.trained.subsystem.family.has_vectors:
                entry = own.trained.vectors(data.frames[name])
                archives |= write_scp(directory, scp_name(context.conf, name, "vectors"), entry)
        write_trials(directory / "trials", trials.trials)
        write_json(directory / "trials.json", _facts(trials))
        if conditions.exists():
            shutil.copyfile(conditions, directory / "trial2cond")
        skipped = f", and skipped {trials.skipped:,}" if trials.skipped else ""
        log.info("Scored %s trials of %s%s", f"{len(trials.trials):,}", path, skipped)
        return archives

    settings = {each.name: each.family_settings("score") for each in models.background.subsystems}
    settings["protocol"] = {"shared_speakers": context.conf.run.protocol.shared_speakers}
    lists = path, conditions, path.with_name("protocol.json"), test / "aliases"
    inputs = [models.identity, data.identity, [*map(file_digest, lists)], context.skip_unusable]
    remarks = Remarks.joined(
        [models.remarks, Remarks([], read_notes(path.parent).excluded), data.remarks]
    )
    sources = {
        "background": (models.background.path, models.background.identity),
        "models": (models_path, models.identity),
        "test": (test, data.identity),
    }
    run_step(
        context,
        Request("score", f"the scores of {path}", settings, inputs),
        out,
        build,
        remarks,
        sources,
    )


def sides(models: Models, trials: TrialSet, subsystem: str, chosen: Array) -> Sides:
    """Return a subsystem's models and tests for the trials in the mask `chosen`."""
    return trials.comparison.sides(
        models.background.trained[subsystem],
        chosen,
        lambda wanted: models.chosen(subsystem, [model.name for model in wanted]),
    )


def _refuse_leaks(trials: TrialSet, background: Background) -> None:
    trials.refuse_same_audio(background.training.audio, "training")
    people = trials.people()
    if background.model:
        is_shared = np.isin(speaker_digests(people), background.model.training_speakers())
    else:
        is_shared = np.isin(people, background.training.speakers)
    trials.refuse_same_people(
        [name for name, shared in zip(people, is_shared, strict=True) if shared]
    )


def _facts(trials: TrialSet) -> TrialFacts:
    enrolled = ((model.person, model.gender) for model in trials.comparison.models)
    return TrialFacts(
        dict(zip(trials.trials.enrol_names, enrolled, strict=True)),
        dict(zip(trials.trials.test_names, trials.test_speakers(), strict=True)),
        trials.skipped,
        trials.notes.synthetic,
        trials.comparison.tests.corpus_name,
    )
