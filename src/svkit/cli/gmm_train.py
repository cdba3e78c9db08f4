"""Train a GMM on a table of features, and write it as a Kaldi .dubm, or a final.ubm if it is full.

Does the work of Kaldi's sid/train_diag_ubm.sh and sid/train_full_ubm.sh. The options are those of a
conf's `ubm` section. For example:

  svkit gmm-train --num-gauss 512 ark:feats.ark final.dubm
  svkit gmm-train --covariance full --start final.dubm --iterations 0 ark:feats.ark final.ubm

The features are used as they are, and kept in a temporary file under $TMPDIR.
"""

import argparse

from svkit.cli._frames import feature_table, spooled
from svkit.cli._settings import add_seed, add_settings, settings_from, show_iterations
from svkit.cli._tables import add_table_input, check_table_outputs
from svkit.io.file_kinds import GMM
from svkit.io.outputs import add_overwrite
from svkit.training.ubm import FullUbmOptions, train_any_ubm, write_any_ubm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_input(parser)
    parser.add_argument("dubm", help="the file to write")
    add_seed(parser)
    add_settings(parser, FullUbmOptions)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    options = settings_from(args, FullUbmOptions)
    check_table_outputs(args, [(args.dubm, GMM)], [args.rspecifier], [options.start])
    show_iterations()
    data = spooled((key, {"frames": frames}) for key, frames in feature_table(args))
    write_any_ubm(args.dubm, train_any_ubm(options, data, args.seed), args.allow_commands)
