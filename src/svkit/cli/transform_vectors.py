"""Centre, transform and length-normalise a table of vectors, and average them by speaker.

Does the work of Kaldi's ivector-subtract-global-mean, transform-vec, ivector-normalize-length and
ivector-mean, in that order, each only if asked. For example:

  svkit transform-vectors --mean mean.vec --length-norm ark:test.ark ark:test_norm.ark
  svkit transform-vectors --transform transform.mat --length-norm \\
    --spk2utt enrol/spk2utt --num-utts counts ark:enrol.ark ark:speakers.ark
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.cli._lists import Speakers, list_path, listed
from svkit.cli._tables import WRITE_HELP, add_table_input, check_table_outputs
from svkit.cli._vectors import vector_table
from svkit.errors import UsageError
from svkit.io.archive import list_output_files, open_table
from svkit.io.atomic import write_text
from svkit.io.file_kinds import COUNTS, VECTOR_ARCHIVE
from svkit.io.kaldi_models import read_array
from svkit.io.outputs import add_overwrite
from svkit.training.streams import in_batches
from svkit.training.vectors import BATCH, project, speaker_means

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_input(parser, "vectors")
    parser.add_argument("wspecifier", help=WRITE_HELP)
    parser.add_argument("--mean", metavar="FILE", help="subtract this vector")
    parser.add_argument(
        "--transform", metavar="FILE", help="multiply by this matrix; an extra column is added"
    )
    parser.add_argument(
        "--length-norm",
        action="store_true",
        help="scale each vector, and each speaker's mean, to the root of its dimension",
    )
    parser.add_argument(
        "--spk2utt", type=list_path, metavar="FILE", help="write the mean of each of these speakers"
    )
    parser.add_argument(
        "--num-utts", type=Path, metavar="FILE", help="also write `speaker count`, for plda-score"
    )
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    if args.num_utts and not args.spk2utt:
        raise UsageError("--num-utts counts each speaker's utterances, so it needs --spk2utt")
    inputs = [args.mean, args.transform, args.spk2utt]
    outputs = [*list_output_files(args.wspecifier, VECTOR_ARCHIVE), (args.num_utts, COUNTS)]
    check_table_outputs(args, outputs, [args.rspecifier], inputs)
    records, counts = _projected(args), {}
    with open_table(args.wspecifier, allow_commands=args.allow_commands) as table:
        if args.spk2utt:
            speakers = Speakers(args.spk2utt)
            records = listed(records, speakers.of, args.spk2utt, args.rspecifier)
            for key, total, counts[key] in speakers.totals(records, lambda each: np.sum(each, 0)):
                (mean,) = speaker_means(total[None], np.array([counts[key]]), args.length_norm)
                table.write(key, mean.astype(np.float32))
        else:
            for key, vector in records:
                table.write(key, vector.astype(np.float32))
                counts[key] = 1
    if args.num_utts:
        write_text(args.num_utts, "".join(f"{key} {count}\n" for key, count in counts.items()))
    log.info(f"Wrote {len(counts):,} vectors.")


def _projected(args: argparse.Namespace) -> Iterator[tuple[str, Array]]:
    projection = {
        name: read_array(file, ndim, allow_commands=args.allow_commands)
        for name, file, ndim in (("mean", args.mean, 1), ("transform", args.transform, 2))
        if file
    }
    for batch in in_batches(vector_table(args, args.rspecifier), BATCH):
        keys, vectors = zip(*batch, strict=True)
        yield from zip(keys, project(vectors, projection, args.length_norm), strict=True)
