"""Checking a corpus's speaker labels with a trained model."""

import pickle
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svkit.api.batches import Batches, Excluded, PathLike, Shared, analysed, sources_of
from svkit.api.verifier import Verifier
from svkit.arrays import Array
from svkit.calibration.labels import MIN_JUDGED, find_doubts
from svkit.data.corpus import Corpus, load_corpus
from svkit.data.datadir import Utterance
from svkit.errors import SvkitError, UnusableError
from svkit.jobs.progress import advance
from svkit.system.conditions import Extent
from svkit.system.conf import Subsystem
from svkit.system.model import Model, Speaker

_FOLDS = 5
_BATCH = 64


@dataclass(frozen=True)
class Mislabelled:
    """A recording that is probably not of `speaker`; `llr` is the evidence against that label."""

    path: str
    speaker: str
    resembles: str | None
    """The speaker whom it sounds like, if any stands out."""
    llr: float


@dataclass(frozen=True)
class OnePerson:
    """Two speakers with one voice; `llr` is that of a typical recording of one for the other."""

    speakers: tuple[str, str]
    llr: float


@dataclass(frozen=True)
class LabelCheck:
    """What `check_labels` doubts, the strongest evidence first."""

    mislabelled: list[Mislabelled]
    one_person: list[OnePerson]
    num_checked: int
    """The recordings whose speaker has another. No lone recording can contradict its label."""
    excluded: Excluded


class _Test(NamedTuple):
    """A recording as each subsystem's scorer takes it."""

    extent: Extent
    items: dict[str, Any]


class _Enrolled(NamedTuple):
    """A speaker's model, and each usable recording's score against a model of the others."""

    model: Speaker | None
    own_scores: Array
    labels: list[str]
    excluded: Excluded


def check_labels(
    verifier: Verifier,
    corpus: PathLike | Corpus,
    *,
    nj: int | None = None,
    allow_commands: bool = False,
) -> LabelCheck:
    """Find recordings that are probably under the wrong speaker, and speakers who are one person.

    `corpus` is a folder of speakers, a table or a data directory. Most of its labels must be right.
    """
    corpus = corpus if isinstance(corpus, Corpus) else load_corpus(Path(corpus))
    total = len(sources_of(corpus, allow_commands))
    by_speaker = defaultdict(list)
    for item in corpus.utterances:
        by_speaker[item.speaker].append(item)
    _require_enough(corpus, [len(items) for items in by_speaker.values()])

    shared = Shared(verifier)
    with Batches.started(nj) as batches:
        # The tests wait on disk until every speaker has a model, so no audio is analysed twice.
        files = {name: batches.folder / f"{place}.tests" for place, name in enumerate(by_speaker)}
        work = [(by_speaker[name], file) for name, file in files.items()]
        parts = batches.run(partial(_enrol_all, shared, total), work, "enrol", total)
        found = list(chain.from_iterable(parts))
        models = {name: each.model for name, each in zip(files, found, strict=True) if each.model}
        names, sizes = list(models), [len(each.labels) for each in found if each.model]
        _require_enough(corpus, sizes)
        # Every task carries all the models, so there are few tasks.
        count = min(4 * batches.jobs.nj, len(names), 1 + total // _BATCH)
        shares = [[files[name] for name in part] for part in np.array_split(names, count)]
        job, logs = partial(_score, shared, list(models.values())), batches.folder / "log"
        scores = np.concatenate(list(batches.jobs.run(job, shares, logs, "score", sum(sizes))))

    speaker = np.repeat(np.arange(len(names)), sizes)
    scores[np.arange(len(speaker)), speaker] = np.concatenate([each.own_scores for each in found])
    paths = list(chain.from_iterable(each.labels for each in found))
    doubts = find_doubts(scores, speaker)
    return LabelCheck(
        [
            Mislabelled(paths[row], names[speaker[row]], None if like is None else names[like], llr)
            for row, like, llr in doubts.recordings
        ],
        [OnePerson((names[first], names[second]), llr) for first, second, llr in doubts.pairs],
        sum(size for size in sizes if size > 1),
        [*corpus.excluded, *chain.from_iterable(each.excluded for each in found)],
    )


def _require_enough(corpus: Corpus, sizes: Sequence[int]) -> None:
    if len(sizes) < 2 or sum(size for size in sizes if size > 1) < MIN_JUDGED:
        raise SvkitError(
            f"{corpus.root} is too small to check its labels against each other: that takes 2 "
            f"speakers, and {MIN_JUDGED} usable recordings of speakers who have several"
        )


def _enrol_all(
    shared: Shared, total: int, speakers: Sequence[tuple[list[Utterance], Path]]
) -> list[_Enrolled]:
    return [_enrol(shared.verifier.model, total, *speaker) for speaker in speakers]


def _enrol(model: Model, total: int, utterances: list[Utterance], file: Path) -> _Enrolled:
    """Enrol one speaker, and save their recordings as tests in `file`."""
    statistics, tests, labels, excluded = [], [], [], []
    for item in utterances:
        try:
            if item.source is None:
                raise UnusableError("it has features but no audio")
            analysis = analysed(model, item.source, total)
        except UnusableError as error:
            excluded.append({"path": item.label, "reason": str(error)})
        else:
            statistics.append(model.statistics(analysis))
            items: dict[str, Any] = dict(statistics[-1]["subsystems"])
            for each in model.subsystems:
                if each.family.scores_frames and each.name in items:
                    items[each.name] = analysis.frames[each.name]
            tests.append(_Test(analysis.extent, items))
            labels.append(item.label)
        advance()
    own = np.full(len(tests), np.nan)
    if not tests:
        return _Enrolled(None, own, labels, excluded)
    file.write_bytes(pickle.dumps(tests))
    folds = min(_FOLDS, len(tests)) if len(tests) > 1 else 0
    rests = [[s for n, s in enumerate(statistics) if n % folds != fold] for fold in range(folds)]
    whole, *parts = model.enrol([statistics, *rests], [utterances[0].gender] * (1 + folds))
    if parts:
        rows = np.arange(len(tests))
        own = _against(model, parts, tests)[rows, rows % folds]
    return _Enrolled(whole, own, labels, excluded)


def _score(shared: Shared, speakers: list[Speaker], files: Sequence[Path]) -> Array:
    """The job that scores the tests in some files against every speaker."""
    rows: list[Array] = []
    tests: list[_Test] = []
    for file in files:
        tests += pickle.loads(file.read_bytes())
        if len(tests) >= _BATCH or file is files[-1]:
            rows.append(_against(shared.verifier.model, speakers, tests).astype(np.float32))
            advance(len(tests))
            tests = []
    return np.concatenate(rows)


def _against(model: Model, speakers: Sequence[Speaker], tests: Sequence[_Test]) -> Array:
    def chosen(subsystem: Subsystem, rows: list[int]) -> tuple[list[Any], Array]:
        items = [tests[row].items[subsystem.name] for row in rows]
        return items, model.trained(subsystem).test_moments(items)

    return model.score_grid(speakers, [test.extent for test in tests], chosen)
