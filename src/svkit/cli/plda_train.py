"""Train a Kaldi PLDA model on a table of speaker vectors.

Does the work of Kaldi's ivector-compute-plda, and regularises a small or singular training set.
The vectors are used as they are; transform-vectors centres them and normalises their length. The
options are those of a conf's `backend` section. For example:

  svkit plda-train data/train/spk2utt ark:train.ark plda
"""

import argparse

from svkit.cli._lists import add_spk2utt
from svkit.cli._settings import add_settings, settings_from
from svkit.cli._tables import add_table_input, check_table_outputs
from svkit.cli._vectors import read_scatter
from svkit.io.file_kinds import PLDA
from svkit.io.kaldi_models import write_model
from svkit.io.outputs import add_overwrite
from svkit.training.vectors import BackendOptions, fit_plda, report_shortage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spk2utt(parser)
    add_table_input(parser, "vectors")
    parser.add_argument("plda", help="where to write the model")
    add_settings(parser, BackendOptions, "plda_iterations", "within_prior", "between_prior")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    options = settings_from(args, BackendOptions, scoring="plda")
    check_table_outputs(args, [(args.plda, PLDA)], [args.rspecifier], [args.spk2utt])
    scatter = read_scatter(args)
    arrays = fit_plda(options, scatter).to_arrays().values()
    report_shortage(options, scatter)
    write_model(args.plda, "plda", *arrays, allow_commands=args.allow_commands)
