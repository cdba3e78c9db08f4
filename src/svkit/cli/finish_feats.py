"""Turn static features into the frames that a conf's model sees.

Does the work of Kaldi's add-deltas, apply-cmvn-sliding and select-voiced-frames, with RASTA and
warping too. The features may come from any program. For example:

  svkit finish-feats --config techila --vad scp:data/train/vad.scp scp:data/train/feats.scp ark:out
"""

import argparse

import numpy as np

from svkit.arrays import Array
from svkit.cli import _front_end as shared
from svkit.cli._tables import add_table_input, nonempty_table
from svkit.errors import SvkitError, UnusableError
from svkit.io.archive import read_table
from svkit.io.file_kinds import MATRIX_ARCHIVE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_input(parser)
    shared.add_table_output(parser, MATRIX_ARCHIVE)
    shared.add_front_end_options(parser)
    parser.add_argument(
        "--vad", metavar="RSPECIFIER", help="a table of VAD decisions (default: keep every frame)"
    )


def run(args: argparse.Namespace) -> None:
    shared.check_wspecifier(args, [args.rspecifier, args.vad], [args.config])
    finished = shared.finisher(shared.chosen_front_end(args)[0])
    decisions = _read_decisions(args.vad, args.allow_commands) if args.vad else None

    def finish(key: str, static: Array) -> tuple[Array, shared.Notes]:
        speech = np.ones(len(static), bool) if decisions is None else decisions.get(key)
        if speech is None:
            raise UnusableError(f"it is not in {args.vad}")
        return finished(static, speech), ()

    shared.write_each(args, nonempty_table(args), finish)


def _read_decisions(rspecifier: str, allow_commands: bool) -> dict[str, Array]:
    decisions = {}
    for key, values in read_table(rspecifier, allow_commands=allow_commands):
        decisions[key] = values == 1
        if values.ndim != 1 or not np.array_equal(decisions[key], values):
            raise SvkitError(
                f"{rspecifier}: {key} is not a vector of 0 and 1; give what compute-vad writes"
            )
    return decisions
