"""Kaldi's tables of vectors and matrices: archives (`ark`) and their indexes (`scp`)."""

import codecs
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from io import BufferedReader
from pathlib import Path
from typing import IO, NamedTuple, Self

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.io.file_kinds import ARCHIVE_INDEX, ARRAY, FileKind
from svkit.io.kaldi_compression import compress
from svkit.io.kaldi_objects import (
    BINARY,
    FormatError,
    read_array,
    read_binary_mark,
    read_token,
    write_array,
)
from svkit.io.outputs import Output
from svkit.io.specifiers import (
    Specifier,
    is_command,
    open_file,
    open_input,
    open_output,
    parse_location,
    parse_specifier,
    select_range,
)
from svkit.long_arrays import MAX_HELD_BYTES

log = logging.getLogger(__name__)

_MAX_OPEN_FILES = 64
_REMEDY = "make the archive again, with float vectors or matrices"


class ArchiveReader:
    """Reads what scp entries point to, keeping the archives open.

    Relative names are taken from `base`. An entry that is a command runs only if allowed.
    """

    def __init__(self, base: Path = Path(), *, allow_commands: bool = False) -> None:
        self._base = base
        self._allow_commands = allow_commands
        self._files: dict[str, BufferedReader] = {}
        self._last_ranged: tuple[tuple[str, int], Array] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the archives."""
        while self._files:
            self._files.popitem()[1].close()

    def read(self, location: str) -> Array:
        """Return the array at `file`, `file:offset` or `file:offset[ranges]`."""
        name, offset, ranges = parse_location(location)
        try:
            if ranges is None:
                return self._read_whole(name, offset)
            # Ranges come in runs that cut up one long recording.
            if not self._last_ranged or self._last_ranged[0] != (name, offset):
                self._last_ranged = (name, offset), self._read_whole(name, offset)
            return select_range(self._last_ranged[1], ranges)
        except FormatError as error:
            raise SvkitError(f"{location}: {error}; {_REMEDY}, and its scp with it") from None

    def _read_whole(self, name: str, offset: int) -> Array:
        file = self._files.get(name)
        if file is None:
            if is_command(name):
                with open_input(name, self._allow_commands) as output:
                    return read_array(output, read_binary_mark(output))
            if len(self._files) >= _MAX_OPEN_FILES:
                self._files.pop(next(iter(self._files))).close()
            file = self._files[name] = open_file(self._base / name)
        try:
            file.seek(offset)
        except OSError as error:
            raise FormatError(f"cannot go to that offset ({error.strerror or error})") from None
        return read_array(file, read_binary_mark(file))


class ArchiveWriter:
    """Writes a binary archive straight to `path`."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Finish the archive."""
        self._file.close()

    def write(self, key: str, array: Array, two_bytes: bool = False) -> int:
        """Append a record, and return its scp offset.

        It is float64 as it is, other types as float32, or with `two_bytes` Kaldi's CM2. A long
        matrix is never compressed, so that readers can map it.
        """
        self._file.write(_encode_key(key))
        offset = self._file.tell()
        if two_bytes and array.nbytes <= MAX_HELD_BYTES:
            self._file.writelines([BINARY, compress(array, two_bytes)])
        else:
            _write_object(self._file, key, array)
        return offset


class TableWriter(NamedTuple):
    """What `open_table` yields."""

    write: Callable[[str, Array], None]
    """Store an array under a key."""


def read_table(rspecifier: str, *, allow_commands: bool = False) -> Iterator[tuple[str, Array]]:
    """Yield each key and its array, in the table's order.

    With Kaldi's option `p`, an unreadable entry of an scp is skipped, and a damaged archive ends
    where the damage starts, each with a warning.
    """
    specifier = parse_specifier(rspecifier, writing=False)
    if specifier.ark is not None:
        return _read_ark(specifier.ark, "p" in specifier.options, allow_commands)
    assert specifier.scp is not None
    return _read_scp(specifier.scp, "p" in specifier.options, allow_commands)


@contextmanager
def open_table(
    wspecifier: str, *, compress: bool = False, allow_commands: bool = False
) -> Iterator[TableWriter]:
    """Yield a writer, whose files replace any old ones only if the block succeeds.

    `compress` applies to matrices in binary form.
    """
    specifier = parse_specifier(wspecifier, writing=True)
    binary = "t" not in specifier.options
    with ExitStack() as stack:
        place = (_places_in_scp if specifier.ark is None else _places_in_ark)(
            specifier, stack, allow_commands
        )

        def write(key: str, array: Array) -> None:
            with place(key) as file:
                if file is not None:
                    _write_object(file, key, array, binary, compress)

        yield TableWriter(write)


def list_input_files(rspecifier: str) -> Iterator[str]:
    """Yield the files that reading a table opens, including those that its scp names."""
    specifier = parse_specifier(rspecifier, writing=False)
    yield parse_location(specifier.ark or specifier.scp or "").name
    yield from _list_scp_files(specifier.scp)


def list_output_files(wspecifier: str, archive_kind: FileKind) -> list[Output]:
    """Return the files that writing a table replaces, each with its kind."""
    specifier = parse_specifier(wspecifier, writing=True)
    if specifier.ark is None:
        return [(name, ARRAY) for name in _list_scp_files(specifier.scp)]
    return [(specifier.ark, archive_kind), (specifier.scp, ARCHIVE_INDEX)]


def _list_scp_files(scp: str | None) -> set[str]:
    if not (scp and Path(scp).is_file()):
        return set()
    entries = _scp_entries(scp, allow_commands=False)
    return {parse_location(location).name for _, _, location in entries}


def _read_ark(name: str, permissive: bool, allow_commands: bool) -> Iterator[tuple[str, Array]]:
    with open_input(name, allow_commands) as file:
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        where = "at its start"
        try:
            while key := os.fsdecode(read_token(file)):
                where = f"record {key[:80]!r}"
                yield key, read_array(file, read_binary_mark(file))
                where = f"after {where}"
        except FormatError as error:
            message = f"{'standard input' if name == '-' else name}, {where}: {error}"
            if not permissive:
                remedy = "read an index as scp:FILE" if name.endswith(".scp") else _REMEDY
                raise SvkitError(f"{message}; {remedy}") from None
            log.warning("%s; the rest was skipped", message)


def _read_scp(name: str, permissive: bool, allow_commands: bool) -> Iterator[tuple[str, Array]]:
    entries = _scp_entries(name, allow_commands)
    with ArchiveReader(allow_commands=allow_commands) as reader:
        for where, key, location in entries:
            try:
                array = reader.read(location)
            except SvkitError as error:
                if not permissive:
                    raise SvkitError(f"{where} ({key}): {error}") from None
                log.warning("skipped %s (%s): %s", where, key, error)
            else:
                yield key, array


def _scp_entries(name: str, allow_commands: bool) -> list[tuple[str, str, str]]:
    """Return each line's place in the file, key and location."""
    from svkit.io.fields import Field, Form
    from svkit.io.lists import TextList

    with ExitStack() as stack:
        path = Path("/dev/stdin" if name == "-" else name)
        if is_command(name):
            path = Path(f"/dev/fd/{stack.enter_context(open_input(name, allow_commands)).fileno()}")
        form = Form((Field("key"), Field("file.ark:offset", accepts=bool)), rest=True)
        rows = TextList(path, [form]).rows()
        return [(f"{name}, line {number}", key, location) for number, (key, location) in rows]


type _Places = Callable[[str], AbstractContextManager[IO[bytes] | None]]
"""Given a key, the file that its object is written to, if any."""


def _places_in_ark(specifier: Specifier, stack: ExitStack, allow_commands: bool) -> _Places:
    assert specifier.ark is not None
    # Opened first, the index is published last, so it never points into an unfinished archive.
    scp = specifier.scp and stack.enter_context(open_output(specifier.scp, allow_commands))
    ark = stack.enter_context(open_output(specifier.ark, allow_commands))

    @contextmanager
    def place(key: str) -> Iterator[IO[bytes]]:
        ark.write(_encode_key(key))
        if scp:
            scp.write(os.fsencode(f"{key} {specifier.ark}:{ark.tell()}\n"))
        yield ark
        if "f" in specifier.options:
            ark.flush()

    return place


def _places_in_scp(specifier: Specifier, _: ExitStack, allow_commands: bool) -> _Places:
    assert specifier.scp is not None
    names = {key: name for _, key, name in _scp_entries(specifier.scp, allow_commands)}

    def place(key: str) -> AbstractContextManager[IO[bytes] | None]:
        if key not in names and "p" in specifier.options:
            return nullcontext()
        if key not in names or parse_location(names[key]).name != names[key]:
            raise SvkitError(
                f"{specifier.scp} names no file of its own for {key!r}; "
                "to write an archive with an index, use ark,scp:ARK,SCP"
            )
        return open_output(names[key], allow_commands)

    return place


def _encode_key(key: str) -> bytes:
    encoded = os.fsencode(key)
    if encoded.split() != [encoded] or b"\0" in encoded:
        raise SvkitError(f"{key!r} cannot be a key in an archive; use a name without white space")
    return encoded + b" "


def _write_object(
    file: IO[bytes], key: str, array: Array, binary: bool = True, compress: bool = False
) -> None:
    if binary:
        file.write(BINARY)
    if binary and compress and array.ndim == 2 and array.size:
        from svkit.io import kaldi_compression

        if not -1e38 < array.min() <= array.max() < 1e38:
            raise SvkitError(f"{key!r} has a NaN or an infinity; write it without compression")
        file.write(kaldi_compression.compress(array))
    else:
        write_array(file, array, binary)
