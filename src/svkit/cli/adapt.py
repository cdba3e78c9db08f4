"""Bring a model's scores into line for a setting: a room, a microphone or a telephone line.

DIR holds a few dozen recordings from that setting, in any layout and without labels. They should
be of other people than those who will be verified. Speaker stores work with the new model too.
"""

import argparse
from pathlib import Path

from svkit.api.adaptation import adapt_model
from svkit.io.outputs import add_overwrite


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run's exp/model.svkit")
    parser.add_argument("directory", type=Path, metavar="DIR", help="a folder or table of audio")
    parser.add_argument("new_model", type=Path, metavar="NEW_MODEL")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    used = adapt_model(args.model, args.directory, args.new_model, overwrite=args.overwrite)
    print(
        f"Wrote {args.new_model}, adapted on {used['recordings']} recordings of about "
        f"{used['people']} people."
    )
