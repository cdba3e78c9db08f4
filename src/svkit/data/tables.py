"""The files of a Kaldi data directory, each as a mapping from its keys to the rest of the line."""

import logging
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from svkit.errors import SvkitError
from svkit.io.fields import Field, Form, is_undecoded, number_field
from svkit.io.lists import TextList, write_lines
from svkit.io.specifiers import is_command, parse_location

log = logging.getLogger(__name__)

Table = dict[str, str]
Kind = Literal["utterance", "recording", "speaker"]

GENDERS = {
    **dict.fromkeys(("m", "male", "man", "male_masculine"), "m"),
    **dict.fromkeys(("f", "female", "woman", "female_feminine"), "f"),
    **dict.fromkeys(("u", "x", "-", "?", "na", "n/a", "unknown", "other"), ""),
}
# Features in the order in which they stand in for audio.
FEATURE_TABLES = ("feats.scp", "xvector.scp", "ivector.scp")

_UTTERANCE = Field("utterance", ("utt", "seg", "file"))
_RECORDING = Field("recording", ("rec", "wav", "file"))
_SPEAKER = Field("speaker", ("speaker", "spk", "person", "client", "name", "id"))
_GENDER = Field("gender", ("gender", "sex"), lambda cell: cell.lower() in GENDERS, "m or f")
_CHANNEL = Field(
    "channel", ("channel", "side"), re.compile(r"[A-Ha-h]|[1-9]\d?").fullmatch, "A, B, 1 or 2"
)
_TEXT = Field("value", accepts=bool)
_PATH = Field("path", ("path",), accepts=bool)


@dataclass(frozen=True)
class TableFormat:
    """What a file's keys are, and how its lines look."""

    keys: Kind
    form: Form
    complete: bool = True  # Whether every key of the directory needs a line.


def _paths(keys: Kind = "utterance", complete: bool = True) -> TableFormat:
    form = Form((Field(keys, (keys[:3], "id", "key")), _PATH), rest=True)
    return TableFormat(keys, form, complete)


def _optional(keys: Kind, *fields: Field) -> TableFormat:
    key = {"utterance": _UTTERANCE, "recording": _RECORDING, "speaker": _SPEAKER}[keys]
    return TableFormat(keys, Form((key, *fields), rest=fields[-1] is _TEXT), complete=False)


_FORMATS = {
    "utt2spk": TableFormat("utterance", Form((_UTTERANCE, _SPEAKER))),
    "spk2utt": TableFormat("speaker", Form((_SPEAKER, _UTTERANCE), repeated=True)),
    "wav.scp": _paths("recording"),
    "segments": TableFormat(
        "utterance",
        Form(
            (
                _UTTERANCE,
                _RECORDING,
                number_field("start", "start", "begin"),
                number_field("end", "end"),
            )
        ),
    ),
    **{name: _paths() for name in (*FEATURE_TABLES, "vad.scp")},
    "cmvn.scp": _paths("speaker", complete=False),
    "spk2gender": _optional("speaker", _GENDER),
    "model2spk": _optional("speaker", Field("person")),
    "utt2session": _optional("utterance", Field("session", ("session",))),
    "reco2channel": _optional("recording", _CHANNEL),
    "reco2file_and_channel": _optional("recording", Field("file"), _CHANNEL),
    "reco2dur": _optional("recording", number_field("seconds")),
    "utt2dur": _optional("utterance", number_field("seconds")),
    "utt2num_frames": _optional("utterance", number_field("frames")),
    "text": _optional("utterance", _TEXT),
}
_PREFIXES: dict[str, Kind] = {"utt": "utterance", "spk": "speaker", "reco": "recording"}


def is_table(name: str) -> bool:
    """Return whether a file belongs to the data directory, as `utt2age` and `energy.scp` do."""
    return name in _FORMATS or bool(re.fullmatch(r"(utt|spk|reco)2[a-z_]+|[^.].*\.scp", name))


def format_of(name: str) -> TableFormat:
    """Return the format of the file called `name`."""
    keys = _PREFIXES.get(re.split("[2_.]", name)[0], "utterance")
    other = _paths(keys, complete=False) if name.endswith(".scp") else _optional(keys, _TEXT)
    return _FORMATS.get(name, other)


def read_rows(path: Path) -> list[tuple[int, str, str]]:
    """Return each row's line number, key and value."""
    name = path.name
    form = format_of(name).form
    if name == "text":  # An utterance may have no words.
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as lines:
            split = ((number, [*line.split(), ""]) for number, line in enumerate(lines, 1))
            return [(n, words[0], " ".join(words[1:-1])) for n, words in split if words[0]]
    rows = TextList(path, [form], _any_name if name == "spk2gender" else None).rows()
    if name == "spk2gender":
        genders = ((number, key, GENDERS[word.lower()]) for number, (key, word) in rows)
        return [row for row in genders if row[2]]
    return [(number, cells[0], " ".join(cells[1:])) for number, cells in rows]


def _any_name(key: str) -> bool:
    """Only a gender can follow a speaker's name, so the spaces in that name need no quotes."""
    return not is_undecoded(unquote(key, errors="surrogateescape"))


def read_table(path: Path) -> Table:
    """Return a file's values by key; {} if it does not exist. A key has one value."""
    table: Table = {}
    if os.path.lexists(path):
        for number, key, value in read_rows(path):
            if table.setdefault(key, value) != value:
                raise SvkitError(
                    f"{path}, line {number}: {key} is listed again, with {value[:200]!r} in place "
                    f"of {table[key][:200]!r}; keep the right line"
                )
    return table


def write_table(path: Path, table: Mapping[str, str]) -> None:
    """Write a table in bytewise order of its keys, as Kaldi requires."""
    write_lines(path, table_lines(table))


def table_lines(table: Mapping[str, str]) -> list[str]:
    """Return the lines that `write_table` writes."""
    return [f"{key} {table[key]}".rstrip(" ") for key in sorted(table)]


def invert(utt2spk: Mapping[str, str]) -> Table:
    """Return `spk2utt`."""
    groups: dict[str, list[str]] = {}
    for key in sorted(utt2spk):
        groups.setdefault(utt2spk[key], []).append(key)
    return {speaker: " ".join(keys) for speaker, keys in groups.items()}


def read_speakers(directory: Path) -> Table:
    """Return `utt2spk`, made from `spk2utt` if only that exists."""
    if (directory / "utt2spk").exists():
        return read_table(directory / "utt2spk")
    if not (directory / "spk2utt").exists():
        if not directory.is_dir():
            raise SvkitError(f"there is no directory {directory}; expected a Kaldi data directory")
        raise SvkitError(f"{directory} has no utt2spk; write one with lines `utterance speaker`")
    table: Table = {}
    for number, speaker, keys in read_rows(directory / "spk2utt"):
        for key in keys.split():
            if table.setdefault(key, speaker) != speaker:
                raise SvkitError(
                    f"{directory / 'spk2utt'}, line {number}: {key} belongs to both {speaker} and "
                    f"{table[key]}; keep the right one"
                )
    return table


def parse_segment(value: str) -> tuple[str, float, float | None]:
    """Return a segment's recording, start and end (None for -1); ValueError if it is empty."""
    recording, *times = value.split()
    start, end = map(float, times)
    if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
        raise ValueError(f"runs from {times[0]} to {times[1]} s; expected 0 <= start < end")
    return recording, start, None if end == -1 else end


def channel_index(label: str) -> int:
    """Return the channel, counted from 0, for `A`, `b`, `1` or `2`."""
    return int(label) - 1 if label.isdigit() else ord(label.upper()) - ord("A")


def channel_label(index: int) -> str:
    """Return `A` or `B` for the first two channels, and otherwise the number counted from 1."""
    return "AB"[index] if index < 2 else str(index + 1)


def find_base(path: Path, entries: Iterable[str]) -> Path:
    """Return the directory that the relative `entries` of the scp file `path` start from.

    Kaldi reads them from wherever it is run, which is usually a recipe two levels above the file.
    """
    relative = (e for e in entries if not is_command(e) and not e.startswith(("/", "~")))
    files = {parse_location(entry).name for entry in islice(relative, 200)}
    here = Path.cwd()
    if not files:
        return here
    near = [*list(path.absolute().parents)[:6], *list(path.resolve().parents)[:6]]
    found = {base: sum(os.path.isfile(base / f) for f in files) for base in (*near, here)}  # noqa: PTH113
    base = max(found, key=found.__getitem__)
    if not found[base]:
        raise SvkitError(
            f"{path} has relative paths, such as {min(files)}, that exist neither under {here} "
            f"nor under {near[0]} or the directories above it; make them absolute"
        )
    if found[here] == found[base] and len({(b / min(files)).resolve() for b in (base, here)}) > 1:
        log.warning("%s: its paths exist under both %s and %s; using the first", path, base, here)
    return base


def anchored(path: Path, table: Table) -> Table:
    """Return the entries of the scp file `path` with every path absolute."""
    base = find_base(path, table.values())

    def absolute(entry: str) -> str:
        if entry[0] == "/" or is_command(entry):
            return entry
        if entry[0] not in "~.":  # A Path for each of many entries would cost more than reading it.
            return f"{base}/{entry}"
        return str(base / os.path.expanduser(entry))  # noqa: PTH111 - Path's raises for unknown users.

    return {key: absolute(entry) for key, entry in table.items()}
