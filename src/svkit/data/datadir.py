"""Kaldi data directories as lists of utterances."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast

from svkit.audio.reader import AudioSource
from svkit.data.tables import (
    FEATURE_TABLES,
    GENDERS,
    Table,
    anchored,
    channel_index,
    channel_label,
    invert,
    parse_segment,
    read_speakers,
    read_table,
    write_table,
)
from svkit.errors import SvkitError, some_of
from svkit.io.specifiers import is_command

log = logging.getLogger(__name__)

Gender = Literal["m", "f"]

_IN_CACHE = re.compile(r"(^|/)(features|vad|frames)-[0-9a-f]{20}/")


@dataclass(frozen=True, slots=True)
class Utterance:
    """One stretch of one speaker. Ids hold no white space: see `svkit.io.fields.as_key`."""

    key: str
    speaker: str
    source: AudioSource | None
    session: str | None = None
    gender: Gender | None = None
    feats: str | None = None  # The user's own archive entries, with absolute paths.
    vad: str | None = None
    recording: str | None = None  # The id in wav.scp, for a segment.

    @property
    def label(self) -> str:
        """Its name in messages: the path, with the id where one file holds several utterances."""
        if self.source is None or self.source.command:
            return self.key
        whole = self.recording is None and self.source.channel is None
        return self.source.path if whole else f"{self.source.path} ({self.key})"


def is_data_dir(path: Path) -> bool:
    """Return whether `path` is meant as a Kaldi data directory, and not a folder of recordings."""
    return any((path / name).is_file() for name in ("wav.scp", *FEATURE_TABLES))


def read_genders(directory: Path) -> dict[str, Gender]:
    """Return `spk2gender`; {} if there is none."""
    return cast(dict[str, Gender], read_table(directory / "spk2gender"))


def labelled_genders(path: Path, speakers: Collection[str]) -> dict[str, Gender]:
    """Return the genders of `speakers` in a corpus's own table, with its columns in any order."""
    found = {}
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for line in lines:
            cells = [cell.strip(' "\n') for cell in re.split(r"[\t|,;]", line)]
            speaker = next((cell for cell in cells if cell in speakers), None)
            gender = next(filter(None, (GENDERS.get(cell.lower()) for cell in cells)), None)
            if speaker and gender:
                found[speaker] = cast(Gender, gender)
    return found


def unused(name: str, taken: set[str]) -> str:
    """Return `name`, lengthened until it is not among `taken`, and add it to them."""
    while name in taken:
        name += "+"
    taken.add(name)
    return name


def read_data_dir(path: Path) -> list[Utterance]:
    """Return the utterances, sorted by key. Features are read only if there is no `wav.scp`."""
    speakers = read_speakers(path)
    sessions, genders = read_table(path / "utt2session"), read_genders(path)
    segments = _read_segments(path / "segments")
    sources: Mapping[str, AudioSource] = {}
    feats: Table = {}
    vads: Table = {}
    if (path / "wav.scp").exists():
        sources = _read_sources(path / "wav.scp", segments, path)
        _check_keys(path, speakers, sources, "segments" if segments else "wav.scp")
    elif name := next((name for name in FEATURE_TABLES if (path / name).exists()), None):
        feats = _archive_entries(path / name, read_table(path / name))
        _check_keys(path, speakers, feats, name)
        if name == "feats.scp" and (vads := read_table(path / "vad.scp")):
            vads = _archive_entries(path / "vad.scp", vads)
            _check_keys(path, speakers, vads, "vad.scp")
    else:
        raise SvkitError(f"{path} has neither wav.scp nor {', '.join(FEATURE_TABLES)}; add one")
    utterances = []
    for key, speaker in sorted(speakers.items()):
        recording = segments[key][0] if key in segments else None
        session, gender = sessions.get(key, recording), genders.get(speaker)
        parts = feats.get(key), vads.get(key), recording
        utterances.append(Utterance(key, speaker, sources.get(key), session, gender, *parts))
    return utterances


def with_own_features(path: Path, utterances: list[Utterance]) -> list[Utterance]:
    """Add the entries of a `feats.scp` or `vad.scp` beside the audio, unless svkit made them."""
    tables = []
    for file in (path / "feats.scp", path / "vad.scp") if (path / "wav.scp").exists() else ():
        own = {key: entry for key, entry in read_table(file).items() if not _IN_CACHE.search(entry)}
        if own and not any(item.key in own for item in utterances):
            raise SvkitError(f"{file} and utt2spk have no id in common; mend or remove {file.name}")
        tables.append(_archive_entries(file, own))
    if not any(tables):
        return utterances
    return [replace(u, feats=tables[0].get(u.key), vad=tables[1].get(u.key)) for u in utterances]


def read_audio_sources(path: Path) -> list[Utterance]:
    """Return the audio of a data directory, or of a `wav.scp` alone, without reading speakers."""
    if not path.is_dir():
        return [Utterance(key, key, source) for key, source in _read_sources(path, {}).items()]
    segments = _read_segments(path / "segments")
    return [
        Utterance(key, key, source, recording=segments[key][0] if segments else None)
        for key, source in _read_sources(path / "wav.scp", segments, path).items()
    ]


def _read_segments(path: Path) -> dict[str, tuple[str, float, float | None]]:
    segments = {}
    for key, value in read_table(path).items():
        try:
            segments[key] = parse_segment(value)
        except ValueError as error:
            raise SvkitError(f"{path}: {key} {error}, or an end of -1") from None
    return segments


def _read_sources(
    scp: Path, segments: Mapping[str, tuple[str, float, float | None]], data_dir: Path | None = None
) -> dict[str, AudioSource]:
    entries = anchored(scp, read_table(scp))
    channels = _read_channels(data_dir, entries) if data_dir else {}
    if lost := sorted({recording for recording, _, _ in segments.values()} - entries.keys()):
        raise SvkitError(
            f"{scp.with_name('segments')} names recordings that wav.scp lacks: {some_of(lost)}; "
            "add them, or drop their segments with `svkit fix-data-dir`"
        )
    spans = segments or {key: (key, 0.0, None) for key in entries}
    sources = {}
    for key, (recording, start, end) in spans.items():
        entry = entries[recording]
        where = entry.removesuffix("|").rstrip()
        sources[key] = AudioSource(where, channels.get(recording), start, end, is_command(entry))
    return sources


def _read_channels(path: Path, entries: Table) -> dict[str, int]:
    """Return the side of each recording that has one.

    To Kaldi `reco2file_and_channel` is only a label. It selects a side here only where one file
    is listed as several sides, which can mean nothing else.
    """
    labels = read_table(path / "reco2file_and_channel")
    sides = {key: channel_index(labels[key].split()[1]) for key in labels.keys() & entries.keys()}
    uses = Counter(entry for entry, _ in {(entries[key], side) for key, side in sides.items()})
    implied = {key: side for key, side in sides.items() if uses[entries[key]] > 1}
    stated = read_table(path / "reco2channel")
    if unknown := sorted(stated.keys() - entries.keys()):
        log.warning(
            "%s names recordings not in wav.scp: %s", path / "reco2channel", some_of(unknown)
        )
    return implied | {key: channel_index(label) for key, label in stated.items()}


def _archive_entries(path: Path, table: Table) -> Table:
    if key := next((key for key, entry in table.items() if is_command(entry)), None):
        raise SvkitError(
            f"{path}: the entry of {key} is a command, which is never run; "
            "write the features to an archive first"
        )
    return anchored(path, table)


def _check_keys(path: Path, speakers: Table, table: Mapping[str, object], name: str) -> None:
    if not speakers:
        raise SvkitError(f"{path / 'utt2spk'} is empty; expected lines `utterance speaker`")
    if speakers.keys() == table.keys():
        return
    faults = [
        f"{len(only):,} only in {where} ({some_of(sorted(only), 3)})"
        for where, only in (
            ("utt2spk", speakers.keys() - table.keys()),
            (name, table.keys() - speakers.keys()),
        )
        if only
    ]
    shared = not speakers.keys().isdisjoint(table)
    remedy = "`svkit fix-data-dir` drops them" if shared else "they must use the same ids"
    raise SvkitError(
        f"{path}: utt2spk and {name} list different utterances, {' and '.join(faults)}; {remedy}"
    )


def write_data_dir(path: Path, utterances: Iterable[Utterance]) -> None:
    """Write a data directory that `read_data_dir` reads back, in place of any that is there."""
    for name, table in as_tables(utterances).items():
        if table or name in ("utt2spk", "spk2utt"):
            write_table(path / name, table)
        else:
            (path / name).unlink(missing_ok=True)


def as_tables(utterances: Iterable[Utterance]) -> dict[str, Table]:
    """Return the tables of a data directory by name, some perhaps empty. Paths become absolute."""
    items = sorted(utterances, key=lambda utterance: utterance.key)
    speakers = {item.key: item.speaker for item in items}
    if len(speakers) < len(items):
        twice = [key for key, n in Counter(item.key for item in items).items() if n > 1]
        raise SvkitError(f"a data directory would hold these utterance ids twice: {some_of(twice)}")
    return {
        "utt2spk": speakers,
        "spk2utt": invert(speakers),
        "spk2gender": {item.speaker: item.gender for item in items if item.gender},
        "utt2session": {item.key: item.session for item in items if item.session},
        "feats.scp": {item.key: item.feats for item in items if item.feats},
        "vad.scp": {item.key: item.vad for item in items if item.vad},
        **_audio_tables(items),
    }


def _audio_tables(items: list[Utterance]) -> dict[str, Table]:
    entries: Table = {}
    channels: Table = {}
    segments: Table = {}
    audible = [(item, item.source) for item in items if item.source]
    cut = any(item.recording or source.start or source.end is not None for item, source in audible)
    recordings: dict[tuple[str, int | None], str] = {}
    taken: set[str] = set()
    for item, source in audible:
        entry = f"{source.path} |" if source.command else source.path
        if not source.command and entry[0] != "/":
            entry = str(Path(entry).absolute())
        recording = item.key
        if cut:
            if (entry, source.channel) not in recordings:
                recordings[entry, source.channel] = unused(item.recording or item.key, taken)
            recording = recordings[entry, source.channel]
            # Only decoding could tell where a file ends, so an open end stays -1.
            end = -1 if source.end is None else source.end
            segments[item.key] = f"{recording} {source.start} {end}"
        entries[recording] = entry
        if source.channel is not None:
            channels[recording] = channel_label(source.channel)
    return {"wav.scp": entries, "reco2channel": channels, "segments": segments}
