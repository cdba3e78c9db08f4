"""Split a Kaldi data directory into parts of about equal length, for parallel jobs.

The parts are OUT_DIR/1 to OUT_DIR/N. A speaker stays in one part, unless --per-utt is given.
"""

import argparse
import logging
from pathlib import Path

from svkit.cli._options import positive
from svkit.data.tableset import TableSet
from svkit.io.outputs import add_overwrite, refuse_foreign, refuse_same

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("count", metavar="N", type=positive, help="the number of parts")
    parser.add_argument(
        "out_dir", type=Path, nargs="?", help="default: DATA_DIR/splitN, or DATA_DIR/splitNutt"
    )
    parser.add_argument("--per-utt", action="store_true", help="let a speaker span several parts")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    out = args.out_dir or args.data_dir / f"split{args.count}{'utt' * args.per_utt}"
    parts = TableSet.read(args.data_dir).split(args.count, by_speaker=not args.per_utt)
    folders = {out / str(number): part for number, part in enumerate(parts, 1)}
    refuse_same(folders, [args.data_dir])
    for folder, part in folders.items():
        refuse_foreign(folder, part.replaces(folder), args.overwrite)
    for folder, part in folders.items():
        part.write(folder, args.overwrite)
    log.info("Wrote %d parts to %s.", args.count, out)
