"""Bringing a model's scores into line for a setting, from unlabelled recordings of other people.

The recordings become the cohort of adaptive S-norm, and their scores against each other fix the
point from which a score counts as evidence. The trained arrays stay, and so do all enrolments.
"""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from svkit.api import evidence
from svkit.api.verifier import Verifier
from svkit.arrays import Array, Arrays, item_seed, prefixed, under, unstack
from svkit.calibration import norm
from svkit.calibration.reference import SLOPE, even_point, group_people
from svkit.data.corpus import Corpus, list_recordings
from svkit.data.corpus_name import get_corpus_name
from svkit.errors import SvkitError, UnusableError
from svkit.io.file_kinds import FileKind
from svkit.io.outputs import check_outputs
from svkit.jobs.progress import Meter
from svkit.system.chain import score_all
from svkit.system.conf import Subsystem
from svkit.system.fusion import Fusion, Rule
from svkit.system.model import Analysis, Model, Speaker, Statistics
from svkit.system.model_file import ModelFile, Parts, write_model
from svkit.training.family import Family
from svkit.warning_codes import summarise_warnings

log = logging.getLogger(__name__)

MIN_RECORDINGS, MIN_PEOPLE = 20, 5
_MAX_RECORDINGS = 200
_MIN_IN_BAND = 16  # A wider band is used only if so many of the recordings have it.
# By how many margins two recordings beat their twins if they are surely, or likely, of one person.
_SURELY_ONE, _LIKELY_ONE = 0.65, 0.45
_HEAD_START = 0.25  # Nats. Normalising both sides leaves fewer strangers near the even point.
_LARGEST_SHARE = 0.2  # Of the cohort, for one person.


@dataclass(frozen=True)
class _Item:
    digest: str
    voice: Analysis
    statistics: Statistics


def adapt_model(
    model: str | os.PathLike[str],
    directory: str | os.PathLike[str],
    new_model: str | os.PathLike[str],
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write `new_model`, for the setting of the recordings in `directory`; return what it rests on.

    They may lie in any layout, and should not be of the people who will be verified. Without
    `overwrite`, an existing `new_model` is replaced only if it is an adapted model or a copy of
    `model`.
    """
    verifier, directory = Verifier(model), Path(directory)
    corpus = list_recordings(directory)
    files = [each.source.path for each in corpus.utterances if each.source]
    kind = FileKind("an adapted model", partial(_is_replaceable, verifier.model.file))
    check_outputs([(Path(new_model), kind)], [os.fspath(model), directory, *files], overwrite)
    old, items = verifier.model, _read(verifier, corpus)
    people, count = _people(old, items) if len(items) >= MIN_RECORDINGS else (np.empty(0), 0)
    if count < MIN_PEOPLE:
        seem = f", which seem to be of about {count} people" if count else ""
        raise SvkitError(
            f"{directory} has too few different recordings of speech: {len(items)}{seem}. Adapting "
            f"takes {MIN_RECORDINGS} or more, of at least {MIN_PEOPLE} people; 40 people are best"
        )
    place = np.array([np.count_nonzero(people[:n] == people[n]) for n in range(len(people))])
    kept = np.flatnonzero(place < _LARGEST_SHARE * len(items))
    items, people = [items[n] for n in kept], people[kept]

    file, subsystems, scores, scales = old.file, [], {}, {}
    parts: dict[str, Any] = {}
    for each in old.subsystems:
        chosen = np.flatnonzero([each.name in item.voice.frames for item in items])
        if each.min_bandwidth and len(chosen) < _MIN_IN_BAND:
            parts[each.name] = {key: file.part(each.name, key) for key in Parts.__annotations__}
            subsystems.append(each)
            continue
        options = replace(each.norm, method="as", top=0.5)
        subsystems.append(replace(each, settings=replace(each.settings, norm=options)))
        parts[each.name], raw = _with_cohort(old, each, [items[n] for n in chosen])
        own = people[chosen, None] == people[chosen]
        tests, models = (norm.moments(options, side, own) for side in (raw, raw.T))
        normalised = norm.normalise(options, raw, models[None], tests[:, None])
        scores[each.name] = np.full((len(items), len(items)), np.nan)
        scores[each.name][np.ix_(chosen, chosen)] = np.where(own, np.nan, normalised)
        scales[each.name] = tests[:, 1].mean() if each.norm.method == "none" else 1.0

    summary = {
        "corpus": get_corpus_name(files, [], "unlabelled recordings"),
        "date": date.today().isoformat(),
        "recordings": len(items),
        "people": count,
        "pairs": int(np.count_nonzero(people[:, None] != people)),
    }
    history: dict[str, Any] = file.history | {
        "adaptation": summary,
        "evaluation": None,  # It measured other scores.
        "synthetic": verifier.synthetic,
        "made_from": [file.fingerprint, *file.history.get("made_from", [])],
    }
    history.pop("cohort_adaptation", None)
    if texts := history.pop("warnings", None):  # An earlier release stored texts, with names.
        history["warning_codes"] = summarise_warnings(texts)
    digests = np.array([int(item.digest[:16], 16) for item in items], np.uint64)
    write_model(
        Path(new_model),
        replace(file.conf, subsystems=tuple(_in_order(file.conf.subsystems, subsystems))),
        parts,
        _fusion(file.fusion, scores, scales),
        np.union1d(file.training_audio(), digests),
        file.training_speakers(),
        history,
    )
    return summary


def _is_replaceable(source: ModelFile, path: Path) -> bool:
    """Return whether `path` is an adapted model, or a copy of `source`."""
    try:
        existing = ModelFile.open(path)
    except SvkitError:
        return False
    return "adaptation" in existing.history or existing.fingerprint == source.fingerprint


def _in_order(listed: Sequence[Subsystem], changed: Sequence[Subsystem]) -> list[Subsystem]:
    by_name = {each.name: each for each in changed}
    return [by_name.get(each.name, each) for each in listed]


def _read(verifier: Verifier, corpus: Corpus) -> list[_Item]:
    """Return the usable recordings, or a seeded draw of them, and name those that are left out."""
    for entry in corpus.excluded:
        log.warning("Left out %s: %s", entry["path"], entry["reason"])
    utterances = sorted(corpus.utterances, key=lambda each: item_seed(0, each.key))
    items: dict[str, _Item] = {}
    meter = Meter("adapting", min(len(utterances), _MAX_RECORDINGS))
    for source in filter(None, (each.source for each in utterances)):
        try:
            recording = verifier.analyse(source)
            if (reason := recording.shortage(1.0)) or not recording.voice:
                raise UnusableError(reason)
        except UnusableError as error:
            meter.clear()
            log.warning("Left out: %s", error)
            continue
        statistics = verifier.model.statistics(recording.voice)
        items[recording.digest] = _Item(recording.digest, recording.voice, statistics)
        meter.add(1)
        if len(items) == _MAX_RECORDINGS:
            break
    meter.clear()
    return [items[digest] for digest in sorted(items)]


def _people(model: Model, items: Sequence[_Item]) -> tuple[Array, int]:
    """Return a number for each recording, equal if surely of one person, and the likely count."""
    speakers: list[Speaker] = model.enrol(
        [[each.statistics] for each in items], [None] * len(items)
    )
    found = (evidence.score_voice(model, speakers, item.voice) for item in items)
    similarity = np.array([(each.voice - each.twins) / each.margin for each in found])
    return group_people(similarity, _SURELY_ONE), int(
        group_people(similarity, _LIKELY_ONE).max()
    ) + 1


def _with_cohort(model: Model, subsystem: Subsystem, items: Sequence[_Item]) -> tuple[Parts, Array]:
    """Return a subsystem with `items` as its cohort, and their raw scores (tests, models)."""
    statistics = [item.statistics["subsystems"][subsystem.name] for item in items]
    family = _with_adapted_plda(model.trained(subsystem).family, statistics)
    models = family.enrol([[each] for each in statistics], [None] * len(items))
    tests: list[Arrays] | None = None if family.scores_models else statistics
    if family.scores_frames:
        limit = subsystem.norm.max_frames
        tests = [{"frames": item.voice.frames[subsystem.name][:limit]} for item in items]
    as_tests = unstack(models) if tests is None else list(map(family.test_from, tests))
    parts = Parts(
        arrays=family.arrays, cohort_models=models, cohort_tests=tests, cohort_moments=None
    )
    return parts, score_all(family.scorer(models), as_tests, len(items))


def _with_adapted_plda(family: Family[Any], statistics: Sequence[Arrays]) -> Family[Any]:
    """Return the family with its PLDA, if it has one, centred on the new vectors and widened."""
    from svkit.subspace.plda import Plda
    from svkit.subspace.plda_adaptation import adapt_plda

    if not (stored := under("backend/plda", family.arrays)):
        return family
    if family.options.backend.centre:
        mean = np.mean([each["vector"] for each in statistics], axis=0)
        family = family.with_arrays({"backend/mean": mean})
    vectors = family.enrol([[each] for each in statistics], [None] * len(statistics))["vectors"]
    plda = adapt_plda(Plda.from_arrays(stored), vectors.astype(np.float64))
    return family.with_arrays(prefixed("backend/plda", plda.to_arrays()))


def _fusion(old: Fusion, scores: Arrays, scales: dict[str, Any]) -> Fusion:
    """Return a rule for each band that the recordings have, with the subsystems weighed as before.

    `scores` are normalised, (tests, models), and NaN where a pair cannot serve as strangers.
    """
    rules: dict[float, Rule] = {}
    for rule in sorted(old.rules, key=lambda rule: (rule.band, rule.size)):
        if rule.band not in rules and rule.weights.keys() <= scores.keys():
            weights = {name: weight * scales[name] for name, weight in rule.weights.items()}
            fused = np.sum([weight * scores[name] for name, weight in weights.items()], axis=0)
            usable = np.isfinite(fused)
            point, deviation = even_point(fused[usable], int(usable.any(axis=0).sum()))
            gain = SLOPE / float(deviation)
            weights = {name: float(gain * weight) for name, weight in weights.items()}
            rules[rule.band] = Rule(rule.band, 1, weights, _HEAD_START - gain * float(point))
    return Fusion(tuple(rules.values()), calibrated=True)
