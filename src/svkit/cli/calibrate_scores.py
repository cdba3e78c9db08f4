"""Turn one or several systems' scores into log-likelihood ratios, by logistic regression.

A weight for each system and an offset are learnt on development trials, whose speakers should be
other people than those of the scores. They are printed as options of fuse-scores. For example:

  svkit calibrate-scores --dev-trials dev_trials --dev dev.txt scores.txt --out llr.txt
  svkit calibrate-scores --dev-trials dev_trials --dev dev_a.txt --dev dev_b.txt a.txt b.txt
"""

import argparse
import logging
from pathlib import Path

import numpy as np

from svkit.calibration.logistic import fit_logistic
from svkit.cli._score_files import add_score_output, check_files, read_systems, write_result
from svkit.cli._settings import add_settings, settings_from
from svkit.errors import SvkitError, UsageError
from svkit.io.trials import read_key, read_scores
from svkit.system.options import CalibrationOptions

log = logging.getLogger(__name__)

_FEW_TRIALS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scores", type=Path, nargs="+", help="each system's scores; one may be -")
    parser.add_argument(
        "--dev",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="development scores, once for each system, in the same order",
    )
    parser.add_argument(
        "--dev-trials",
        type=Path,
        metavar="FILE",
        help="their labelled trial list (default: the labels in the first --dev)",
    )
    add_settings(parser, CalibrationOptions, "prior")
    add_score_output(parser)


def run(args: argparse.Namespace) -> None:
    prior = settings_from(args, CalibrationOptions).prior
    if len(args.dev) != len(args.scores):
        raise UsageError(
            f"there are {len(args.scores)} score files and {len(args.dev)} of --dev; give one for "
            "each system, and name the output with --out"
        )
    check_files(args, args.dev_trials, *args.dev, *args.scores)
    if args.dev_trials:
        dev = read_key(args.dev_trials).trials
        dev_scores = np.column_stack([read_scores(path, dev) for path in args.dev])
    else:
        dev, dev_scores = read_systems(args.dev)
    if dev.target is None:
        source = args.dev_trials or args.dev[0]
        raise SvkitError(f"{source} has no labels; give a labelled list with --dev-trials")
    trials, scores = read_systems(args.scores)
    weights, offset = fit_logistic(dev_scores, dev.target, prior=prior)

    if (fewer := min(dev.target.sum(), (~dev.target).sum())) < _FEW_TRIALS:
        log.warning(f"The ratios are unreliable: one kind of trial has only {fewer} examples.")
    if shared := set(dev.enrol_names) & set(trials.enrol_names):
        log.warning(
            f"The ratios are optimistic: {len(shared):,} enrolments are in the development set too."
        )
    log.info(" ".join(f"--weight={each:.8g}" for each in weights) + f" --offset={offset:.8g}")
    write_result(args.out, trials, scores @ weights + offset)
