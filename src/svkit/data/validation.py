"""Checking a data directory against Kaldi's rules, and mending it."""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from pathlib import Path

from svkit.data.tables import (
    FEATURE_TABLES,
    Table,
    anchored,
    format_of,
    parse_segment,
    read_rows,
    table_lines,
    write_table,
)
from svkit.data.tableset import TableSet, table_names
from svkit.errors import SvkitError, some_of
from svkit.io.specifiers import is_command, parse_location

log = logging.getLogger(__name__)


def validate(directory: Path, required: Sequence[str] = ()) -> TableSet:
    """Return the tables of a sound directory, or raise one error that lists every fault.

    What Kaldi would object to, but svkit writes on purpose or reads anyway, is a warning.
    """
    data = TableSet.read(directory, absolute=False)
    names = [name for name in table_names(directory) if name in (*data.tables, "spk2utt")]
    wanted = dict.fromkeys(("utt2spk", "spk2utt", *required))
    faults = [f"{name} is missing" for name in wanted if not (directory / name).exists()]
    if not {"wav.scp", *FEATURE_TABLES} & set(names):
        faults.append("there is neither wav.scp nor feats.scp")
    if not data.speakers:
        faults.append("there are no utterances")
    for name in names:
        faults += [f"{name}{fault}" for fault in _faults(directory / name, data)]
    if faults:
        listed = "".join(f"\n  {fault}" for fault in faults)
        raise SvkitError(
            f"{directory} is not a valid data directory:{listed}\n"
            "`svkit fix-data-dir` sorts the files, rebuilds spk2utt and drops incomplete utterances"
        )
    speakers = [data.speakers[key] for key in sorted(data.speakers)]
    if speakers != sorted(speakers):
        log.warning(
            "%s: utterances do not sort as their speakers do, which Kaldi's scripts need; "
            "start each id with its speaker and `-`",
            directory,
        )
    return data


def _faults(path: Path, data: TableSet) -> Iterator[str]:
    """Yield what is wrong with one table, in words that follow its name."""
    rows = read_rows(path)
    for (_, before, _), (line, key, _) in pairwise(rows):
        if key <= before:
            fault = "is repeated" if key == before else f"is not sorted: it follows {before}"
            yield f", line {line}: {key} {fault}"
            break
    table = {key: value for _, key, value in rows}
    if path.name == "spk2utt":
        pairs = sorted((key, speaker) for speaker, keys in table.items() for key in keys.split())
        if pairs != sorted(data.speakers.items()):
            odd = sorted({key for key, _ in set(pairs) ^ data.speakers.items()})
            yield f" is not the inverse of utt2spk: {some_of(odd) or 'it repeats utterances'}"
        return
    expected = data.keys_for(path.name, data.speakers)
    if extra := sorted(table.keys() - expected):
        yield f" has {len(extra):,} ids that no utterance in utt2spk uses: {some_of(extra)}"
    if lacking := sorted(expected - table.keys()):
        fault = f" lacks {len(lacking):,} ids: {some_of(lacking)}"
        if data.must_be_complete(path.name):
            yield fault
        else:
            log.warning("%s%s", path, fault)
    if path.name == "segments":
        yield from (f": {key} {why}" for key, why in list(_bad_segments(table).items())[:5])
    if path.suffix == ".scp" and (lost := _lost_files(path, table)):
        yield f" names {len(lost):,} files that do not exist: {some_of(lost, 3)}"
    text = path.read_bytes()
    if b"\r" in text or text.decode(errors="replace").split()[:1] != [
        key for _, key, _ in rows[:1]
    ]:
        log.warning("%s is not plain enough for Kaldi; `svkit fix-data-dir` rewrites it", path)


def _bad_segments(segments: Table) -> dict[str, str]:
    bad = {}
    for key, value in segments.items():
        try:
            parse_segment(value)
        except ValueError as error:
            bad[key] = str(error)
    return bad


def _lost_files(path: Path, table: Table) -> list[str]:
    files = {entry for entry in anchored(path, table).values() if not is_command(entry)}
    if path.name != "wav.scp":
        files = {parse_location(entry).name for entry in files}
    return sorted(file for file in files if not os.path.exists(file))  # noqa: PTH110 - never raises


def fix(directory: Path) -> None:
    """Sort and tidy every table, and drop the utterances that some table lacks.

    The tables are first copied to a new backup folder. If no utterance would be left,
    nothing changes.
    """
    data = TableSet.read(directory, absolute=False)
    kept = set(data.speakers)
    dropped = _bad_segments(data.tables.get("segments", {}))
    kept -= dropped.keys()
    for name in sorted(
        filter(data.must_be_complete, data.tables), key=lambda name: (name != "segments", name)
    ):
        kind, table = format_of(name).keys, data.tables[name]
        lacking = {key for key in kept if data.key_of(key, kind) not in table}
        if lacking == kept:
            raise SvkitError(_nothing_left(directory, name, data, kept))
        dropped |= dict.fromkeys(lacking, f"is not in {name}")
        kept -= lacking
    if (
        unowned := data.tables.get("segments", data.tables.get("wav.scp", {})).keys()
        - data.speakers.keys()
    ):
        dropped |= dict.fromkeys(unowned, "is not in utt2spk")
    changed = {
        name: table
        for name, table in data.only(kept).files().items()
        if not _holds(directory / name, table)
    }
    if not changed:
        log.info("%s needs no change: %s utterances.", directory, f"{len(kept):,}")
        return
    folders = (directory / f".backup{f'.{n}' * (n > 1)}" for n in count(1))
    backup = next(folder for folder in folders if not folder.exists())
    backup.mkdir()
    for name in table_names(directory):
        shutil.copyfile(directory / name, backup / name)
    for name, table in changed.items():
        write_table(directory / name, table)
    for key, why in sorted(dropped.items()):
        log.warning("dropped %s, which %s", key, why)
    log.info(
        "Kept %s utterances and rewrote %s. The old files are in %s.",
        *(f"{len(kept):,}", ", ".join(changed), backup),
    )


def _holds(path: Path, table: Table) -> bool:
    text = "".join(f"{line}\n" for line in table_lines(table))
    return path.exists() and path.read_bytes() == text.encode(errors="surrogateescape")


def _nothing_left(directory: Path, name: str, data: TableSet, kept: set[str]) -> str:
    by_recording = format_of(name).keys == "recording" and "segments" in data.tables
    other = "segments" if by_recording else "utt2spk"
    wanted = some_of(sorted(data.keys_for(name, kept)), 3) or "nothing usable"
    return (
        f"{directory}: {other} and {name} have no id in common, so fixing would leave no "
        f"utterance; nothing was changed. {other} names {wanted}, while {name} has "
        f"{some_of(sorted(data.tables[name]), 3) or 'no lines'}. Make the ids agree"
    )
