"""Calibration trials among background speakers, for runs without a development set.

What is learnt from speaker labels is learnt again without each fold's speakers, and no speaker is
normalised by their own recordings. The rest of the background model is trained once.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from svkit.arrays import Array, Arrays, in_turn, item_seed
from svkit.data.datadir import read_data_dir
from svkit.run.context import Context
from svkit.run.messages import silenced
from svkit.steps.background import Background
from svkit.steps.cohort import Cohort
from svkit.steps.comparison import Comparison
from svkit.steps.compute_vad import detect_speech
from svkit.steps.extraction import Variant, extract
from svkit.steps.feature_tables import write_scp
from svkit.steps.job_set import JobSet
from svkit.steps.make_features import tables_of
from svkit.steps.models import Enrolled
from svkit.steps.speech import Speech
from svkit.steps.trained import Trained
from svkit.system.conditions import Conditions
from svkit.system.conf import Subsystem
from svkit.system.fusion import Examples
from svkit.training.dataset import Items
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

_SHORT_SECONDS = 2.0

_Sessions = list[list[str]]
"""One speaker's recordings, by session."""


def cross_fit(
    context: Context, background: Background, data: Speech, cohort_data: Speech | None
) -> Examples:
    """Return scored trials among `data`'s speakers, unless too few have two recordings."""
    options = context.conf.run.calibration
    targets, others = _choose(context, data)
    if len(targets) < options.min_speakers:
        return Examples.too_few(len(targets))
    labelled = any(each.family.uses_labels for each in background.subsystems)
    folds = _folds(data, [*targets.values(), *others], options.folds if labelled else 1)
    session_of = {
        key: (speaker, number)
        for speaker, sessions in targets.items()
        for number, keys in enumerate(sessions)
        for key in keys
    }
    keys = sorted([*session_of, *(sessions[0][0] for sessions in others)])
    groups = [
        group for sessions in targets.values() for group in _groups(sessions, options.enrol_sizes)
    ]
    firsts = [data.known[group[0]] for group in groups]
    models = [
        Enrolled(str(number), first.speaker, first.gender, [data.usable[key] for key in group])
        for number, (first, group) in enumerate(zip(firsts, groups, strict=True))
    ]
    versions = [data, *_copies(context, background, data, keys)]
    with context.cache.temporary() as room:
        versions += [short for each in versions for short in _shortened(each, keys, room)]
        comparisons, labels = zip(
            *(_trials(models, groups, tests, keys, session_of, folds) for tests in versions),
            strict=True,
        )
        plan = _Plan(background.trained, data, cohort_data, folds, groups, comparisons)
        scores = context.for_each(plan.scores, background.subsystems, "calibrate", plan.cost)
    return Examples(
        dict(zip(background.trained, scores, strict=True)),
        np.concatenate(labels),
        Conditions.joined([each.conditions for each in comparisons]),
        np.concatenate([each.people for each in comparisons]),
    )


@dataclass(frozen=True)
class _Plan:
    """The calibration trials, which each subsystem scores by itself."""

    trained: Mapping[str, Trained]
    data: Speech
    cohort_data: Speech | None
    folds: Mapping[str, int]
    groups: Sequence[Sequence[str]]
    """The recordings of each model."""
    comparisons: Sequence[Comparison]
    """The same models against each version of the tests."""

    def scores(self, subsystem: Subsystem) -> Array:
        """Return a subsystem's normalised scores of all trials, NaN where they lack its band."""
        trained, parts = self.trained[subsystem.name], []
        model_folds = np.array([self.folds[model.person] for model in self.comparisons[0].models])
        held_out = list(_held_out(trained, self.data, self.cohort_data, self.folds, model_folds))
        for each in self.comparisons:
            scores = np.full(len(each.model), np.nan)
            for in_fold, cohort in held_out:
                if (own := in_fold[each.model] & subsystem.takes(each.conditions.band)).any():
                    sides = each.sides(cohort.trained, own, partial(self._enrolled, cohort.trained))
                    raw = sides.with_moments(sides.scores(scratch=True), cohort, in_background=True)
                    scores[own] = raw.normalised(subsystem)
            parts.append(scores)
        return np.concatenate(parts)

    def cost(self, subsystem: Subsystem) -> float:
        trials = sum(subsystem.takes(each.conditions.band).sum() for each in self.comparisons)
        return subsystem.frame_size * trials

    def _enrolled(self, trained: Trained, models: list[Enrolled]) -> JobSet:
        members = [self.groups[int(model.name)] for model in models]
        frames = self.data.frames_of(trained.subsystem.name, (k for own in members for k in own))
        return trained.enrol([m.as_recording() for m in models], frames, list(map(len, members)))


def _choose(context: Context, data: Speech) -> tuple[dict[str, _Sessions], list[_Sessions]]:
    """Return the speakers who give target trials, and others who give one non-target test each."""
    options, seed = context.conf.run.calibration, context.conf.run.seed
    distinct = {row.digest: key for key, row in data.usable.items()}.values()
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key in sorted(distinct, key=lambda key: item_seed(seed, "calibration", key)):
        found[data.known[key].speaker][data.known[key].session].append(key)
    # A recording of unknown session may belong to any of its speaker's others.
    speakers = {
        speaker: [keys for session, keys in sessions.items() if session or len(sessions) == 1]
        for speaker, sessions in found.items()
    }
    if sum(len(sessions) > 1 for sessions in speakers.values()) < options.min_speakers:
        speakers = {name: [[key] for key in in_turn(found[name].values())] for name in found}
        if sum(len(sessions) > 1 for sessions in speakers.values()) >= options.min_speakers:
            text = (
                f"The likelihood ratios are optimistic: fewer than {options.min_speakers} "
                "background speakers are known to have two sessions, so calibration compared "
                "recordings of the same session."
            )
            log.warning(create_warning("same_session_calibration", text))
    chosen = [name for name in speakers if len(speakers[name]) > 1][: options.max_speakers]
    targets = {}
    for name in chosen:
        kept = set(in_turn(speakers[name])[: max(2, options.max_recordings // len(chosen))])
        sessions = ([key for key in keys if key in kept] for keys in speakers[name])
        targets[name] = [keys for keys in sessions if keys]
    others = [sessions for name, sessions in speakers.items() if name not in targets]
    # Strangers from another corpus are too easy, and their recordings' lengths would pass for
    # evidence. Those whose sessions are named, or unnamed, as the targets' are come first.
    named = {bool(data.known[each[0][0]].session) for each in targets.values()}
    others.sort(key=lambda each: bool(data.known[each[0][0]].session) not in named)
    return targets, others[: options.max_speakers]


def _folds(data: Speech, speakers: Sequence[_Sessions], count: int) -> dict[str, int]:
    """Return each speaker's fold; every fold gets its share of targets and of each gender."""
    firsts = [(len(sessions) > 1, data.known[sessions[0][0]]) for sessions in speakers]
    firsts.sort(key=lambda pair: (pair[1].gender or "", pair[0]))
    return {first.speaker: index % count for index, (_, first) in enumerate(firsts)}


def _groups(sessions: _Sessions, sizes: Sequence[int]) -> list[tuple[str, ...]]:
    """Return a speaker's enrolments: each recording alone, and two of each larger size."""
    groups = [(key,) for keys in sessions for key in keys]
    pools = [[key for keys in order[:-1] for key in keys] for order in (sessions, sessions[::-1])]
    return list(dict.fromkeys([*groups, *(tuple(pool[:size]) for size in sizes for pool in pools)]))


def _copies(
    context: Context, background: Background, data: Speech, keys: Sequence[str]
) -> list[Speech]:
    """Return the tests again, as each of `calibration.copies` distorts them."""
    distortions, subsystems = context.conf.run.calibration.copies, background.subsystems
    if not distortions or data.is_foreign or not (data.path / "wav.scp").exists():
        return []
    variants = [
        Variant(f"calibration copy {number} of {data.path}", frozenset(keys), each, subsystems)
        for number, each in enumerate(distortions, start=1)
    ]

    def list_tables(folder: Path, entries: Mapping[str, Path]) -> None:
        for name, entry in entries.items():
            write_scp(folder, name, entry)

    copies, features = [], extract(context, read_data_dir(data.path), variants, scratch=True)
    with context.cache.temporary() as room:
        for number, entries in enumerate(features, start=1):
            folder = room / f"calibration{number}"
            list_tables(folder, tables_of(context.conf, entries))
            list_tables(folder, detect_speech(context, folder, keys, subsystems, scratch=True))
            copies.append(data.copy(context, folder, subsystems, new_speakers=False))
    return copies


def _shortened(data: Speech, keys: Sequence[str], room: Path) -> list[Speech]:
    """Return the tests again, cut to a few seconds, if calibration would see no short speech."""
    usable = {key: data.usable[key] for key in keys if key in data.usable}
    seconds = [each.speech_seconds for each in usable.values()]
    if not usable or np.quantile(seconds, 0.1) < 2 * _SHORT_SECONDS:
        return []
    shares = {
        data.known[key].key: _SHORT_SECONDS / max(s, _SHORT_SECONDS)
        for key, s in zip(usable, seconds, strict=True)
    }
    frames = {}
    for name, whole in data.frames.items():
        own = whole.subset(n for n, each in enumerate(whole.recordings) if each.key in shares)
        frames[name] = own.derived(own.map_into(room, _start_of, shares), "shortened")
    usable = {key: each._replace(speech_seconds=_SHORT_SECONDS) for key, each in usable.items()}
    return [replace(data, usable=usable, frames=frames, copies=())]


def _start_of(shares: Mapping[str, float], items: Items) -> Iterator[Arrays]:
    for key, item in items:
        yield {"frames": item["frames"][: math.ceil(shares[key] * len(item["frames"]))]}


def _trials(
    models: Sequence[Enrolled],
    groups: Sequence[Sequence[str]],
    tests: Speech,
    keys: Sequence[str],
    session_of: Mapping[str, tuple[str, int]],
    folds: Mapping[str, int],
) -> tuple[Comparison, Array]:
    """Return the trials within a fold and a gender, across sessions, and which are targets."""
    keys = [key for key in keys if key in tests.usable]
    sides = [model.as_recording() for model in models], [tests.known[key] for key in keys]

    def equal(first: Sequence[object], second: Sequence[object]) -> Array:
        return np.array(first, str)[:, None] == np.array(second, str)

    target = equal(*([each.speaker for each in side] for side in sides))
    same_fold = equal(*([folds[each.speaker] for each in side] for side in sides))
    wanted = same_fold & equal(*([each.gender for each in side] for side in sides))
    if not (wanted & ~target).any():
        wanted = same_fold
    for model, test in zip(*np.nonzero(target), strict=True):
        enrolled = {session_of[key] for key in groups[model]}
        wanted[model, test] = session_of[keys[test]] not in enrolled
    return Comparison(models, tests, keys, *np.nonzero(wanted)), target[wanted]


def _held_out(
    trained: Trained,
    data: Speech,
    cohort_data: Speech | None,
    folds: Mapping[str, int],
    model_folds: Array,
) -> Iterator[tuple[Array, Cohort]]:
    """Yield a mask of models, and the cohort of a background that has not seen their labels."""
    if not trained.subsystem.family.uses_labels:
        yield np.ones(len(model_folds), bool), Cohort.drawn(trained, cohort_data)
        return
    frames = data.training_frames(trained.subsystem.name)
    people = [each.speaker.partition(" ")[0] for each in frames.recordings]
    for fold in np.unique(model_folds):
        rest = frames.subset(i for i, person in enumerate(people) if folds.get(person) != fold)
        with silenced():
            refitted = trained.fit(rest, scratch=True)
        yield model_folds == fold, Cohort.drawn(refitted, cohort_data, scratch=True)
