"""Rank an archive of recordings by likeness to a voice.

DIR is a folder in any layout, a table of recordings, a data directory or a wav.scp. Its other
recordings are the reference for each one's likelihood ratio. Both sides of a call are searched.

  svkit search exp/model.svkit suspect.wav archive
  svkit search --json exp/model.svkit first.wav second.wav archive > ranking.json
"""

import argparse
import json
import logging
from dataclasses import asdict
from pathlib import Path

from svkit.api.searching import Match, search
from svkit.api.verifier import Verifier
from svkit.cli import _judging as shared
from svkit.cli._options import positive
from svkit.report.tables import Cell, text_table

GROUP = "use"
log = logging.getLogger(__name__)

_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_model(parser, with_store=False)
    add = parser.add_argument
    add("audio", nargs="+", metavar="AUDIO", help="one or more recordings of the voice")
    add("archive", type=Path, metavar="DIR", help="the recordings to search")
    add("--json", action="store_true", help="print a list of {path, score, llr, ...}, best first")
    add("--top", type=positive, metavar="N", help=f"how many (default: {_SHOWN}; with --json, all)")
    shared.add_gender(parser)
    add("--nj", type=positive, metavar="N", help="jobs (default: the cores)")
    add("--allow-commands", action="store_true", help="run wav.scp entries that are commands")


def run(args: argparse.Namespace) -> None:
    found = search(
        Verifier(args.model),
        list(shared.sources(args, args.audio)),
        args.archive,
        gender=args.gender,
        min_speech=args.min_speech,
        nj=args.nj,
        allow_commands=args.allow_commands,
    )
    for entry in found.excluded:
        log.warning("left out %s: %s", entry["path"], entry["reason"])
    for warning in found.warnings:
        log.warning("warning: %s", warning)
    if args.json:
        print("[" + ",\n".join(json.dumps(asdict(m)) for m in found.matches[: args.top]) + "]")
    else:
        _print_table(found.matches[: args.top or _SHOWN])
    log.info(f"Searched {len(found.matches):,} recordings, and left out {len(found.excluded):,}.")


def _print_table(matches: list[Match]) -> None:
    """Print the matches. Each reason for a missing ratio stands once, below them."""
    reasons = list(dict.fromkeys(match.reason for match in matches if match.reason))
    paths = [match.path for match in matches]
    rows: list[list[Cell]] = []
    for rank, match in enumerate(matches, start=1):
        name = match.path + (f", channel {match.channel}" if match.channel else "")
        name += f" ({match.key})" if not match.channel and paths.count(match.path) > 1 else ""
        name += f" [{reasons.index(match.reason) + 1}]" if match.reason else ""
        llr = None if match.llr is None else f"{match.llr:.1f}"
        rows.append([rank, f"{match.score:.2f}", llr, f"{match.speech_seconds:.1f}", name])
    print(text_table(["rank", "score", "llr", "speech (s)", "recording"], rows), end="")
    for number, reason in enumerate(reasons, start=1):
        print(f"[{number}] No ratio: {reason}.")
