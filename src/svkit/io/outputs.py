"""Checks that keep a tool from destroying what it did not write.

An output file that the user names may replace only a file of the same kind, and never an input:
see `check_outputs`.
In an output directory the tool chooses the names, so it may replace only its own files: see
`claiming`.
"""

import argparse
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from svkit.errors import SvkitError, UsageError, some_of
from svkit.io.atomic import is_stream, write_text
from svkit.io.file_kinds import FileKind

RECORD = ".svkit-written"
"""The file in an output directory that lists what svkit wrote there, with digests."""

_BEING_WRITTEN = "being written"

type Output = tuple[Path | str | None, FileKind]


def check_outputs(
    outputs: Iterable[Output], inputs: Iterable[Path | str | None], overwrite: bool
) -> None:
    """Raise SvkitError if an output would replace an input, or a file of another kind.

    `overwrite` allows the latter. An empty file, as `mktemp` makes, may always be replaced.
    """
    outputs = list(outputs)
    refuse_same([name for name, _ in outputs], inputs)
    for name, kind in outputs:
        if not name or str(name) == "-" or not os.path.exists(name):  # noqa: PTH110 - Never raises.
            continue
        if (path := Path(name)).is_dir():
            raise SvkitError(f"cannot write {path}, which is a directory; name a file")
        if not (overwrite or is_stream(path) or not path.stat().st_size or kind.matches(path)):
            raise SvkitError(
                f"{path} exists and is not {kind.description}; name another file, or pass "
                "--overwrite to replace it"
            )


def refuse_same(outputs: Iterable[Path | str | None], inputs: Iterable[Path | str | None]) -> None:
    """Raise UsageError if an output is also an input or another output, under any name or link.

    `None`, `-`, pipes and devices are passed over.
    """
    written: dict[object, Path | str] = {}
    for output in outputs:
        if output and (identity := _identity(output)):
            if identity in written:
                raise UsageError(f"{output} is named for two outputs; give each its own name")
            written[identity] = output
    # A new file cannot be an input, so the inputs, which may be many, need not be looked at.
    if any(map(os.path.exists, written.values())):
        for source in inputs:
            if source and (output := written.get(_identity(source))):
                raise UsageError(f"{output} is both read and written; give the output another name")


def _identity(name: Path | str) -> object:
    if str(name) == "-":
        return None
    path = Path(name)
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    except ValueError:  # The name has a zero byte.
        return None
    return (status.st_dev, status.st_ino) if path.is_file() or path.is_dir() else None


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """Declare `--overwrite`, which a tool passes on to `check_outputs` or `claiming`."""
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace existing files even if they are not earlier outputs of the same kind",
    )


def refuse_foreign(directory: Path, names: Iterable[str], overwrite: bool = False) -> None:
    """Raise SvkitError if one of the files `names` exists, and is not as svkit left it."""
    if os.path.lexists(directory) and not directory.is_dir():
        raise SvkitError(f"{directory} is not a directory; name another for the output")
    record = _read_record(directory)
    foreign = [
        name
        for name in sorted(names)
        if os.path.lexists(directory / name)
        and record.get(name) not in (_BEING_WRITTEN, _digest(directory / name))
    ]
    if foreign and not overwrite:
        raise SvkitError(
            f"{directory} holds {some_of(foreign)}, which svkit did not write or which was edited "
            "since; name another directory, or pass --overwrite"
        )


@contextmanager
def claiming(directory: Path, names: Iterable[str], overwrite: bool = False) -> Iterator[None]:
    """Let the block write or delete the files `names` in `directory`, unless one is the user's.

    Those that exist afterwards are recorded as svkit's. Other files are no obstacle.
    """
    names = list(names)
    refuse_foreign(directory, names, overwrite)
    # Should this process be killed, the next one may still replace what it left.
    _update_record(directory, dict.fromkeys(names, _BEING_WRITTEN))
    try:
        yield
    finally:
        _update_record(directory, {name: _digest(directory / name) for name in names})


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_record(directory: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((directory / RECORD).read_bytes()))
    return {}


def _update_record(directory: Path, digests: dict[str, str]) -> None:
    record = {name: value for name, value in (_read_record(directory) | digests).items() if value}
    if record:
        write_text(directory / RECORD, json.dumps(record, indent=1, sort_keys=True) + "\n")
    else:
        (directory / RECORD).unlink(missing_ok=True)
