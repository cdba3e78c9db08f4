"""Stage 0 for MOBIO's phone recordings, as MP4 or WAV.

The world set trains, and every probe meets every model of its own set and gender.
"""

import argparse
from dataclasses import fields

from svkit.cli._preparing import add_preparation_options, prepare
from svkit.corpora.mobio import PROTOCOLS, Rules, read_mobio


def _shots(text: str) -> str:
    if not text or set(text.lower()) - set("prlf"):
        raise argparse.ArgumentTypeError(f"give some of the letters p, r, l and f, not {text!r}")
    return text.lower()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_preparation_options(parser)
    parser.add_argument("--protocol", choices=PROTOCOLS)
    parser.add_argument("--enrol-shots", type=_shots, help="of the first session (default: p)")
    parser.add_argument("--probe-shots", type=_shots, help="of the other sessions (default: rf)")
    parser.add_argument("--speakers", choices=("listed", "all"), help="Idiap's 150, or everybody")
    parser.set_defaults(**vars(Rules()))


def run(args: argparse.Namespace) -> None:
    rules = Rules(**{field.name: getattr(args, field.name) for field in fields(Rules)})
    prepare(args, lambda _: read_mobio(args.corpus, rules))
