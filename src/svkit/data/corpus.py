"""A user's corpus: a folder of recordings, a table of them, or a Kaldi data directory."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from pathlib import Path
from typing import cast

from svkit.audio.reader import AUDIO_SUFFIXES, AudioSource
from svkit.data.datadir import (
    Gender,
    Utterance,
    is_data_dir,
    read_audio_sources,
    read_data_dir,
    read_genders,
    unused,
    with_own_features,
)
from svkit.data.patterns import SpeakerPattern, suggest_pattern, why_no_speakers
from svkit.data.sheet import NoColumnError, Row, read_sheet
from svkit.data.walk import AudioFinder, Found, Parts, find_audio
from svkit.errors import SvkitError, some_of
from svkit.io.fields import as_key, comparable

log = logging.getLogger(__name__)

_KINDS = "expected <speaker>/[<session>/]<audio>, a CSV or TSV table, or a Kaldi data directory"


class NoSpeakersError(SvkitError):
    """A corpus has recordings, but nothing says who speaks in them."""


@dataclass(frozen=True)
class Corpus:
    """Utterances sorted by key, and the paths that were left out, as `{path, reason}`."""

    root: Path
    """The folder that paths in a trial list start from."""
    utterances: list[Utterance]
    excluded: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Labels:
    """Where the speakers are, if not where they usually are: `--speaker-pattern` and `--column`."""

    speaker_pattern: str | None = None
    columns: Sequence[str] = ()
    only_if_needed: bool = False
    """For a second corpus, which the options may not have been meant for."""


def read_corpus(path: Path, labels: Labels | None = None) -> list[Utterance]:
    """Return the utterances of a corpus, and warn of any path left out."""
    corpus = load_corpus(path, labels)
    for entry in corpus.excluded:
        log.warning("left out %s: %s", entry["path"], entry["reason"])
    return corpus.utterances


def load_corpus(path: Path, labels: Labels | None = None) -> Corpus:
    """Return a corpus of any kind with its speakers. No audio is opened."""
    labels = labels or Labels()
    if is_data_dir(path):
        corpus = Corpus(path.resolve(), _relocated(with_own_features(path, read_data_dir(path))))
    elif path.is_dir() or not path.exists():
        corpus = _from_folder(path, labels)
    elif path.suffix.lower() in (*AUDIO_SUFFIXES, ".scp"):
        raise NoSpeakersError(f"{path} is one file, and no corpus; {_KINDS}")
    else:
        corpus = _from_table(path, labels)
    unknown = sorted({item.speaker for item in corpus.utterances if item.gender is None})
    if unknown and (path / "spk2gender").exists():
        log.warning("%s gives no gender for %s", path / "spk2gender", some_of(unknown))
    return corpus


def list_recordings(path: Path, columns: Sequence[str] = ()) -> Corpus:
    """Return the recordings of any folder, table, data directory, wav.scp or one audio file.

    Speakers are not needed or read: as in Kaldi, each utterance is then its own speaker.
    """
    root, excluded = path.resolve(), []
    if is_data_dir(path) and not (path / "wav.scp").exists():
        raise SvkitError(f"{path} has features but no audio; give a directory with wav.scp")
    if is_data_dir(path) or (path.suffix == ".scp" and path.is_file()):
        items = _relocated(read_audio_sources(path))
    elif path.is_dir() or not path.exists():
        found = _find(path)
        files, excluded = found.files, found.excluded
        keys = zip(_keys(files), map(AudioSource, map(found.path, files)), strict=True)
        items = [Utterance(key, key, source) for key, source in keys]
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        items = _from_rows(path, read_sheet(path, columns)[0])
    else:
        items = [Utterance(as_key(path.stem), "", AudioSource(str(path)))]
    items = [replace(item, speaker=item.key, gender=None) for item in items]
    return Corpus(root if path.is_dir() else root.parent, _sorted(items), excluded)


def folder_genders(path: Path) -> dict[str, Gender]:
    """Return the `spk2gender` at the top of a folder of recordings, by `comparable` name."""
    return {comparable(speaker): gender for speaker, gender in read_genders(path).items()}


def id_prefixes(speakers: Iterable[str]) -> dict[str, str]:
    """Return what each speaker's utterance ids start with, so that they sort as Kaldi requires.

    That is `speaker-`. But `Ann-` would sort among the ids of `Ann-Marie`, and so she gets `Ann!`.
    """
    names = sorted(set(speakers))
    crowded = {a for a, b in pairwise(names) if b.startswith(a) and b[len(a)] <= "-"}
    return {name: name + ("!" if name in crowded else "-") for name in names}


def _sorted(utterances: Iterable[Utterance]) -> list[Utterance]:
    return sorted(utterances, key=lambda item: item.key)


def _relocated(utterances: list[Utterance]) -> list[Utterance]:
    """Return the utterances, with `x.flac` in place of an `x.wav` that does not exist."""
    finder = AudioFinder()

    def relocated(item: Utterance) -> Utterance:
        source = item.source
        path = finder.find(source.path) if source and not source.command else None
        if source is None or path is None or path == source.path:
            return item
        return replace(item, source=replace(source, path=path))

    return list(map(relocated, utterances))


def _find(path: Path) -> Found:
    found = find_audio(path)
    if not found.files:
        kinds = ", ".join(sorted(suffix[1:] for suffix in AUDIO_SUFFIXES))
        raise SvkitError(f"{path} holds no audio files ({kinds}); {_KINDS}")
    return found


def _from_folder(path: Path, labels: Labels) -> Corpus:
    found = _find(path)
    fault = why_no_speakers(found.files)
    if labels.speaker_pattern and (fault or not labels.only_if_needed):
        names = list(map(SpeakerPattern(labels.speaker_pattern).read, found.files))
        fault = None if any(name for name, _ in names) else "has no file that fits the pattern"
        reason = "--speaker-pattern finds no speaker in it"
    else:
        names = [(p[0] * (len(p) > 1), p[1] if len(p) > 2 else None) for p in found.files]
        reason = "it is not in a speaker's folder"
    if fault:
        tables = sorted(each.name for each in path.glob("*.[cCtT][sS][vV]"))
        raise NoSpeakersError(
            f"{path} {fault}; {suggest_pattern(found.files)}. Or give a table with the columns "
            f"file and speaker in place of the folder{f' ({some_of(tables)}?)' * bool(tables)}"
        )
    named = []
    for parts, (speaker, session) in zip(found.files, names, strict=True):
        if speaker:
            named.append((parts, speaker, session))
        else:
            found.exclude(parts, reason)
    _refuse_alike(path, (speaker for _, speaker, _ in named), as_key)
    genders = folder_genders(path)
    keys = _keys([_under(speaker, parts) for parts, speaker, _ in named])
    utterances = []
    for key, (parts, name, session) in zip(keys, named, strict=True):
        speaker, source = as_key(name), AudioSource(found.path(parts))
        gender = genders.get(comparable(speaker))
        utterances.append(Utterance(key, speaker, source, session and as_key(session), gender))
    return Corpus(found.root, _sorted(utterances), found.excluded)


def _from_table(path: Path, labels: Labels) -> Corpus:
    try:
        rows, header = read_sheet(path, labels.columns)
    except NoColumnError:
        if not labels.only_if_needed:
            raise
        rows, header = read_sheet(path)
    labelled = any(row.speaker for row in rows)
    if labels.speaker_pattern and not (labelled and labels.only_if_needed):
        names = map(SpeakerPattern(labels.speaker_pattern).read, _relative_paths(rows))
        rows = [
            replace(row, speaker=speaker, session=session or row.session)
            for row, (speaker, session) in zip(rows, names, strict=True)
        ]
    if not any(row.speaker for row in rows):
        raise NoSpeakersError(
            f"{path} names no speakers (its columns are {some_of(header, 20)}); add --column "
            f"speaker=TITLE, or {suggest_pattern(_relative_paths(rows))}"
        )
    excluded = [
        {"path": row.source.path, "reason": f"{path}, line {row.line} gives it no speaker"}
        for row in rows
        if not row.speaker
    ]
    rows = [row for row in rows if row.speaker]
    _refuse_alike(path, (row.speaker for row in rows), _as_typed)
    return Corpus(path.resolve().parent, _sorted(_from_rows(path, rows)), excluded)


def _from_rows(path: Path, listed: list[Row]) -> list[Utterance]:
    """Return a table's utterances. The order of its rows changes nothing."""
    distinct: dict[AudioSource, Row] = {}
    for row in listed:
        if (first := distinct.setdefault(row.source, row)).speaker != row.speaker:
            raise SvkitError(
                f"{path}, lines {first.line} and {row.line} give {row.source.path} to both "
                f"{first.speaker} and {row.speaker}; keep one, or add start and end, or channel"
            )
    rows = sorted(distinct.values(), key=lambda row: repr(row.source))
    genders = {row.speaker: row.gender for row in rows if row.gender}
    if mixed := sorted({r.speaker for r in rows if r.gender not in ("", genders.get(r.speaker))}):
        log.warning("%s gives two genders for %s, which count as unknown", path, some_of(mixed))
        genders |= dict.fromkeys(mixed, "")
    has_segments = any(row.source.start or row.source.end for row in rows)
    places, recordings = [], []
    for row, parts in zip(rows, _relative_paths(rows), strict=True):
        (stem, suffix), source = os.path.splitext(parts[-1]), row.source  # noqa: PTH122
        stem += "" if source.channel is None else f"-{source.channel + 1}"
        recordings.append(as_key("-".join((*parts[:-1], stem))) if has_segments else None)
        stem += f"-{round(source.start * 1000):08}" * has_segments
        places.append(_under(row.speaker, (*parts[:-1], stem + suffix)))
    keys = [as_key(row.utterance) for row in rows]
    if len(set(keys) - {""}) < len(rows):
        keys = _keys(places)
    return [
        Utterance(
            key,
            as_key(row.speaker),
            row.source,
            as_key(row.session) or recording,
            cast(Gender, genders.get(row.speaker)) or None,
            recording=recording,
        )
        for key, row, recording in zip(keys, rows, recordings, strict=True)
    ]


def _relative_paths(rows: Sequence[Row]) -> list[Parts]:
    """Return the files' paths below the folder that holds them all."""
    paths = [row.source.path.split("/") for row in rows]
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [tuple(parts[depth:]) for parts in paths]


def _as_typed(name: str) -> str:
    """Return one spelling for the ways in which people type a name into a table."""
    return as_key(unicodedata.normalize("NFKC", name).casefold().strip(".\0"))


def _refuse_alike(path: Path, speakers: Iterable[str], spelling: Callable[[str], str]) -> None:
    seen: dict[str, str] = {}
    for name in dict.fromkeys(speakers):
        if (other := seen.setdefault(spelling(name), name)) != name:
            raise SvkitError(
                f"{path}: the speakers {other!r} and {name!r} are too alike; spell them the same "
                "if they are one person, and otherwise rename one"
            )


def _under(speaker: str, parts: Parts) -> Parts:
    """Return the path that a file would have in a folder of its speaker."""
    return parts if not speaker or parts[:-1][:1] == (speaker,) else (speaker, *parts)


def _keys(files: Sequence[Parts]) -> list[str]:
    """Return `speaker-[session-]stem` for each file, or the stem if it starts with `speaker-`."""
    folders = {name: as_key(name) for name in {parts[0] for parts in files if len(parts) > 1}}
    prefixes = id_prefixes(folders.values())

    def key_of(parts: Parts, name: str, shorten: bool) -> str:
        prefix = prefixes[folders[parts[0]]] if len(parts) > 1 else ""
        whole = shorten and name.startswith(prefix)
        return as_key(name if whole else prefix + "-".join((*parts[1:-1], name)))

    keys = [key_of(parts, parts[-1].rpartition(".")[0] or parts[-1], True) for parts in files]
    uses, taken = Counter(keys), set(keys)
    for index, parts in enumerate(files):
        if uses[keys[index]] > 1:
            keys[index] = unused(key_of(parts, parts[-1], False), taken)
    return keys
