"""Train an i-vector extractor on a table of features, and write it as a Kaldi .ie.

Does the work of Kaldi's sid/train_ivector_extractor.sh. The features must be finished as the UBM's
were. The options are those of a conf's `ivector` section. For example:

  svkit ivector-train --rank 200 final.dubm ark:feats.ark final.ie

The file also holds the UBM. Each recording's statistics are kept in a temporary file under $TMPDIR.
"""

import argparse

from svkit.arrays import prefixed
from svkit.cli._frames import feature_table, mapped_batches, spooled
from svkit.cli._settings import add_seed, add_settings, settings_from, show_iterations
from svkit.cli._tables import add_table_input, check_table_outputs
from svkit.families.ivector import ExtractorOptions, train_extractor
from svkit.io.file_kinds import EXTRACTOR
from svkit.io.outputs import add_overwrite
from svkit.training.extractor import UbmStatistics, write_extractor
from svkit.training.subspaces import require_memory
from svkit.training.ubm import read_any_ubm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dubm", help="the UBM, diagonal or with full covariances")
    add_table_input(parser, "feats")
    parser.add_argument("out", metavar="extractor", help="the file to write")
    add_settings(parser, ExtractorOptions, "rank", "iterations", "prior_frames")
    add_seed(parser)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    options = settings_from(args, ExtractorOptions)
    check_table_outputs(args, [(args.out, EXTRACTOR)], [args.rspecifier], [args.dubm])
    show_iterations()
    arrays = prefixed("ubm", read_any_ubm(args.dubm, args.allow_commands))
    shape = arrays["ubm/means"].shape
    require_memory((*shape, options.rank), "--rank, or the UBM's size")
    statistics = mapped_batches(UbmStatistics(arrays).of_batch, feature_table(args, shape[1]))
    arrays["loadings"] = train_extractor(options, spooled(statistics), args.seed)
    write_extractor(args.out, arrays, args.allow_commands)
