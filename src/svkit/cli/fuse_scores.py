"""Write the mean, or a weighted sum, of several systems' scores for the same trials.

The files may come from any toolkit, in any order of lines; the first one names the trials. To learn
the weights, use calibrate-scores. For example:

  svkit fuse-scores gmm.txt ivector.txt --out fused.txt
  svkit fuse-scores --weight 2.1 --weight 0.3 --offset=-1.5 gmm.txt ivector.txt
"""

import argparse
from pathlib import Path

import numpy as np

from svkit.cli._score_files import add_score_output, check_files, read_systems, write_result
from svkit.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scores", type=Path, nargs="+", help="each system's scores; one may be -")
    parser.add_argument(
        "--weight",
        type=float,
        action="append",
        metavar="X",
        help="once for each file, in order (default: their mean)",
    )
    parser.add_argument("--offset", type=float, default=0, metavar="X", help="is added to the sum")
    add_score_output(parser)


def run(args: argparse.Namespace) -> None:
    count = len(args.scores)
    weights = args.weight or [1 / count] * count
    if len(weights) != count:
        raise UsageError(f"there are {count} score files and {len(weights)} weights; give one each")
    check_files(args, *args.scores)
    trials, scores = read_systems(args.scores)
    with np.errstate(all="ignore"):
        write_result(args.out, trials, scores @ weights + args.offset)
