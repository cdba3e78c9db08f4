"""Enrol speakers by MAP adaptation of a UBM's means.

Each speaker's model is a matrix of means, with a row for each Gaussian, as in a recipe's
models.scp. The features must be finished as the UBM's were. For example:

  svkit map-adapt final.dubm data/enrol/spk2utt ark:feats.ark ark,scp:models.ark,models.scp
"""

import argparse
import logging

from svkit.arrays import add, prefixed, unstack
from svkit.cli._frames import feature_table, mapped_batches
from svkit.cli._lists import Speakers, add_spk2utt, listed
from svkit.cli._settings import add_settings, settings_from
from svkit.cli._tables import WRITE_HELP, add_table_input, check_table_outputs
from svkit.families.gmm_ubm import GmmUbm, GmmUbmOptions, MapOptions
from svkit.io.archive import list_output_files, open_table
from svkit.io.file_kinds import MATRIX_ARCHIVE
from svkit.io.outputs import add_overwrite
from svkit.training.ubm import read_ubm

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dubm", help="the UBM, binary or text")
    add_spk2utt(parser)
    add_table_input(parser, "feats")
    parser.add_argument("models", help=WRITE_HELP)
    add_settings(parser, MapOptions, "relevance")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    options = GmmUbmOptions(map=settings_from(args, MapOptions))
    outputs = list_output_files(args.models, MATRIX_ARCHIVE)
    check_table_outputs(args, outputs, [args.rspecifier], [args.dubm, args.spk2utt])
    ubm, speakers = read_ubm(args.dubm, args.allow_commands), Speakers(args.spk2utt)
    family = GmmUbm(options, prefixed(GmmUbm.ubm_name, ubm.to_arrays()))
    features = feature_table(args, ubm.means.shape[1])
    features = listed(features, speakers.of, args.spk2utt, args.rspecifier)
    with open_table(args.models, allow_commands=args.allow_commands) as table:
        for speaker, total, _ in speakers.totals(mapped_batches(family.accumulate, features), add):
            (model,) = unstack(family.enrol([[total]], [None]))
            table.write(speaker, family.to_tables(model)["models"])
    log.info(f"Enrolled {len(speakers.utterances):,} speakers.")
