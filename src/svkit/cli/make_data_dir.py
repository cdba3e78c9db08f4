"""Write a Kaldi data directory for a folder or a table of recordings.

The folder is laid out as <speaker>/[<session>/]<audio>, and may hold spk2gender.
"""

import argparse
from pathlib import Path

from svkit.cli._data import add_corpus, labels_from, write_output
from svkit.data.corpus import read_corpus
from svkit.data.datadir import as_tables
from svkit.data.tableset import TableSet
from svkit.io.outputs import add_overwrite, refuse_same


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus(parser)
    parser.add_argument("out_dir", type=Path)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    refuse_same([args.out_dir], [args.corpus])
    write_output(args, TableSet(as_tables(read_corpus(args.corpus, labels_from(args)))))
