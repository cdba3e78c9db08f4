"""What the tools that change any toolkit's score files share."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError, UsageError
from svkit.io.file_kinds import SCORES
from svkit.io.outputs import add_overwrite, check_outputs
from svkit.io.trials import Trials, read_score_list, read_scores, write_scores

log = logging.getLogger(__name__)


def add_score_output(parser: argparse.ArgumentParser) -> None:
    """Declare `--out`. As an option, it cannot be taken for the last of several inputs."""
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("-"),
        metavar="FILE",
        help="where to write `enrol test score` lines (default: -, the standard output)",
    )
    add_overwrite(parser)


def check_files(args: argparse.Namespace, *inputs: Path | None) -> None:
    """Raise SvkitError if `args.out` may not be replaced, or two `inputs` are `-`."""
    if inputs.count(Path("-")) > 1:
        raise UsageError("only one input can be -, the standard input")
    check_outputs([(args.out, SCORES)], inputs, args.overwrite)


def read_scored(path: Path) -> tuple[Trials, Array]:
    """Return the trials that a score file names, and their scores."""
    listing = read_score_list(path)
    assert listing.scores is not None
    return listing.trials, listing.scores


def read_systems(paths: Sequence[Path]) -> tuple[Trials, Array]:
    """Return the first file's trials, and every file's scores for them, (trials, files)."""
    trials, first = read_scored(paths[0])
    return trials, np.column_stack([first, *(read_scores(path, trials) for path in paths[1:])])


def write_result(path: Path, trials: Trials, scores: Array) -> None:
    """Write the new scores."""
    if not np.isfinite(scores).all():
        raise SvkitError("the new scores would not all be finite; check the inputs' scale")
    write_scores(path, trials, scores)
    log.info(f"Wrote {len(trials):,} scores.")
