"""Codes for a run's warnings.

A warning's text may name speakers and files. A model file is shared, so it stores only each
warning's code and counts, from which `svkit info` prints the summary in `SUMMARIES`.
"""

import logging
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

# Models store these codes and the names of their counts, so neither may be renamed.
SUMMARIES = {
    # The data and the trials.
    "narrowband": "Narrowband recordings in one data set: {recordings:,}.",
    "recording_notes": "Recordings in one data set with problems in decoding or speech "
    "detection: {recordings:,}.",
    "single_session": "Speakers with one session, who serve only in non-target trials: "
    "{speakers:,}.",
    "same_session_trials": "Target trials may share a session, so the error rates are optimistic.",
    "cross_gender_trials": "Non-target trials may cross genders, which lowers the error rates.",
    "sampled_trials": "A trial list is a seeded sample of {sampled:,} of {total:,} trials.",
    "sampled_training": "Training uses a seeded sample of {sampled:,} of {total:,} recordings.",
    "label_mismatch": "The labels of {trials:,} trials disagree with the corpus's speakers.",
    "shared_speakers": "{speakers:,} evaluation speakers are also in the training or development "
    "data, so the error rates are optimistic.",
    "dropped_speakers": "{speakers:,} evaluation speakers were left out of training.",
    "namesakes": "{speakers:,} speaker names in two corpora were taken for different speakers.",
    "shared_dev_speakers": "{speakers:,} development speakers' names also occur in training, so "
    "the calibration may be overconfident.",
    # Training.
    "external_vad": "A vad.scp from another tool was used in place of the VAD.",
    "subsystem_unused": "A subsystem is not used, because only {speakers:,} of {total:,} "
    "background speakers have its bandwidth.",
    "ubm_reduced": "A UBM has {gaussians} Gaussians, not {requested}, for lack of training data.",
    "ubm_pooled": "One pooled UBM was trained, not one for each gender.",
    "rank_reduced": "A subspace has rank {rank}, not {requested}, for lack of training data.",
    "no_session_model": "No training speaker has two recordings, so session variability was not "
    "learnt.",
    "few_centring_speakers": "The vectors are centred on only {speakers} training speakers.",
    "backend_regularised": "The back end is regularised, because {speakers:,} speakers are few "
    "for {dimensions} dimensions.",
    # Normalisation and calibration.
    "not_normalised": "A subsystem's scores are not normalised, because its cohort has only "
    "{recordings} recordings.",
    "not_calibrated": "The scores are not calibrated; {speakers} speakers had target trials.",
    "band_not_calibrated": "Too few calibration speakers have {bandwidth} Hz of bandwidth, so the "
    "subsystems of that band are not used.",
    "same_session_calibration": "The likelihood ratios are optimistic, because calibration "
    "compared recordings of the same session.",
    "calibrated_on_evaluation": "The model is calibrated on the trials that it is measured on, so "
    "Cllr and the errors at a fixed threshold are optimistic.",
    "edited_scores": "The scores or speaker models were edited before calibration.",
    "other": "Further warnings, which only the run's report gives: {warnings:,}.",
}


class WarningCode(TypedDict):
    """The part of a warning that holds no names."""

    code: str
    counts: dict[str, int]


class CodedWarning(str):
    """A warning's text with its code. Pass it to `Logger.warning` as the only argument."""

    code: WarningCode


def create_warning(code: str, text: str | None = None, **counts: int) -> CodedWarning:
    """Return a warning with a `code` from `SUMMARIES`; `text` defaults to that summary."""
    summary = SUMMARIES[code].format(**counts)
    warning = CodedWarning(text or summary)
    warning.code = WarningCode(code=code, counts={name: int(n) for name, n in counts.items()})
    return warning


def add_prefix(prefix: str, warning: str) -> str:
    """Return `prefix + warning`, with the code of `warning` if it has one."""
    if isinstance(warning, CodedWarning):
        return create_warning(warning.code["code"], prefix + warning, **warning.code["counts"])
    return prefix + warning


def get_warning(record: logging.LogRecord) -> str:
    """Return the message of `record`, with its code if it has one."""
    return record.msg if isinstance(record.msg, CodedWarning) else record.getMessage()


def get_codes(warnings: Iterable[str]) -> dict[str, WarningCode]:
    """Return the codes by text. JSON keeps only a warning's text, so this is stored beside it."""
    return {warning: warning.code for warning in warnings if isinstance(warning, CodedWarning)}


def restore_codes(texts: Iterable[str], codes: Mapping[str, Any]) -> list[str]:
    """Return the warnings whose texts and `get_codes` were read from JSON."""
    return [
        create_warning(codes[text]["code"], text, **codes[text]["counts"])
        if text in codes
        else text
        for text in texts
    ]


def summarise_warnings(warnings: Iterable[str]) -> list[WarningCode]:
    """Return the distinct codes of `warnings`. Those without a code are counted as `other`."""
    warnings = set(warnings)
    codes = get_codes(sorted(warnings))
    distinct = list({str(code): code for code in codes.values()}.values())
    if other_count := len(warnings) - len(codes):
        distinct.append(WarningCode(code="other", counts={"warnings": other_count}))
    return distinct


def format_summary(warning: WarningCode) -> str:
    """Return the summary of a stored warning, or its bare code if a later release defined that."""
    template = SUMMARIES.get(warning["code"])
    return template.format(**warning["counts"]) if template else warning["code"]
