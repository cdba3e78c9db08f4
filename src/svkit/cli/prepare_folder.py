"""Stage 0 for a folder of recordings, a table of them, or a Kaldi data directory (local/folder.sh).

Writes OUT/{train,enrol,test} and OUT/trials, and OUT/dev_* if there is development data.
"""

import argparse

from svkit.cli._preparing import add_preparation_options, prepare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_preparation_options(parser)


def run(args: argparse.Namespace) -> None:
    prepare(args, lambda _: args.corpus)
