"""Write the i-vector of each recording in a table of features.

Does the work of Kaldi's sid/extract_ivectors.sh, and gives Kaldi's i-vectors with an extractor that
Kaldi trained. The features must be finished as the extractor's were. For example:

  svkit ivector-extract final.ie ark:feats.ark ark,scp:ivector.ark,ivector.scp
  svkit ivector-extract exp/extractor ark:feats.ark ark,t:-
"""

import argparse
import logging
from pathlib import Path

from svkit.cli._frames import feature_table, mapped_batches
from svkit.cli._settings import add_settings, settings_from
from svkit.cli._tables import WRITE_HELP, add_table_input, check_table_outputs
from svkit.families.ivector import Ivector, IvectorOptions
from svkit.io.archive import list_output_files, open_table
from svkit.io.file_kinds import VECTOR_ARCHIVE
from svkit.io.outputs import add_overwrite
from svkit.training.extractor import read_extractor, ubm_files
from svkit.training.ubm import FullUbmOptions

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("extractor", help="an .ie file, or a directory with final.ie")
    add_table_input(parser, "feats")
    parser.add_argument("vectors", help=WRITE_HELP)
    parser.add_argument(
        "--ubm",
        metavar="FILE",
        help="the UBM of an extractor that Kaldi trained (default: final.ubm or final.dubm beside)",
    )
    add_settings(parser, FullUbmOptions, "num_select", "min_posterior")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    options = IvectorOptions(ubm=settings_from(args, FullUbmOptions))
    within = Path(args.extractor, "final.ie")
    models = [args.extractor, within, args.ubm, *ubm_files(within), *ubm_files(args.extractor)]
    outputs = list_output_files(args.vectors, VECTOR_ARCHIVE)
    check_table_outputs(args, outputs, [args.rspecifier], models)
    family = Ivector(options, read_extractor(args.extractor, args.ubm, args.allow_commands))
    features, count = feature_table(args, family.arrays["loadings"].shape[1]), 0
    with open_table(args.vectors, allow_commands=args.allow_commands) as table:
        for key, item in mapped_batches(family.accumulate, features):
            table.write(key, item["vector"])
            count += 1
    log.info(f"Wrote {count:,} i-vectors.")
