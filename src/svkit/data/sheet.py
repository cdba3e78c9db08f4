"""A CSV or TSV table of recordings, as data sets publish them and spreadsheets save them."""

import csv
import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from svkit.audio.reader import AudioSource
from svkit.data.tables import GENDERS, channel_index
from svkit.data.walk import AudioFinder
from svkit.errors import SvkitError, UsageError, some_of
from svkit.io.fields import as_number, comparable
from svkit.io.layout import MAX_PREAMBLE
from svkit.io.lists import not_utf8

log = logging.getLogger(__name__)

# The usual titles of each column, surest first, without case, spaces or punctuation.
_TITLES = {
    "file": "path filepath file audiopath audiofilepath wavpath audiofile wavfile wavfilename "
    "filename audio wav recording clip",
    "speaker": "speaker speakerid spk spkid clientid speakername talker person personid subject "
    "subjectid client name",
    "session": "session sessionid chapter chapterid",
    "gender": "gender sex",
    "start": "start starttime starts startsec startseconds begin",
    "end": "end endtime ends endsec endseconds stop",
    "channel": "channel side",
    "utterance": "utt uttid utteranceid segmentid",
}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?([^:]+)")
_SIDES = {"left": "A", "l": "A", "right": "B", "r": "B"}


@dataclass(frozen=True)
class Row:
    """One recording, or one stretch of it. What the table does not say is ""."""

    line: int
    source: AudioSource
    speaker: str
    session: str
    gender: str
    utterance: str


def read_sheet(path: Path, columns: Sequence[str] = ()) -> tuple[list[Row], list[str]]:
    """Return a table's rows and its columns' titles. `columns` are the values of `--column`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise not_utf8(f"{path}, line {line}") from None
    header, places, lines = _find_header(path, text, named_columns(columns))
    rows = []
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise SvkitError(
                f"{path}, line {number} has more columns than the header's {len(header)}; "
                "quote any cell that holds the separator"
            )
        cells += [""] * len(header)
        row = {role: cells[places[role]] if role in places else "" for role in _TITLES}
        if row["file"] and row["file"] != header[places["file"]]:
            rows.append((number, row))
        elif not row["file"] and row["speaker"]:
            log.warning("%s, line %d names no file, and is skipped", path, number)
    if not rows:
        raise SvkitError(f"{path} lists no recordings under its header")
    finder = AudioFinder()
    base = _audio_folder(path, [row["file"] for _, row in rows], finder)
    result = []
    for number, row in rows:
        file = _joined(base, row["file"])
        try:
            source = AudioSource(finder.find(file) or file, _channel(row["channel"]), *_span(row))
        except ValueError as error:
            raise SvkitError(f"{path}, line {number}: {error}") from None
        gender = GENDERS.get(row["gender"].lower(), "")
        speaker, session = (
            comparable(" ".join(row[role].split())) for role in ("speaker", "session")
        )
        result.append(Row(number, source, speaker, session, gender, row["utterance"]))
    if odd := sorted({row["gender"].lower() for _, row in rows} - {"", *GENDERS}):
        log.warning("%s: the genders %s are not m or f, and count as unknown", path, some_of(odd))
    return result, header


def named_columns(columns: Sequence[str]) -> dict[str, str]:
    """Return the title for each role in `ROLE=TITLE` words. An empty title means no column."""
    named = {}
    for word in columns:
        role, equals, title = word.partition("=")
        if not equals or role.lower() not in _TITLES or (role.lower(), title) == ("file", ""):
            raise UsageError(
                f"--column takes ROLE=TITLE, not {word!r}; the roles are {', '.join(_TITLES)}"
            )
        named[role.lower()] = title
    return named


class NoColumnError(SvkitError):
    """A table lacks a column that `--column` names."""


def _bare(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


def _lines(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and trimmed cells of each line that has any."""
    # Common Voice's transcripts hold lone quotes, so in a TSV a quote never hides a tab.
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quotechar=None if separator == "\t" else '"',
        skipinitialspace=True,
        strict=True,
    )
    try:
        for cells in reader:
            cells = [cell.strip().lstrip("\ufeff") for cell in cells]
            if separator == "\t":
                cells = [c[1:-1].replace('""', '"') if c[:1] == '"' == c[-1:] else c for c in cells]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise SvkitError(f"{path}, line {reader.line_num}: {error}; check its quotes") from None


def _find_header(
    path: Path, text: str, named: dict[str, str]
) -> tuple[list[str], dict[str, int], Iterator[tuple[int, list[str]]]]:
    """Return the header's cells, the place of each role in it, and the lines below it."""
    wanted = {role: titles.split() for role, titles in _TITLES.items()}
    wanted |= {role: [_bare(title)] * bool(title) for role, title in named.items()}
    candidates = []
    head = [(n, line) for n, line in enumerate(text.split("\n", 99)[:99]) if _bare(line)]
    for number, line in head[:MAX_PREAMBLE]:
        for separator in "\t,;|":
            cells = [cell.strip(' "') for cell in line.split(separator)]
            titles = set(map(_bare, cells))
            known = sum(not titles.isdisjoint(usual) for usual in wanted.values())
            candidates.append((known, len(cells) * bool(known), -number, separator, cells))
    known, _, number, separator, header = max(candidates, default=(0, 0, 0, ",", []))
    # Titles above the header are blanked, so that lines keep their numbers.
    lines = _lines("\n" * -number + text.split("\n", -number)[-1], separator, path)
    header = next(lines)[1] if known else header
    titles_found = [_bare(cell) for cell in header]
    places: dict[str, int] = {}
    for role in sorted(wanted, key=lambda role: role not in named):
        title = next((title for title in wanted[role] if title in titles_found), None)
        if title and titles_found.count(title) > 1:
            raise SvkitError(f"{path} has two columns called {title}; rename one")
        if title and (role in named or titles_found.index(title) not in places.values()):
            places[role] = titles_found.index(title)
        elif named.get(role):
            raise NoColumnError(f"{path} has no column {named[role]}, only {some_of(header, 20)}")
    if "file" not in places:
        first = head[0][1][:200] if head else ""
        raise SvkitError(
            f"{path} has no column of files, titled such as `file` or `path` (it starts "
            f"{first!r}); give it a header row such as `file,speaker`, or add --column file=TITLE"
        )
    return header, places, lines


def _joined(base: Path, file: str) -> str:
    file = os.path.expanduser(file.replace("\\", "/"))  # noqa: PTH111 - A Path for each row is slow.
    return os.path.normpath(file if file[0] == "/" else f"{base}/{file}")


def _audio_folder(path: Path, files: list[str], finder: AudioFinder) -> Path:
    """Return where relative paths start: at the table, a folder in or above its own, or here."""
    sample, home = files[:: len(files) // 50 + 1], path.resolve().parent

    def count(base: Path) -> int:
        return sum(bool(finder.find(_joined(base, file))) for file in sample)

    usual = {base: count(base) for base in (home, home / "clips", *home.parents[:2], Path.cwd())}
    if any(usual.values()):
        return max(usual, key=usual.__getitem__)
    others = [base for base in sorted(home.iterdir()) if os.path.isdir(base) and count(base)]  # noqa: PTH112
    if len(others) == 1:
        return others[0]
    cause = (
        f"are in several folders ({some_of(base.name for base in others)})"
        if others
        else "do not exist, beside it or in a folder there"
    )
    raise SvkitError(
        f"the files of {path}, such as {sample[0]}, {cause}; make its paths relative to {home}, "
        "or absolute"
    )


def _channel(cell: str) -> int | None:
    label = _SIDES.get(cell.lower(), cell.removesuffix(".0"))
    if label and not re.fullmatch(r"[A-Ha-h]|[1-9]\d?", label):
        raise ValueError(
            f"the channel {cell!r} is not A, B, 1 or 2; if the column means something else, add "
            "--column channel="
        )
    return channel_index(label) if label else None


def _span(row: dict[str, str]) -> tuple[float, float | None]:
    start = _seconds(row["start"]) if row["start"] else 0.0
    end = _seconds(row["end"]) if row["end"] not in ("", "-1") else None
    if not 0 <= start < (1e7 if end is None else end) <= 1e7:
        raise ValueError(f"it runs from {row['start']} to {row['end']} s; expected start < end")
    return start, end


def _seconds(cell: str) -> float:
    match = _TIME.fullmatch(cell)
    if not match or (seconds := as_number(match[3])) is None:
        raise ValueError(f"{cell!r} is not a time; expected seconds, or [hours:]minutes:seconds")
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + seconds
