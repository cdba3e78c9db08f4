"""A list of claims for `verify` and `compare`, answered in one process as each line is read."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from svkit.api.decision import Verdict
from svkit.cli._judging import as_json
from svkit.errors import SvkitError, UsageError
from svkit.io.fields import is_title, split
from svkit.io.layout import holds_row
from svkit.io.lists import not_utf8

log = logging.getLogger(__name__)

_LABELS = {"0", "1", "target", "nontarget"}  # Of a trial list, whose answers are passed over.


def add_claims(parser: argparse.ArgumentParser, first: str, second: str) -> None:
    """Add the two words of one claim, as `args.first` and `args.second`, and --claims."""
    for name, word in (("first", first), ("second", second)):
        # With nargs="?", an option between the words would leave the later ones unread.
        parser.add_argument(name, metavar=word).required = False
    parser.add_argument(
        "--claims",
        metavar="LIST",
        help=f"instead judge each line `{first} {second}` of this file, or of - for standard "
        "input, and print a line of JSON for it",
    )


def wants_list(args: argparse.Namespace, form: str) -> bool:
    """Return whether the call has --claims, and refuse it unless it has that or one claim."""
    if args.first is not None if args.claims else args.second is None:
        raise UsageError(f"give either {form}, or --claims LIST")
    return bool(args.claims)


def answer_claims(
    args: argparse.Namespace, keys: tuple[str, str], judge: Callable[[str, str], Verdict]
) -> int:
    """Print an answer or an `error` for every line, and return 1 if any had an error."""
    status, count = 0, 0
    for number, line in _lines(args.claims):
        cells = _cells(line)
        if not count and len(cells) == 2 and all(map(is_title, cells)):
            continue
        count += 1
        answer: dict[str, object] = {"line": number}
        try:
            if len(cells) != 2:
                raise SvkitError(
                    f"it is not `{' '.join(keys)}`; put a tab between the two, or quotes around "
                    "a name that has spaces"
                )
            answer |= dict(zip(keys, cells, strict=True))
            answer |= as_json(args, judge(*cells))
        except UsageError:
            raise
        except SvkitError as error:
            log.error("svkit: error: line %d of %s: %s", number, args.claims, error)
            answer, status = answer | {"accept": None, "error": str(error)}, 1
        print(json.dumps(answer), flush=True)
    if not count:
        raise SvkitError(f"{args.claims} holds no claims; give one `{' '.join(keys)}` a line")
    return status


def _lines(name: str) -> Iterator[tuple[int, str]]:
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        try:
            text = (line for raw in file for line in raw.decode("utf-8-sig").splitlines())
            yield from (each for each in enumerate(text, 1) if holds_row(each[1]))
        except UnicodeDecodeError:
            raise not_utf8(name) from None


def _cells(line: str) -> list[str]:
    """Return the line's two cells, by the first separator that leaves an existing file last."""
    ways = []
    for separator in "\t,; ":
        cells = split(line, separator)
        if len(cells) == 3 and _LABELS & {cells[0], cells[2]}:
            cells = cells[:2] if cells[2] in _LABELS else cells[1:]
        ways.append(cells)
    words = line.split()
    spaced = [[" ".join(words[:n]), " ".join(words[n:])] for n in range(1, len(words))]
    pairs = [cells for cells in ways if len(cells) == 2]
    existing = (cells for cells in pairs + spaced if os.path.exists(cells[1]))  # noqa: PTH110
    return next(existing, pairs[0] if pairs else ways[-1])
