"""Write scores and decisions in the form of a submission to NIST SRE 2010.

A trial is accepted from the conf's report.threshold up, or else from the Bayes threshold of
NIST's 2010 costs, which suits calibrated scores only.
"""

import argparse
import logging
from itertools import chain
from pathlib import Path

from svkit.io.file_kinds import SRE_SUBMISSION
from svkit.io.outputs import add_overwrite, check_outputs
from svkit.metrics.costs import bayes_threshold
from svkit.report.nist import NEW_COSTS, write_submission
from svkit.steps.scores import ScoreDir

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("final", type=Path, help="the out-dir of calibrate.sh for DATA/index")
    parser.add_argument("data", type=Path, help="the directory that stage 0 fills")
    parser.add_argument("out", type=Path, help="the file to write")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    inputs = chain(args.final.rglob("*"), args.data.rglob("*"))
    check_outputs([(args.out, SRE_SUBMISSION)], inputs, args.overwrite)
    final = ScoreDir.open(args.final, "calibrate")
    threshold = final.record.conf["report"]["threshold"] if final.record else None
    if threshold is None:
        threshold = bayes_threshold(*NEW_COSTS)
        if not final.calibration.calibrated:
            log.warning(
                "The scores are not calibrated, so the decisions mean nothing; give "
                "--speaker-list or --dev-corpus, or --set report.threshold=SCORE"
            )
    write_submission(args.out, final.final_scores(), args.data, threshold)
    print(f"Submission: {args.out.absolute()}")
