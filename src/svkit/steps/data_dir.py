"""Writing the results of stages 1 and 2 into data directories."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from svkit.data.tables import anchored, is_table, read_speakers, read_table, table_lines
from svkit.errors import SvkitError, some_of
from svkit.io.atomic import write_text
from svkit.run.context import Context
from svkit.run.digests import file_digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import Record, refuse_other_files, relative
from svkit.steps.feature_tables import Row, is_users, scp_text
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

STEPS = ("make_features", "compute_vad")
"""The steps whose out-dirs are data directories."""


def copy_dir(directory: Path, number: int) -> Path:
    """Return the folder for the tables of a data directory's augmented copy."""
    return directory / f"copy{number}"


def put_tables(
    context: Context,
    step: str,
    directory: Path,
    entries: Mapping[str, Path],
    keys: Collection[str],
    warnings: Iterable[str] = (),
) -> None:
    """Make each scp file in `entries` list its cache entry, unless the file is the user's.

    The tables that an earlier run of `step` wrote and this one does not are removed.
    """
    old = Record.read(directory) or Record(step, {})
    archives = dict(old.archives)
    for name in {**archives, **entries}:
        path = directory / name
        if name.startswith("vad.") != (step == "compute_vad"):
            continue
        text = scp_text(entries[name], name.partition(".")[0]) if name in entries else None
        is_same = path.exists() and text == path.read_text("utf-8", "surrogateescape")
        if not is_same and is_users(path, keys):
            continue
        if text is None:
            path.unlink(missing_ok=True)
            del archives[name]
        else:
            archives[name] = [entries[name].name]
            if not is_same:
                write_text(path, text)
    # Stage 1's warnings are the step's own, and stage 2 adds to them.
    first = list(warnings) if step == "make_features" else old.own_warnings
    Record(
        step,
        context.conf.plain(),
        files=old.files,
        entries=sorted({entry for names in archives.values() for entry in names}),
        archives=archives,
        sources=old.sources,
        own_warnings=first,
        remarks=Remarks(list(dict.fromkeys([*first, *warnings]))),
    ).write(context, directory)


def given_tables(directory: Path) -> dict[str, str]:
    """Return the text of each table that stages 1 and 2 did not write, with absolute paths."""
    keys, texts = read_speakers(directory), {}
    for file in sorted(directory.iterdir()):
        if file.suffix == ".scp" and is_users(file, keys):
            table = anchored(file, read_table(file))
        elif file.suffix != ".scp" and (file.name == "aliases" or is_table(file.name)):
            table = read_table(file)
        else:
            continue
        texts[file.name] = "".join(f"{line}\n" for line in table_lines(table))
    return texts


def copy_data_dir(context: Context, step: str, source: Path, out: Path) -> None:
    """Make `out` a data directory with the tables of `source`, but for those that `step` writes."""
    refuse_other_files(out)
    old, theirs = Record.read(out) or Record(step, {}), Record.read(source) or Record(step, {})
    keys, texts = read_speakers(source), given_tables(source)
    for file in source.glob("*.scp") if step == "compute_vad" else ():
        if file.name not in texts and not file.name.startswith("vad."):
            texts[file.name] = file.read_text("utf-8", "surrogateescape")
    edited = old.edited(out)
    # A table that was put beside the copied ones, such as the user's own VAD, stays.
    placed = [
        n for n in texts if n not in old.files and n.endswith(".scp") and is_users(out / n, keys)
    ]
    for name in (*edited, *placed):
        if (out / name).read_text("utf-8", "surrogateescape") != texts.get(name):
            raise SvkitError(
                f"{out / name} is not as svkit wrote it, and would be replaced by the table in "
                f"{source}; move it there to have it used, or delete it"
            )
    for name in old.files.keys() - texts.keys():
        (out / name).unlink(missing_ok=True)
    for name, text in texts.items():
        write_text(out / name, text)
    inherited = {name: entries for name, entries in theirs.archives.items() if name in texts}
    Record(
        step,
        context.conf.plain(),
        files={name: [file_digest(out / name)] for name in texts},
        archives=old.archives | inherited,
        sources={"data": (relative(source, out), "")},
        own_warnings=theirs.own_warnings,
    ).write(context, out)


def origins(directory: Path) -> list[Path]:
    """Return `directory`, and the writable data directories that it was copied from."""
    record = Record.read(directory)
    source = record.source(directory, "data") if record else None
    same = source and file_digest(source / "feats.scp") == file_digest(directory / "feats.scp")
    return [directory, *(origins(source) if source and same and os.access(source, os.W_OK) else ())]


def warn_of_notes(data: Path, rows: Collection[Row], labels: Mapping[str, str]) -> None:
    """Give one warning for each kind of note on the recordings."""
    noted = defaultdict(list)
    for row in rows:
        for note in row.notes:
            noted[note].append(labels[row.key])
    for note, names in noted.items():
        text = f"{len(names)} of {len(rows)} recordings in {data}: {note} ({some_of(names)})"
        log.warning(create_warning("recording_notes", text, recordings=len(names)))
