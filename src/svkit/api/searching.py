"""Searching an archive of unlabelled recordings for a voice.

Every recording is scored, and the scores are their own reference. Only those that stand out get
the costlier look that `compare` takes: whether they are speech, and how their twins score.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svkit.api import evidence
from svkit.api.batches import Batches, Excluded, PathLike, Shared, analysed, sources_of
from svkit.api.decision import MIN_SPEECH, DecisionRule
from svkit.api.recording import Recording, shortage
from svkit.api.sound import Sound
from svkit.api.verifier import Enrolment, Verifier
from svkit.arrays import Array
from svkit.audio.channels import TwoVoicesError
from svkit.audio.reader import AudioSource, read_audio
from svkit.calibration.reference import MIN_PEOPLE, reference_llr
from svkit.data.corpus import list_recordings
from svkit.errors import SvkitError, UnusableError, UsageError, some_of
from svkit.jobs.progress import advance
from svkit.system.conf import Subsystem
from svkit.system.model import Analysis, Speaker

_BATCH_BYTES = 32 << 20
_MOST_REFERENCE = 1000  # So many quantiles stand for a larger archive's scores.
_UNCLEAR = "the evidence points neither way, since a shared setting may explain the likeness"
_CROWDED = (
    "a third or more of the archive seems to be this voice, so the archive is no reference, and "
    "each recording is judged alone, as by `svkit compare`"
)


@dataclass(frozen=True, slots=True)
class Match:
    """One recording of an archive. Without an `llr`, `reason` says why there is none."""

    path: str
    score: float
    """The model's own, as `compare` gives it."""
    llr: float | None
    """The natural-log likelihood ratio, judged against the rest of the archive."""
    reason: str | None
    speech_seconds: float
    key: str
    """The utterance id, which tells the segments of one file apart."""
    channel: str | None
    """A or B, for one side of a call."""


@dataclass(frozen=True)
class SearchResult:
    """Every usable recording, the most alike first."""

    matches: list[Match]
    excluded: Excluded
    warnings: list[str]


class _Query(NamedTuple):
    """The voice to search for: enrolled from whole recordings, and last from their speech alone."""

    shared: Shared
    models: list[Speaker]
    claim: Enrolment
    rule: DecisionRule


class _Scored(NamedTuple):
    key: str
    source: AudioSource
    score: float
    voice_score: float
    """Against the query's speech alone."""
    seconds: float
    digest: str
    notes: tuple[str, ...]


class _Ratio(NamedTuple):
    llr: float | None
    reason: str | None = None


def search(
    verifier: Verifier,
    voice: Sound | list[Sound],
    archive: PathLike,
    *,
    gender: str | None = None,
    min_speech: float = MIN_SPEECH,
    nj: int | None = None,
    allow_commands: bool = False,
) -> SearchResult:
    """Rank the recordings of `archive` by their likeness to one or more recordings of a `voice`.

    `archive` is a folder in any layout, a table of recordings, a data directory or a wav.scp.
    """
    recordings = [
        verifier.analyse(each) for each in (voice if isinstance(voice, list) else [voice])
    ]
    query = _query(verifier, recordings, gender, DecisionRule(min_speech=min_speech))
    corpus = list_recordings(Path(archive))
    items = list(sources_of(corpus, allow_commands).items())
    scored: list[_Scored] = []
    excluded = list(corpus.excluded)
    warnings = [warning for each in recordings for warning in each.warnings]
    with Batches.started(nj) as batches:
        for found, unusable in batches.run(partial(_score, query, len(items)), items, "search"):
            scored += found
            excluded += unusable
        if not scored:
            reasons = some_of((f"{each['path']}: {each['reason']}" for each in excluded), 3)
            raise SvkitError(f"no recording in {archive} is usable ({reasons})")
        scored.sort(key=lambda each: (-each.score, each.key))
        ratios = _ratios(query, scored, batches, warnings)

    matches, notes = [], defaultdict(list)
    for each, ratio in zip(scored, ratios, strict=True):
        path, side = each.source.path, each.source.channel
        channel = None if side is None else chr(ord("A") + side)
        matches.append(Match(path, each.score, *ratio, each.seconds, each.key, channel))
        for note in each.notes:
            notes[note].append(path)
    warnings += [f"{some_of(paths, 3)}: {note}" for note, paths in notes.items()]
    return SearchResult(matches, excluded, warnings)


def _query(
    verifier: Verifier, recordings: Sequence[Recording], gender: str | None, rule: DecisionRule
) -> _Query:
    if not recordings:
        raise UsageError("give at least one recording of the voice to search for")
    for each in recordings:
        if each.voice is None:
            raise SvkitError(f"{each.shortage(0)}; give a recording of the voice to search for")
    sides = [[each.analysis for each in recordings]]
    if any(each.has_other_sounds for each in recordings):
        sides.append([each.voice for each in recordings if each.voice])
    model, gender = verifier.model, verifier.gender_of([r.source for r in recordings], gender)
    models = model.enrol([list(map(model.statistics, s)) for s in sides], [gender] * len(sides))
    claim = Enrolment(
        "",
        some_of(each.label for each in recordings),
        sum(each.speech_seconds for each in recordings),
        models[-1]["extent"].bandwidth,
        tuple(each.digest for each in recordings),
        partial(list, [each.contour for each in recordings]),  # Workers cannot receive a lambda.
    )
    return _Query(Shared(verifier), models, claim, rule)


def _score(
    query: _Query, total: int, items: Sequence[tuple[str, AudioSource]]
) -> tuple[list[_Scored], Excluded]:
    """The job that scores some of `total` recordings against the voice."""
    model = query.shared.verifier.model
    scored: list[_Scored] = []
    excluded: Excluded = []
    batch: list[tuple[str, AudioSource, Analysis]] = []

    def sides(source: AudioSource) -> Iterator[tuple[AudioSource, Analysis]]:
        try:
            yield source, analysed(model, source, total)
        except TwoVoicesError:
            for channel in (0, 1):
                yield from sides(replace(source, channel=channel))
        except UnusableError as error:
            whole = source == AudioSource(source.path, command=source.command)
            part = "" if whole else f"channel {(source.channel or 0) + 1} from {source.start:g} s: "
            excluded.append({"path": source.path, "reason": f"{part}{error}"})

    def tests(subsystem: Subsystem, rows: list[int]) -> tuple[Sequence[Any], Array]:
        trained = model.trained(subsystem)
        frames = [batch[row][2].frames[subsystem.name] for row in rows]
        found = frames if trained.family.scores_frames else trained.family.accumulate(frames)
        return found, trained.test_moments(found)

    for number, (key, source) in enumerate(items, start=1):
        batch += [(key, side, replace(found, unfinished={})) for side, found in sides(source)]
        held = sum(frames.nbytes for *_, found in batch for frames in found.frames.values())
        if batch and (held > _BATCH_BYTES or number == len(items)):
            grid = model.score_grid(query.models, [found.extent for *_, found in batch], tests)
            for (name, side, found), row in zip(batch, grid.tolist(), strict=True):
                facts = found.extent.speech_seconds, found.digest, found.notes
                if math.isfinite(sum(row)):
                    scored.append(_Scored(name, side, row[0], row[-1], *facts))
                else:
                    excluded.append({"path": side.path, "reason": "its score is not finite"})
            batch.clear()
        advance()
    return scored, excluded


def _ratios(
    query: _Query, scored: Sequence[_Scored], batches: Batches, warnings: list[str]
) -> list[_Ratio]:
    """Return what can be claimed of each recording; those come best first."""
    verifier, claim, needed = query.shared.verifier, query.claim, query.rule.min_speech
    if refusal := verifier.refusal or shortage(claim.label, claim.speech_seconds, needed):
        return [_Ratio(None, refusal)] * len(scored)

    fit = [each for each in scored if each.seconds >= needed and each.digest not in claim.digests]
    distinct = sorted({each.digest: each for each in fit}.values(), key=lambda s: s.voice_score)
    reference = np.array([each.voice_score for each in distinct])
    if len(reference) > _MOST_REFERENCE:
        reference = np.quantile(reference, (np.arange(_MOST_REFERENCE) + 0.5) / _MOST_REFERENCE)
    if len(reference) > MIN_PEOPLE and _is_crowded(query, distinct):
        warnings.append(_CROWDED)
        reference = reference[:0]

    llr = np.full(len(scored), np.inf)
    if len(reference) > MIN_PEOPLE and not verifier.synthetic:  # That one judges file by file.
        llr = verifier.bounded(reference_llr(np.array([s.voice_score for s in scored]), reference))
    ratios, hits = [], []
    for index, (each, value) in enumerate(zip(scored, llr.tolist(), strict=True)):
        if each.seconds < needed:
            ratios.append(_Ratio(None, f"it has less than the {needed:g} s of speech needed"))
        else:
            ratios.append(_Ratio(value))
            hits += [index] * (value >= 0)
    looked = batches.run(partial(_look, query, reference), [scored[n] for n in hits], "weigh")
    for index, ratio in zip(hits, (ratio for part in looked for ratio in part), strict=True):
        ratios[index] = ratio
    return ratios


def _is_crowded(query: _Query, rising: Sequence[_Scored]) -> bool:
    """Return whether the recordings a third of the way down the ranking still seem to match."""
    verifier, place, leads = query.shared.verifier, 2 * len(rising) // 3, []
    # A small folder may well be one person's, so it takes less to believe that.
    share = 0.65 if len(rising) <= 64 else 1.0
    for each in rising[place - 2 : place + 3]:
        if voice := _recording(verifier, each.source).voice:
            score, twins, margin = evidence.score_voice(verifier.model, query.models[-1:], voice)
            leads.append(bool(score - twins > share * margin))
    return sum(leads) >= 3


def _recording(verifier: Verifier, source: AudioSource) -> Recording:
    if not source.command:
        return verifier.analyse(source)
    audio = read_audio(source, max_rate=verifier.model.file.conf.read_rate, allow_commands=True)
    return verifier.analyse((audio.samples, audio.rate))


def _look(query: _Query, reference: Array, hits: Sequence[_Scored]) -> list[_Ratio]:
    """The job that judges recordings as `verify` does, with the archive for the other speakers."""
    verifier, ratios = query.shared.verifier, []
    model, whole, voice = verifier.model, query.models[:1], query.models[-1:]
    for hit in hits:
        test = _recording(verifier, hit.source)
        alone = verifier.judge([query.claim], [(whole, voice)], test, query.rule)
        llr = alone.llr
        if not (test.voice and alone.basis and alone.basis.reference):
            ratios.append(_Ratio(None, alone.reason))
        else:
            if len(reference) > MIN_PEOPLE:
                others = np.delete(reference, np.abs(reference - hit.voice_score).argmin())
                own = evidence.score_voice(model, voice, test.voice)
                scores = own._replace(voice=np.r_[own.voice, others])
                llr = float(evidence.weigh(model, test.voice, scores, 1)[0].llr[0])
            ratios.append(_Ratio(None, _UNCLEAR) if llr is None or math.isnan(llr) else _Ratio(llr))
        advance()
    return ratios
