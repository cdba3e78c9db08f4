"""The speaker store's SQLite file. docs/formats.md describes its tables."""

import io
import os
import sqlite3
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Any

import numpy as np

from svkit.api.journal import erase_journal_afterwards
from svkit.arrays import Array, Arrays, prefixed, under
from svkit.errors import SvkitError, printable
from svkit.io.records import append_record, parse_record
from svkit.system.conditions import Extent
from svkit.system.model import Speaker, Statistics

APPLICATION_ID = int.from_bytes(b"svkt", "big")
VERSION = 2

_WAIT_SECONDS = 300
_MAX_NAME = 1000
_PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",  # Otherwise a removed speaker stays readable in the free pages.
    "synchronous = EXTRA",  # The journal's deletion must reach the disk before it is zeroed.
    "page_size = 4096",
)
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE model (fingerprint TEXT NOT NULL);
CREATE TABLE speakers (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, gender TEXT);
CREATE TABLE recordings (
  speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE, digest TEXT NOT NULL,
  bandwidth REAL NOT NULL, speech_seconds REAL NOT NULL, crc INTEGER NOT NULL, data BLOB NOT NULL,
  UNIQUE (speaker, digest));
CREATE INDEX digests ON recordings (digest);
CREATE INDEX measures ON recordings (speaker, bandwidth, speech_seconds);
CREATE TABLE models (
  speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE, subsystem TEXT NOT NULL,
  crc INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (speaker, subsystem))
"""
# Version 1 is the schema above. The first write brings a store up to date.
_UPGRADE = f"""
ALTER TABLE model ADD statistics TEXT;
CREATE TABLE notes (
  speaker INTEGER NOT NULL, digest TEXT NOT NULL, label TEXT NOT NULL, voice_seconds REAL,
  contour BLOB NOT NULL, PRIMARY KEY (speaker, digest),
  FOREIGN KEY (speaker, digest) REFERENCES recordings (speaker, digest) ON DELETE CASCADE
  ) WITHOUT ROWID;
PRAGMA user_version = {VERSION}
"""
_SPEAKERS = """
SELECT name, gender, count(*), sum(speech_seconds), min(bandwidth)
FROM speakers JOIN recordings ON speaker = id {} GROUP BY id ORDER BY name
"""
_ID = "(SELECT id FROM speakers WHERE name = ?)"
_NO_NOTES = "(SELECT NULL speaker, NULL digest, NULL label, NULL voice_seconds)"
_VOICE = "voice alone"  # The prefix of a recording's statistics without its music or tones.


@dataclass(frozen=True)
class Enrolled:
    """A speaker in a store. `bandwidth`, in Hz, is what all of their recordings have."""

    name: str
    gender: str | None
    num_recordings: int
    speech_seconds: float
    bandwidth: float


@dataclass(frozen=True)
class EnrolledRecording:
    """One of a speaker's recordings. A version 1 store did not keep the `label`, its file name."""

    digest: str
    label: str
    speech_seconds: float
    has_other_sounds: bool


def checked_name(name: str) -> str:
    """Return the one spelling of a name that the store uses."""
    clean = unicodedata.normalize("NFC", str(name)).strip()
    unprintable = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in clean)
    if not 0 < len(clean) <= _MAX_NAME or unprintable:
        raise SvkitError(f"a speaker's name is one line of 1 to {_MAX_NAME} letters: {name!r:.80}")
    return clean


@contextmanager
def transaction(path: Path, *, write: bool = False, create: bool = False) -> Iterator[Tables]:
    """Yield the store's tables. The block sees one state, and changes all or nothing."""
    if create and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    if not path.is_file():
        raise SvkitError(f"there is no speaker store {path.absolute()}; `svkit enrol` makes one")
    uri = f"{path.absolute().as_uri()}?mode=rw"
    try:
        connection = sqlite3.connect(uri, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
        with ExitStack() as after_close, closing(connection) as db:
            db.text_factory = bytes.decode  # The default reports bad UTF-8 as an OperationalError.
            for pragma in _PRAGMAS:
                db.execute(f"PRAGMA {pragma}")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield _open_tables(db, path, write=write, create=create)
            finally:
                if write and db.in_transaction:
                    after_close.enter_context(erase_journal_afterwards(path))
            db.execute("COMMIT")
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        # SQLITE_ERROR is a statement that does not fit the schema.
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorname != "SQLITE_ERROR":
            raise SvkitError(f"the speaker store {path} is unchanged, because: {error}") from None
        raise _damaged(path, str(error)) from None


def _open_tables(db: sqlite3.Connection, path: Path, *, write: bool, create: bool) -> Tables:
    """Return the tables, after creating or upgrading them if the transaction may."""
    if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        if not create:
            raise SvkitError(f"the speaker store {path} is empty; `svkit enrol` fills it")
        path.chmod(0o600)
        for statement in _SCHEMA.split(";"):
            db.execute(statement)
        db.execute("INSERT INTO model VALUES ('')")
    if (version := _checked_version(db, path)) < VERSION and write:
        for statement in _UPGRADE.split(";"):
            db.execute(statement)
    return Tables(db, path, VERSION if write else version)


def _damaged(path: Path, cause: str) -> SvkitError:
    return SvkitError(
        f"{path} is damaged, or is no speaker store ({cause}); restore it from a copy, or name "
        "another file"
    )


def _checked_version(db: sqlite3.Connection, path: Path) -> int:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _damaged(path, "it is another program's database")
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 1 <= version <= VERSION:
        raise SvkitError(
            f"{path} has format version {version}, and this svkit reads up to {VERSION}; "
            "upgrade svkit"
        )
    return version


@dataclass(frozen=True)
class Tables:
    """A store within a transaction. Names are those that `checked_name` gives."""

    _db: sqlite3.Connection
    _path: Path
    _version: int

    def _select(
        self, query: str, parameters: Sequence[object], *types: type | UnionType
    ) -> list[Any]:
        """Return the rows of `query`, whose columns must have `types`. SQLite enforces none."""
        rows = self._db.execute(query, parameters).fetchall()
        if not all(all(map(isinstance, row, types, strict=True)) for row in rows):
            raise _damaged(self._path, "a column holds a value of the wrong type")
        return rows

    def _select_speakers(self, condition: str, parameters: Sequence[object]) -> list[Enrolled]:
        types = str, str | None, int, float, float
        return [
            Enrolled(*row) for row in self._select(_SPEAKERS.format(condition), parameters, *types)
        ]

    def made_by(self) -> tuple[str, str | None]:
        """Return the `fingerprint` of the model that last wrote here, and its `statistics_key`."""
        query = f"SELECT fingerprint, {'statistics' if self._version > 1 else 'NULL'} FROM model"
        if not (rows := self._select(query, [], str, str | None)):
            raise _damaged(self._path, "it does not name its model")
        return rows[0]

    def set_made_by(self, fingerprint: str, statistics_key: str) -> None:
        self._db.execute(
            "UPDATE model SET fingerprint = ?, statistics = ?", [fingerprint, statistics_key]
        )

    def speakers(self) -> list[Enrolled]:
        """Return everybody, by name."""
        found = self._select_speakers("", [])
        # The query reads indexes, so hold it against the tables themselves.
        names = {name for (name,) in self._db.execute("SELECT name FROM speakers NOT INDEXED")}
        (total,) = self._db.execute("SELECT count(crc) FROM recordings NOT INDEXED").fetchone()
        if names != {s.name for s in found} or total != sum(s.num_recordings for s in found):
            raise _damaged(self._path, "its index does not match its speakers")
        return found

    def neighbours(self, name: str, count: int) -> list[Enrolled]:
        """Return the other speakers who were enrolled nearest in time to `name`."""
        nearest = (
            f"SELECT {_ID} AS own, id FROM speakers WHERE id != own ORDER BY abs(id - own), id"
        )
        condition = f"WHERE id IN (SELECT id FROM ({nearest} LIMIT ?))"
        return self._select_speakers(condition, [name, count])

    def find(self, name: str) -> Enrolled | None:
        speakers = self._select_speakers("WHERE name = ?", [name])
        query = "SELECT count(*) FROM speakers NOT INDEXED WHERE name = ?"
        if not speakers and self._db.execute(query, [name]).fetchone()[0]:
            raise _damaged(self._path, f"its index has lost the speaker {name!r}")
        return speakers[0] if speakers else None

    def speaker(self, name: str) -> Enrolled:
        """Return one speaker, who must be there."""
        if found := self.find(name):
            return found
        names = {each.name.casefold(): each.name for each in self.speakers()}
        near = get_close_matches(name.casefold(), names, n=1)
        remedy = f"did you mean {names[near[0]]!r}?" if near else "`svkit speakers` lists them"
        raise SvkitError(f"{self._path} has no speaker {name!r}; {remedy}")

    def recordings(self, speaker: Enrolled) -> list[EnrolledRecording]:
        """Return a speaker's recordings, by digest."""
        notes = "notes" if self._version > 1 else _NO_NOTES
        query = (
            "SELECT digest, coalesce(label, ''), coalesce(voice_seconds, speech_seconds), "
            f"voice_seconds NOTNULL FROM recordings LEFT JOIN {notes} USING (speaker, digest) "
            f"WHERE speaker = {_ID} ORDER BY digest"
        )
        rows = self._select(query, [speaker.name], str, str, float, int)
        if len(rows) != speaker.num_recordings:
            raise _damaged(self._path, f"its index has lost recordings of {speaker.name!r}")
        return [EnrolledRecording(a, b, seconds, bool(other)) for a, b, seconds, other in rows]

    def contours(self, name: str) -> list[Array]:
        """Return the loudness contours of a speaker's recordings; version 1 kept none."""
        query = f"SELECT contour FROM notes WHERE speaker = {_ID}"
        rows = self._select(query, [name], bytes) if self._version > 1 else []
        return [np.frombuffer(data, np.int8) for (data,) in rows]

    def owners(self, digest: str) -> list[str]:
        """Return the speakers who were enrolled with this very audio."""
        query = "SELECT name FROM speakers JOIN recordings ON speaker = id WHERE digest = ?"
        return [name for (name,) in self._select(query, [digest], str)]

    def add_speaker(self, name: str, gender: str | None) -> None:
        """Add a speaker unless they are there; a known gender replaces the stored one."""
        self._db.execute(
            "INSERT INTO speakers (name, gender) VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET gender = coalesce(excluded.gender, gender)",
            [name, gender],
        )

    def remove(self, name: str) -> None:
        """Remove a speaker, if they are there, with all that is kept of them."""
        self._db.execute("DELETE FROM speakers WHERE name = ?", [name])

    def remove_recording(self, name: str, digest: str) -> None:
        """Remove one recording, and the models that were made with it."""
        query = f"DELETE FROM recordings WHERE speaker = {_ID} AND digest = ?"
        self._db.execute(query, [name, digest])
        self._db.execute(f"DELETE FROM models WHERE speaker = {_ID}", [name])

    def add_recording(
        self,
        name: str,
        digest: str,
        label: str,
        contour: Array,
        whole: Statistics,
        voice: Statistics | None,
    ) -> None:
        """Add a recording, unless the speaker has it. `voice` is it without its other sounds."""
        arrays = _flattened(whole)
        if voice:
            arrays |= prefixed(
                _VOICE, _flattened(voice) | {"extent": np.array(voice["extent"][:2])}
            )
        values = [name, digest, *whole["extent"][:2], *_packed(arrays)]
        query = f"INSERT OR IGNORE INTO recordings VALUES ({_ID}, ?, ?, ?, ?, ?)"
        if self._db.execute(query, values).rowcount:
            values = [name, digest, printable(label), voice and voice["extent"].speech_seconds]
            query = f"INSERT INTO notes VALUES ({_ID}, ?, ?, ?, ?)"
            self._db.execute(query, [*values, contour.tobytes()])

    def statistics(self, name: str, *, voice: bool = False) -> list[Statistics]:
        """Return the statistics of each of a speaker's recordings, or of their `voice` alone."""
        query = (
            "SELECT bandwidth, speech_seconds, crc, data FROM recordings "
            f"WHERE speaker = {_ID} ORDER BY digest"
        )
        found: list[Statistics] = []
        for *extent, crc, data in self._select(query, [name], float, float, int, object):
            arrays = self._unpacked(name, crc, data)
            if voice and (own := under(_VOICE, arrays)):
                extent, arrays = own.pop("extent").tolist(), own
            names = {key.partition("/")[0] for key in arrays} - {_VOICE}
            subsystems = {each: under(each, arrays) for each in names}
            found.append({"extent": Extent(*extent), "subsystems": subsystems})
        return found

    def set_models(self, name: str, speaker: Speaker, recordings: Sequence[Statistics]) -> None:
        """Keep what is slow to derive from a speaker's statistics: moments, and small models.

        A model nearly as large as its statistics would double the store, and is quickly remade.
        """
        self._db.execute(f"DELETE FROM models WHERE speaker = {_ID}", [name])
        for subsystem, model in speaker["models"].items():
            arrays = {"moments": speaker["moments"][subsystem]}
            size = sum(_size(each["subsystems"][subsystem]) for each in recordings)
            if _size(model) <= 0.4 * size:
                arrays |= prefixed("model", model)
            values = [name, subsystem, *_packed(arrays)]
            self._db.execute(f"INSERT INTO models VALUES ({_ID}, ?, ?, ?)", values)

    def load_model(self, name: str, subsystem: str, speaker: Speaker) -> None:
        """Read into `speaker` whatever `set_models` kept of one subsystem."""
        query = f"SELECT crc, data FROM models WHERE speaker = {_ID} AND subsystem = ?"
        if row := self._db.execute(query, [name, subsystem]).fetchone():
            arrays = self._unpacked(name, *row)
            speaker["moments"][subsystem] = arrays["moments"]
            if model := under("model", arrays):
                speaker["models"][subsystem] = model

    def _unpacked(self, name: str, crc: int, data: bytes) -> Arrays:
        # SQLite checks its own structure, but not the values.
        if not isinstance(data, bytes) or zlib.crc32(data) != crc:
            raise _damaged(self._path, f"the data of {name!r} fails its checksum")
        return parse_record(data)


def _flattened(statistics: Statistics) -> Arrays:
    parts = (prefixed(name, own) for name, own in statistics["subsystems"].items())
    return {key: array for part in parts for key, array in part.items()}


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def _packed(arrays: Arrays) -> tuple[int, bytes]:
    buffer = io.BytesIO()
    append_record(buffer, arrays)
    return zlib.crc32(data := buffer.getvalue()), data
