"""Print each key of a Kaldi table with its rows and columns, or a vector's length.

Does the work of Kaldi's feat-to-len and feat-to-dim. For example:

  svkit feat-to-shape scp:data/train/feats.scp
"""

import argparse
import os
import sys

from svkit.cli._tables import add_table_input, nonempty_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_input(parser)


def run(args: argparse.Namespace) -> None:
    for key, array in nonempty_table(args):
        # As bytes, because a key need not be valid in the terminal's encoding.
        sys.stdout.buffer.write(os.fsencode(f"{key} {' '.join(map(str, array.shape))}\n"))
