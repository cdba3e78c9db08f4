"""Train an LDA transform on a table of speaker vectors.

Does the work of Kaldi's ivector-compute-lda, and regularises a small training set. The matrix has
one column more than the vectors, which subtracts their mean; transform-vectors and Kaldi's
transform-vec apply it. For example:

  svkit lda-train --lda-dim 150 data/train/spk2utt ark:train.ark transform.mat
"""

import argparse

import numpy as np

from svkit.cli._lists import add_spk2utt
from svkit.cli._settings import add_settings, settings_from
from svkit.cli._tables import add_table_input, check_table_outputs
from svkit.cli._vectors import read_scatter
from svkit.errors import UsageError
from svkit.io.file_kinds import MATRIX
from svkit.io.kaldi_models import write_model
from svkit.io.outputs import add_overwrite
from svkit.training.vectors import BackendOptions, fit_projection, report_shortage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spk2utt(parser)
    add_table_input(parser, "vectors")
    parser.add_argument("transform", help="where to write the matrix")
    add_settings(parser, BackendOptions, "lda_dim", "within_prior")
    parser.add_argument(
        "--no-wccn",
        dest="wccn",
        action="store_false",
        help="only project, and do not also whiten the covariance within speakers",
    )
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    options = settings_from(args, BackendOptions)
    if not options.needs_speakers:
        raise UsageError("--no-wccn leaves nothing to learn without --lda-dim")
    check_table_outputs(args, [(args.transform, MATRIX)], [args.rspecifier], [args.spk2utt])
    scatter = read_scatter(args)
    arrays = fit_projection(options, scatter)
    report_shortage(options, scatter)
    matrix = np.c_[arrays["transform"], -arrays["transform"] @ arrays["mean"]]
    write_model(args.transform, "matrix", matrix, allow_commands=args.allow_commands)
