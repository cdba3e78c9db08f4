"""Write the mean of a table of vectors.

Does the work of Kaldi's ivector-mean with two arguments; transform-vectors gives speakers' means.
For example:

  svkit vector-mean ark:train.ark mean.vec
"""

import argparse

import numpy as np

from svkit.cli._tables import add_table_input, check_table_outputs
from svkit.cli._vectors import vector_table
from svkit.io.file_kinds import VECTOR
from svkit.io.kaldi_models import write_model
from svkit.io.outputs import add_overwrite


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_input(parser, "vectors")
    parser.add_argument("mean", help="where to write the vector")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    check_table_outputs(args, [(args.mean, VECTOR)], [args.rspecifier])
    total, count = np.zeros(1), 0
    for _, vector in vector_table(args, args.rspecifier):
        total, count = total + vector, count + 1
    write_model(args.mean, "matrix", total / count, allow_commands=args.allow_commands)
