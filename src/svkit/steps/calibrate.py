"""Stage 6: normalise, fuse and calibrate raw scores; write the final scores and the model file."""

import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from svkit.arrays import Array
from svkit.config.schema import as_plain, named_paths, redact_paths
from svkit.errors import SvkitError
from svkit.io.trials import write_scores
from svkit.run.cache import Request, read_json
from svkit.run.context import Context
from svkit.run.digests import tree_digest
from svkit.run.messages import Remarks, collecting_warnings
from svkit.run.out_dir import run_step
from svkit.steps.background import GIVEN_MODEL, Background
from svkit.steps.cohort import Cohort
from svkit.steps.cross_fit import cross_fit
from svkit.steps.history import calibration_phrase, described_examples, run_history
from svkit.steps.raw_scores import Listed, Scored
from svkit.steps.scores import CALIBRATION, CalibrationFacts, ScoreDir, write_json
from svkit.steps.speech import Speech
from svkit.system.chain import final_scores, normalised_scores
from svkit.system.conf import Subsystem
from svkit.system.fusion import Examples, Fusion, fit_fusion
from svkit.system.model_file import ModelFile, Parts, speaker_digests, write_model
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

MODEL = "model.svkit"
RESULTS = ("scores.txt", "trials", "dev_scores.txt", "dev_trials", MODEL)
"""The files of the out-dir that users take away."""


@dataclass(frozen=True)
class _Calibration:
    fusion: Fusion
    origin: dict[str, Any] | None
    """What it was fitted on, as a model's history has it; None if it is the given model's."""


def calibrate(
    context: Context,
    scores: ScoreDir,
    out: Path,
    dev_scores: ScoreDir | None = None,
    cohort_path: Path | None = None,
    keep_model: bool = True,
) -> None:
    """Turn raw scores into final ones. `cohort_path` replaces the training data as the cohort."""
    evaluation = Scored.open(context, scores)
    dev = Scored.open(context, dev_scores) if dev_scores else None
    background = evaluation.models.background if evaluation.models else None
    training = background.training_data(context) if background else None
    cohort_data = background.read(context, cohort_path) if background and cohort_path else None
    inputs: list[Any] = [evaluation, dev, training, cohort_data]
    remarks = Remarks.joined(
        [scores.remarks, *(each.remarks for each in (dev_scores, cohort_data) if each)]
    )

    def build(directory: Path) -> None:
        with collecting_warnings() as warnings:
            listed = {"": evaluation.listed(context)} | (
                {"dev_": dev.listed(context)} if dev else {}
            )
            _check(listed[""], listed.get("dev_"), cohort_data)
            cohorts = _cohorts(background, cohort_data or training)
            if dev:
                calibration = _on_development(context, listed["dev_"], cohorts)
            else:
                calibration = _on_background(context, evaluation, training, cohort_data or training)
            final = {}
            for prefix, each in listed.items():
                final[prefix] = _final_scores(each, cohorts, calibration.fusion)
                each.scored.files.copy_lists(directory, prefix)
                write_scores(directory / f"{prefix}scores.txt", each.trials, final[prefix])
        model, origin = "", calibration.origin
        if background and keep_model and _takes_audio(evaluation):
            said = [*remarks.warnings, *warnings]
            history = run_history(background, origin, listed[""], final[""], said)
            _write_model(context, directory / MODEL, cohorts, calibration, listed, history)
            model = f"{MODEL} ({ModelFile.open(directory / MODEL).fingerprint[:8]})"
        if origin is None and background and background.model:
            origin = background.model.history.get("calibration", {})
        calibrated = calibration.fusion.calibrated
        phrase = calibration_phrase(origin or {}) if calibrated else ""
        write_json(directory / CALIBRATION, CalibrationFacts(calibrated, phrase, model))

    noises = [*map(tree_digest, named_paths(context.conf.run.calibration))]
    identities = [[each and each.identity for each in inputs], noises, keep_model, vars(remarks)]
    request = Request("calibrate", "the final scores", context.conf.model_settings(), identities)
    run_step(context, request, out, build, remarks)


def _check(evaluation: Listed, dev: Listed | None, cohort: Speech | None) -> None:
    """Refuse development or cohort data that would spoil the result."""
    ours = evaluation.trial_set
    if evaluation.scored.is_edited:
        text = (
            f"The scores or models behind {evaluation.scored.files.path} are not all svkit's. They "
            "are normalised and calibrated as svkit's own would be, which suits only scores on the "
            "same scale."
        )
        log.warning(create_warning("edited_scores", text))
    if ours and cohort:
        ours.refuse_same_audio((each.audio_number for each in cohort.usable.values()), "cohort")
    if not dev:
        return
    if dev.trials.target is None:
        path = dev.scored.files.trials_path
        raise SvkitError(f"{path} has no labels; calibration needs target and nontarget")
    first, second = (
        (x.scored.subsystems, x.scored.models and x.scored.models.background.identity)
        for x in (evaluation, dev)
    )
    if first != second:
        raise SvkitError(f"{dev.scored.files.path} was scored by another system; score both alike")
    if dev.scored.files.identity == evaluation.scored.files.identity:
        text = (
            "The model is calibrated on the trials that it is measured on, so Cllr and the errors "
            "at a fixed threshold are optimistic. Give --corpus with other speakers to check them."
        )
        log.warning(create_warning("calibrated_on_evaluation", text))
    elif ours and dev.trial_set:
        ours.refuse_same_audio((r.audio_number for r in dev.trial_set.recordings()), "development")


def _cohorts(background: Background | None, data: Speech | None) -> dict[str, Cohort]:
    if not background:
        return {}
    if background.model:
        file = background.path / GIVEN_MODEL
        return {name: Cohort.of_model(each, file) for name, each in background.trained.items()}
    return {name: Cohort.drawn(each, data) for name, each in background.trained.items()}


def _on_development(context: Context, dev: Listed, cohorts: Mapping[str, Cohort]) -> _Calibration:
    subsystems, band = dev.scored.subsystems, dev.conditions.band
    scores = normalised_scores(subsystems, lambda s: s.takes(band), dev.score_function(cohorts))
    examples = Examples(scores, np.asarray(dev.trials.target), dev.conditions, dev.people)
    return _fitted(context, examples, subsystems, "development", dev.scored.files.facts().corpus)


def _on_background(
    context: Context, scored: Scored, data: Speech | None, cohort_data: Speech | None
) -> _Calibration:
    options, subsystems = context.conf.run.calibration, scored.subsystems
    background = scored.models.background if scored.models else None
    if background and background.model:
        if redact_paths(options) == redact_paths(background.model.conf.run.calibration):
            return _Calibration(background.model.fusion, None)
        if options.method != "none":
            raise SvkitError("other calibration settings for a given model need --dev-corpus")
    if not (background and data) or options.method == "none":
        return _fitted(context, Examples.too_few(0), subsystems, "background", "")

    def fit(directory: Path) -> None:
        log.info("Calibrating across background speakers")
        examples = cross_fit(context, background, data, cohort_data)
        found = _fitted(context, examples, subsystems, "background", data.corpus_name)
        (directory / "fusion.json").write_text(json.dumps(as_plain(found)))

    noises = [*map(tree_digest, named_paths(options))]
    inputs = [background.identity, data.identity, cohort_data and cohort_data.identity, noises]
    request = Request("fusion", "the calibration", context.conf.model_settings(), inputs)
    saved = read_json(context.cache.make(request, fit) / "fusion.json")
    return _Calibration(Fusion.from_plain(saved["fusion"]), saved["origin"])


def _fitted(
    context: Context, examples: Examples, subsystems: Sequence[Subsystem], source: str, corpus: str
) -> _Calibration:
    options = context.conf.run.calibration
    if options.method == "none":
        return _Calibration(Fusion.mean(subsystems), {"source": None})
    # A UBM's own speakers score low against it, and in a plain GMM-UBM neither refitting nor a
    # cohort undoes that. A gain that followed the speech would turn this one shift into a
    # different one for each duration, which costs over two points of EER.
    shifted = source == "background" and any(
        not each.family.uses_labels and each.settings.norm.method == "none" for each in subsystems
    )
    fusion = fit_fusion(examples, subsystems, options, by_speech=not shifted)
    origin = {"source": source if fusion.calibrated else None, "corpus": corpus}
    return _Calibration(fusion, origin | described_examples(examples))


def _final_scores(listed: Listed, cohorts: Mapping[str, Cohort], fusion: Fusion) -> Array:
    score = listed.score_function(cohorts)
    scores = final_scores(listed.scored.subsystems, fusion, listed.conditions, score)
    if len(broken := np.flatnonzero(~np.isfinite(scores))):
        raise SvkitError(
            f"{len(broken):,} scores are not finite ({listed.trials.describe(broken)}); "
            "look for extreme values in their features"
        )
    return scores


def _takes_audio(scored: Scored) -> bool:
    """Return whether svkit can go from audio to these scores, as a model file must."""
    if not (scored.models and scored.test and scored.models.background.record):
        return False
    return not (scored.test.is_foreign or scored.models.background.training.is_foreign)


def _write_model(
    context: Context,
    path: Path,
    cohorts: Mapping[str, Cohort],
    calibration: _Calibration,
    listed: Mapping[str, Listed],
    history: dict[str, Any],
) -> None:
    assert listed[""].scored.models
    background = listed[""].scored.models.background
    if calibration.origin is None:
        shutil.copyfile(background.path / GIVEN_MODEL, path)
        return
    audio, speakers = [*background.training.audio], background.speaker_digests()
    if "dev_" in listed and (dev := listed["dev_"].trial_set):
        audio += (each.audio_number for each in dev.recordings())
        speakers = np.append(speakers, speaker_digests(dev.people()))
    if given := background.model:  # Its arrays stay bit for bit, so that enrolments stay valid.
        names = Parts.__annotations__
        parts = {s: cast(Parts, {name: given.part(s, name) for name in names}) for s in cohorts}
    else:
        parts = {name: cohort.parts() for name, cohort in cohorts.items()}
    seen = np.unique(np.array(audio, np.uint64)), np.unique(speakers)
    write_model(path, context.conf, parts, calibration.fusion, *seen, history)
