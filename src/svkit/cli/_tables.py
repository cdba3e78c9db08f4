"""What the tools that read and write Kaldi tables share."""

import argparse
import logging
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.io.archive import list_input_files, read_table
from svkit.io.outputs import Output, check_outputs

log = logging.getLogger(__name__)

WRITE_HELP = "where to write: ark:F, ark,t:F or ark,scp:ARK,SCP"
_PROGRESS_SECONDS = 15.0


def add_table_input(parser: argparse.ArgumentParser, name: str = "rspecifier") -> None:
    """Declare the table to read, as `args.rspecifier`; `name` is how the help shows it."""
    parser.add_argument(
        "rspecifier", metavar=name, help="the table to read: ark:FILE, scp:FILE or ark:-"
    )
    add_allow_commands(parser)


def add_allow_commands(parser: argparse.ArgumentParser) -> None:
    """Declare `--allow-commands`."""
    parser.add_argument(
        "--allow-commands",
        action="store_true",
        help="run the shell commands that specifiers and scp entries name",
    )


def check_table_outputs(
    args: argparse.Namespace,
    outputs: Iterable[Output],
    rspecifiers: Iterable[str | None] = (),
    inputs: Iterable[Path | str | None] = (),
) -> None:
    """Call `check_outputs` for a tool that reads tables (`rspecifiers`) and files (`inputs`)."""
    tables = (list_input_files(rspecifier) for rspecifier in rspecifiers if rspecifier)
    check_outputs(outputs, chain(inputs, *tables), args.overwrite)


def nonempty_table(
    args: argparse.Namespace, rspecifier: str | None = None
) -> Iterator[tuple[str, Array]]:
    """Return a table's records. None at all is an error: it is how a failed pipe looks."""
    rspecifier = rspecifier or args.rspecifier
    records = read_table(rspecifier, allow_commands=args.allow_commands)
    first = next(records, None)
    if first is None:
        raise SvkitError(f"{rspecifier} has no readable records; check what wrote it")
    return chain([first], records)


def distinct_records(args: argparse.Namespace, rspecifier: str) -> Iterator[tuple[str, Array]]:
    """Yield the records of a table in which no key may be repeated, and show progress."""
    seen, due = set(), time.monotonic() + _PROGRESS_SECONDS
    for key, array in nonempty_table(args, rspecifier):
        if key in seen:
            raise SvkitError(f"{rspecifier}: {key} is there twice; give each record its own key")
        seen.add(key)
        if time.monotonic() > due:
            log.info(f"  {rspecifier}: {len(seen):,} records so far")
            due = time.monotonic() + _PROGRESS_SECONDS
        yield key, array
