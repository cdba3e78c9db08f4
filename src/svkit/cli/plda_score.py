"""Score trials with a Kaldi PLDA model and tables of speaker vectors.

Gives the log-likelihood ratios of Kaldi's ivector-plda-scoring. Process the vectors as those that
the model was trained on. For example:

  svkit plda-score --spk2utt enrol/spk2utt plda ark:enrol.ark ark:test.ark trials scores
"""

import argparse

import numpy as np

from svkit.cli._lists import SPEAKER, list_path, look_up, read_by_speaker
from svkit.cli._tables import check_table_outputs
from svkit.cli._vectors import Comparison, Vectors
from svkit.errors import SvkitError, UsageError
from svkit.io.fields import Field, Form
from svkit.io.file_kinds import SCORES
from svkit.io.kaldi_models import read_model
from svkit.subspace.plda import Plda

_COUNT = Field(
    "count",
    ("count", "num"),
    lambda cell: cell.isdecimal() and len(cell) < 10 and int(cell) > 0,
    "a whole number from 1 up",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plda", help="the model: a file, - or `command |`")
    Comparison.add_arguments(parser)
    parser.add_argument(
        "--num-utts",
        metavar="FILE",
        help="lines `speaker count`, or stage 4's scp:num_utts.scp, if the vectors are means",
    )
    parser.add_argument(
        "--no-length-norm", action="store_true", help="as Kaldi's --normalize-length=false"
    )


def run(args: argparse.Namespace) -> None:
    if args.num_utts and args.spk2utt:
        raise UsageError("--spk2utt already gives the counts; leave out --num-utts")
    table = args.num_utts if str(args.num_utts).startswith("scp:") else None
    text = list_path(args.num_utts) if args.num_utts and not table else None
    check_table_outputs(args, [(args.scores, SCORES)], [table], [args.plda, text])
    plda = Plda(*read_model(args.plda, "plda", allow_commands=args.allow_commands)[1])
    comparison = Comparison(args)
    comparison.table.check_dim(len(plda.mean), args.plda)
    counts, normalise = comparison.counts, not args.no_length_norm
    if table:
        counts = Vectors(args, table).take(comparison.trials.enrol_names, args.trials)
        if counts.shape[1] > 1 or counts.min() < 1:
            raise SvkitError(f"{table} does not hold one count from 1 up for each speaker")
        counts = counts[:, 0]
    if text:
        listed = read_by_speaker(text, Form((SPEAKER, _COUNT)))
        rows = look_up(listed, comparison.trials.enrol_names, args.trials, text)
        counts = np.array([int(count) for (count,) in rows])
    comparison.write(
        plda.model_terms(comparison.models, counts, normalise),
        plda.test_terms(comparison.tests, normalise),
    )
