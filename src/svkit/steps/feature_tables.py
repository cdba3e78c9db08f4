"""The feature and VAD tables of a data directory, whoever wrote them.

`feats.scp` and `vad.scp` belong to the first subsystem that takes every recording. Each further
front end has `feats.<subsystem>.scp` and so on. svkit's own archives lie in cache entries, beside
an index of what was measured of each recording. Other archives are read once to make such an index.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svkit.data.tables import anchored, read_table
from svkit.errors import SvkitError, some_of
from svkit.io.archive import ArchiveReader
from svkit.io.atomic import write_text
from svkit.io.specifiers import is_command, parse_location
from svkit.jobs.progress import advance
from svkit.long_arrays import pieces
from svkit.run.cache import ENTRY_NAME, MANIFEST, Request, is_intact, read_json
from svkit.run.context import Context
from svkit.run.digests import digest, stamp
from svkit.run.out_dir import Record, shortened
from svkit.system.conf import Conf, Subsystem

_INDEX = "recordings.json"


class Row(NamedTuple):
    """What an index says of one recording. With no `fault` and no places, it lacks the band."""

    key: str
    places: Mapping[str, str] = {}
    """For each table, such as `feats` or `energy`, where in the entry the recording lies."""
    fault: str | None = None
    num_frames: int = 0
    num_speech: int = 0
    """In a VAD table, the frames that are kept."""
    width: int = 0
    digest: str = ""
    """Of the audio, or else of the features."""
    bandwidth: float = 0.0
    speech_seconds: float = 0.0
    rate: int = 0
    """The audio's; 0 for an archive that svkit did not write."""
    notes: Sequence[str] = ()


def write_index(entry: Path, rows: Iterable[Row]) -> None:
    (entry / _INDEX).write_text(json.dumps(sorted(rows, key=lambda row: row.key)))


@lru_cache(maxsize=64)  # An entry never changes.
def read_index(entry: Path) -> dict[str, Row]:
    """Return an entry's rows by key, in order."""
    return {row[0]: Row(*row) for row in json.loads((entry / _INDEX).read_bytes())}


def scp_text(entry: Path, table: str) -> str:
    """Return the scp file that lists one table of a cache entry."""
    folder, rows = shortened(entry), read_index(entry).values()
    # Only the key of an augmented copy has a space.
    keys = {row.key.replace(" ", "-"): row.places for row in rows if table in row.places}
    return "".join(f"{key} {folder}/{keys[key][table]}\n" for key in sorted(keys))


def write_scp(directory: Path, name: str, entry: Path) -> dict[str, list[str]]:
    """Write the scp file `name`, such as `main/models.scp`, and return its `Record.archives`."""
    write_text(directory / name, scp_text(entry, Path(name).name.partition(".")[0]))
    return {name: [entry.name]}


def table_name(conf: Conf, subsystem: Subsystem, table: str) -> str:
    """Return the file that holds a subsystem's `table`. Equal front ends share one."""

    def made_by(each: Subsystem) -> object:
        front_end = each.front_end
        features = (
            front_end.features,
            front_end.vad_input_names,
            each.min_bandwidth,
            each.settings.compress_features,
        )
        return features, front_end.vad if table == "vad" else None

    first = next(s for s in (conf.fallback, *conf.subsystems) if made_by(s) == made_by(subsystem))
    return f"{table}.scp" if first is conf.fallback else f"{table}.{first.name}.scp"


def is_users(path: Path, keys: Collection[str]) -> bool:
    """Return whether an scp file holds anything that svkit did not put there, for these `keys`.

    A table of svkit's stays svkit's when a data directory is cut down or joined to another.
    """
    entries = read_table(path)
    folders = {Path(name) for name in {entry.rpartition("/")[0] for entry in entries.values()}}
    names, record = {folder.name for folder in folders}, Record.read(path.parent)
    if not all(map(ENTRY_NAME.fullmatch, names)):
        return True
    if record and path.name in record.archives and not names <= {*record.archives[path.name]}:
        return True
    if not all(map(is_intact, folders)):
        return False  # The cache is gone, or is that of another release.
    table = path.name.partition(".")[0]
    written = {
        (row.key, f"{folder}/{row.places[table]}")
        for folder in folders
        for row in read_index(folder.absolute()).values()
        if table in row.places and (row.key in keys or row.key in entries)
    }
    return not (written >= entries.items() and entries.keys() >= {key for key, _ in written})


@dataclass(frozen=True)
class Table:
    """An scp file, with what is known of each recording."""

    path: Path
    locations: dict[str, str]
    ids: dict[str, str]
    """For each location, a name that changes with the content."""
    rows: dict[str, Row]
    """Those of the listed recordings, and of the ones that svkit left out of the table."""
    settings: list[Any]
    """The settings behind each of svkit's archives in it."""
    is_foreign: bool
    """Whether some of it lies in other archives, of which nothing is known."""
    archives: Collection[str]

    @classmethod
    def open(cls, context: Context, path: Path, keys: Collection[str]) -> Table:
        """Read the entries for `keys`."""
        locations = read_locations(path, keys)
        parts = {key: parse_location(location) for key, location in locations.items()}
        archives = {name: Path(name) for name in {part.name for part in parts.values()}}
        entries = sorted(filter(is_intact, {file.parent for file in archives.values()}))
        names = {name: archive_id(file, file.parent in entries) for name, file in archives.items()}
        ids = {key: f"{names[p.name]}:{p.offset}{p.ranges or ''}" for key, p in parts.items()}
        known = [(entry, row) for entry in entries for row in read_index(entry).values()]
        at = {f"{entry}/{place}": row for entry, row in known for place in row.places.values()}
        rows = {row.key: row for _, row in known if not row.places and row.key in keys}
        rows |= {key: at[place] for key, place in locations.items() if place in at}
        if foreign := {key: place for key, place in locations.items() if place not in at}:
            rows |= _scanned(context, path, foreign, ids)
        settings = [read_json(entry / MANIFEST)["settings"] for entry in entries]
        return cls(path, locations, ids, rows, settings, bool(foreign), list(archives))


def check_same_audio(first: Table, second: Table) -> None:
    """Raise SvkitError if two of svkit's tables have entries of different audio under one key."""
    keys = list_mismatched_keys(first, second)
    if keys:
        edited = next(
            (t.path for t in (first, second) if is_users(t.path, t.locations)), first.path
        )
        raise SvkitError(
            f"{first.path} and {second.path} have entries of different recordings for "
            f"{some_of(keys)}; delete {edited} and run again from stage 1 "
            "(steps/make_features.sh). To give a key other audio, edit wav.scp"
        )


def list_mismatched_keys(first: Table, second: Table) -> list[str]:
    """Return the keys for which both tables have entries, computed from different audio."""
    return [
        key
        for key, row in first.rows.items()
        if row.rate
        and row.places
        and (other := second.rows.get(key))
        and other.places
        and other.digest != row.digest
    ]


def read_locations(path: Path, keys: Collection[str] | None = None) -> dict[str, str]:
    """Return the archive locations in an scp file, absolute, perhaps only those of `keys`."""
    entries = {k: entry for k, entry in read_table(path).items() if keys is None or k in keys}
    if key := next((key for key, entry in entries.items() if is_command(entry)), None):
        raise SvkitError(
            f"{path}: the entry of {key} is a command, which is never run; "
            "write the table to an archive first"
        )
    return anchored(path, entries)


def archive_id(file: Path, in_cache: bool) -> str:
    """Return a name for an archive that changes with its content."""
    return f"{file.parent.name}/{file.name}" if in_cache else digest(stamp(file))


def _scanned(
    context: Context, path: Path, locations: Mapping[str, str], ids: Mapping[str, str]
) -> dict[str, Row]:
    """Return rows for entries of other archives, having read each once."""
    places, is_vad = sorted(locations.items()), path.name.startswith("vad.")

    def scan(directory: Path) -> None:
        tasks = [[is_vad, places[share]] for share in context.shares(np.ones(len(places)))]
        results = context.run(_scan_job, tasks, "check_table", len(places))
        write_index(directory, (Row(*row) for result in results for row in result))

    request = Request(
        "index", f"the index of {path}", is_vad, [[key, ids[key]] for key, _ in places]
    )
    return read_index(context.cache.make(request, scan))


def _scan_job(task: Sequence[Any]) -> list[Row]:
    (is_vad, places), rows = task, []
    with ArchiveReader() as reader:
        for key, location in places:
            values = reader.read(location)
            finite = all(np.isfinite(piece).all() for piece in pieces(values))
            fault = None if finite else "its features are not all finite"
            shape = np.atleast_2d(values).shape
            # A vector holds a recording's VAD decisions, or else is its only frame.
            num_frames = values.size if is_vad else shape[0]
            rows.append(
                Row(
                    key,
                    {"foreign": ""},
                    fault if values.size else "its entry is empty",
                    num_frames,
                    int(np.count_nonzero(values > 0.5)) if is_vad else 0,
                    shape[1],
                    digest(values),
                    speech_seconds=num_frames / 100,
                )
            )
            advance()
    return rows
