"""Reading a scored trial list, and the lists that describe it, from a user's own files."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from svkit.data.tables import GENDERS, format_of
from svkit.errors import SvkitError, some_of
from svkit.io.fields import Field, Form, number_field
from svkit.io.lists import TextList
from svkit.io.trials import Trials, read_key, read_labelled_scores, read_scores
from svkit.metrics.summary import why_unmeasurable
from svkit.report.scored import ScoredTrials

_THRESHOLDS = Form((Field("model", ("model", "gender")), number_field("threshold", "threshold")))


def read_systems(
    paths: Sequence[Path],
    *,
    utt2spk: Sequence[Path] = (),
    spk2gender: Path | None = None,
    conditions: Path | None = None,
    thresholds: Path | None = None,
) -> list[tuple[Path, ScoredTrials]]:
    """Return each score file with its trials, and whatever the other files tell of them.

    The first of `paths` gives the labels. It is a trial list, or else the first score file.
    """
    key, *others = paths
    trials, own_scores, enrolled, tested = read_key(key) if others else read_labelled_scores(key)
    if reason := why_unmeasurable(trials.target):
        raise SvkitError(f"{key}: {reason}")
    scores = [(path, read_scores(path, trials)) for path in others]
    if own_scores is not None and others != [key]:
        scores.insert(0, (key, own_scores))
    if utt2spk:
        enrolled, tested = _speakers(utt2spk, trials)
    masks = {}
    if conditions:
        from svkit.data.handover import read_conditions

        masks = read_conditions(conditions, trials)
    genders = _genders(spk2gender, trials.enrol_names, enrolled) if spk2gender else None
    fixed = _thresholds(thresholds, trials.enrol_names) if thresholds else {}
    return [
        (path, ScoredTrials(trials, values, enrolled, tested, genders, masks, fixed))
        for path, values in scores
    ]


def _merged[T](paths: Sequence[Path], form: Form, convert: Callable[[str], T]) -> dict[str, T]:
    """Return the value of each name in two-column lists, whatever the files are called."""
    table: dict[str, T] = {}
    for path in paths:
        for line, (name, cell) in TextList(path, [form]).rows():
            value = convert(cell)
            if name in table and table[name] != value:
                raise SvkitError(
                    f"{path}, line {line}: {name} already has the {form.fields[1].name} "
                    f"{table[name]}, not {cell}; keep the right line"
                )
            table[name] = value
    return table


def _speakers(paths: Sequence[Path], trials: Trials) -> tuple[list[str], list[str]]:
    """Return each side's speakers. An unlisted model is the speaker of its target trials."""
    table = _merged(paths, format_of("utt2spk").form, str)
    if missing := [name for name in trials.test_names if name not in table]:
        raise SvkitError(
            f"{some_of(map(str, paths))}: no speaker for {len(missing):,} test names "
            f"({some_of(missing)}); add them, or leave out --utt2spk to infer the speakers"
        )
    tested = [table[name] for name in trials.test_names]
    own_test = np.full(len(trials.enrol_names), -1)
    own_test[trials.enrol[trials.target]] = trials.test[trials.target]
    enrolled = [
        table.get(name, name if test < 0 else tested[test])
        for name, test in zip(trials.enrol_names, own_test.tolist(), strict=True)
    ]
    return enrolled, tested


def _genders(path: Path, models: list[str], speakers: list[str] | None) -> list[str | None]:
    """Return each model's gender, listed by its name, its speaker or its path's first folder."""
    table = _merged([path], format_of("spk2gender").form, lambda word: GENDERS[word.lower()])
    genders = [
        table.get(model) or table.get(speaker) or table.get(model.partition("/")[0])
        for model, speaker in zip(models, speakers or models, strict=True)
    ]
    if not any(genders):
        raise SvkitError(
            f"{path} gives the gender of no enrolment name ({some_of(models, 3)}); "
            "list those names, or map them to speakers with --utt2spk"
        )
    return genders


def _thresholds(path: Path, models: list[str]) -> dict[str, float]:
    """Return thresholds by model, or by gender for a name like `F` or `male` that no model has."""
    table = _merged([path], _THRESHOLDS, float)
    if not table:
        raise SvkitError(f"{path} holds no thresholds; expected lines like {_THRESHOLDS}")
    if bad := [name for name, value in table.items() if not math.isfinite(value)]:
        raise SvkitError(f"{path}: the threshold of {some_of(bad)} is not finite; give a number")
    known = set(models)
    return {
        name if name in known else GENDERS.get(name.lower()) or name: value
        for name, value in table.items()
    }
