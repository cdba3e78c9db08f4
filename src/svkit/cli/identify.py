"""Judge which of the enrolled speakers a recording is of, if any.

The speakers share the prior equally, so a larger store asks for more evidence. Without --json,
the exit status is 0 for a name, 3 for none of them, and 4 for no decision.
"""

import argparse

from svkit.api.speakers import SpeakerStore
from svkit.api.verifier import Verifier
from svkit.cli._judging import add_decision, add_model, percent, rule_from, show, sources
from svkit.cli._options import positive
from svkit.report.tables import text_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, with_store=True)
    parser.add_argument("audio", metavar="AUDIO")
    add_decision(parser, "it is one of the enrolled speakers")
    parser.add_argument("--top", type=positive, default=5, metavar="N", help="speakers to list")


def run(args: argparse.Namespace) -> int:
    rule, store = rule_from(args), SpeakerStore(args.store, Verifier(args.model))
    found = store.identify(sources(args, [args.audio])[0], rule, top=args.top)
    rows = [
        [each.name, f"{each.score:.2f}", percent(each.probability)] for each in found.candidates
    ]
    if found.probability_none is not None:
        rows.append(["(none of them)", "", percent(found.probability_none)])
    table = "\n" + text_table(["speaker", "score", "probability"], rows) if rows else ""
    return show(args, found, f"It is {found.name}", "It is none of them", table)
