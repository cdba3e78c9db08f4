"""Kaldi's ways to say where a table or an object is: `ark:x`, `ark,scp:a,b`, `x.ark:12[0:9]`."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, NamedTuple, cast

from svkit.arrays import Array
from svkit.errors import SvkitError, UsageError
from svkit.io.atomic import replacing

# Apart from `p` and `t`, these are hints that change no result when a table is read in order.
_READ_OPTIONS = {"b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"}
_WRITE_OPTIONS = {"b", "t", "f", "nf", "p"}
_LOCATION = re.compile(r"(.*?)(?::(\d{1,18}))?(?:\[([-\d:, ]{1,60})\])?", re.DOTALL | re.ASCII)
_BUFFER_BYTES = 1 << 14
_LATE_ROWS = 3  # Kaldi lets a range end this late, since segment times are rounded.


class Specifier(NamedTuple):
    """A parsed table specifier; at least one of `ark` and `scp` is given."""

    ark: str | None
    scp: str | None
    options: frozenset[str]


class Location(NamedTuple):
    """Where one object is, and which part of it is meant."""

    name: str
    offset: int
    ranges: str | None


def parse_specifier(text: str, *, writing: bool) -> Specifier:
    """Return the parts of a read or a write specifier."""
    prefix, colon, name = text.partition(":")
    name = name or (colon and "-")  # As in Kaldi, a bare `ark:` is the standard input or output.
    words = [word.strip() for word in prefix.split(",")]
    kinds = [word for word in words if word in ("ark", "scp")]
    options = frozenset(words) - {"ark", "scp"}
    known = _WRITE_OPTIONS if writing else _READ_OPTIONS
    if kinds and options - known:
        raise UsageError(
            f"{text!r} has the unknown option {min(options - known)!r}; "
            f"the options are {', '.join(sorted(known))}"
        )
    if name and kinds == ["ark"]:
        return Specifier(name, None, options)
    if name and kinds == ["scp"]:
        return Specifier(None, name, options)
    ark, _, scp = name.partition(",")
    if writing and kinds == ["ark", "scp"] and ark and scp:
        if ark == "-" or is_command(ark):
            raise UsageError(f"in {text!r} the archive must be a file, for the scp to point into")
        return Specifier(ark, scp, options)
    forms = "ark:FILE, ark,t:FILE or ark,scp:ARK,SCP" if writing else "ark:FILE or scp:FILE"
    raise UsageError(f"{text!r} is not a table specifier; write {forms}")


def is_specifier(text: str) -> bool:
    """Return whether `text` names a table, and not a single object."""
    prefix, colon, _ = text.partition(":")
    return bool(colon and {"ark", "scp"} & {word.strip() for word in prefix.split(",")})


def parse_location(text: str) -> Location:
    """Return the parts of `file[:offset][[ranges]]`."""
    name, _, offset = text.rpartition(":")
    if name and offset.isascii() and offset.isdigit() and len(offset) < 19:  # The usual form.
        return Location(name, int(offset), None)
    match = _LOCATION.fullmatch(text)
    assert match is not None
    return Location(match[1], int(match[2] or 0), match[3])


def select_range(array: Array, ranges: str) -> Array:
    """Return a copy of `first:last[,first:last]` of `array`: rows, columns, both ends included."""
    parts = ranges.replace(" ", "").split(",")
    slices = []
    for part, size, late in zip(parts, array.shape, (_LATE_ROWS, 0), strict=False):
        ends = re.fullmatch(r"(\d+):(\d+)", part)
        if part in ("", ":"):
            slices.append(slice(None))
        elif ends and int(ends[1]) < size and int(ends[1]) <= int(ends[2]) < size + late:
            slices.append(slice(int(ends[1]), int(ends[2]) + 1))
    if len(slices) < len(parts):
        raise SvkitError(
            f"the range [{ranges}] does not fit the shape {array.shape}; "
            "write [first:last] or [first:last,first:last], counting from 0"
        )
    return array[tuple(slices)].copy()


def is_command(name: str) -> bool:
    """Return whether Kaldi would run `name` rather than open it."""
    return name.lstrip().startswith("|") or name.rstrip().endswith("|")


def open_file(path: Path) -> BufferedReader:
    """Open `path` to read, or say in full where it was looked for."""
    try:
        return BufferedReader(path.open("rb", buffering=0), _BUFFER_BYTES)
    except (OSError, ValueError) as error:
        remedy = "" if path.is_absolute() else "; run from the folder that the path is relative to"
        raise SvkitError(f"cannot read {path.absolute()}: {error.args[-1]}{remedy}") from None


@contextmanager
def open_input(name: str | Path, allow_commands: bool) -> Iterator[BufferedReader]:
    """Yield `-` (standard input), `command |`, `file` or `file:offset`. A Path is always a file."""
    if isinstance(name, Path):
        with open_file(name) as file:
            yield file
    elif name == "-":
        with open(sys.stdin.fileno(), "rb", _BUFFER_BYTES, closefd=False) as stdin:
            yield cast(BufferedReader, stdin)
    elif is_command(name):
        from svkit.io.commands import piped, require_allowed

        require_allowed(name, allow_commands)
        with piped(name) as output:
            yield cast(BufferedReader, output)
    else:
        path, offset, ranges = parse_location(name)
        if ranges is not None:
            path, offset = name, 0
        with open_file(Path(path)) as file:
            if offset:
                file.seek(offset)
            yield file


@contextmanager
def open_output(name: str | Path, allow_commands: bool) -> Iterator[IO[bytes]]:
    """Yield `-` (standard output), `| command`, or a file that is replaced only on success."""
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif isinstance(name, str) and is_command(name):
        from svkit.io.commands import piped, require_allowed

        require_allowed(name, allow_commands)
        with piped(name, writing=True) as pipe:
            yield pipe
    else:
        with writing_file(Path(name)) as file:
            yield file


@contextmanager
def writing_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path` if the block succeeds."""
    if path.is_dir():
        raise SvkitError(f"cannot write {path}, which is a folder; name a file")
    # Kaldi recipes spread archives over disks with links, which must stay links.
    if path.is_symlink() and path.parent not in (Path("/dev"), Path("/dev/fd")):
        path = Path(os.path.realpath(path))
    with replacing(path) as temporary, temporary.open("wb") as file:
        yield file
