"""Run one step of a recipe; steps/NAME.sh is `svkit step NAME`.

Call steps from one directory. Its exp/cache holds the archives that their scp files point into.
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from svkit.cli._options import add_conf_options, add_job_options
from svkit.cli._stepping import step_context
from svkit.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(metavar="NAME", required=True)

    def add(
        function: Callable[[argparse.Namespace], None], *arguments: str
    ) -> argparse.ArgumentParser:
        name, about = function.__name__, function.__doc__
        step = steps.add_parser(
            name, prog=f"steps/{name}.sh", help=about, description=about, allow_abbrev=False
        )
        add_conf_options(step, "that of the first input")
        add_job_options(step)
        for text in arguments:
            argument, _, meaning = text.partition(": ")
            optional = "?" if argument.endswith("?") else None
            step.add_argument(argument.rstrip("?"), type=Path, nargs=optional, help=meaning)
        step.set_defaults(step=function)
        return step

    out, data = "out: the out-dir", "a data directory with feats.scp and vad.scp"
    copy = "out?: a new data directory, which gets the tables too"
    trials = "--trials: the list, if the directory holds no file `trials`"
    add(make_features, "data: a data directory", copy).add_argument(
        "--role", metavar="SET", help="train adds `augment` copies; *test gets `test_distortion`"
    )
    add(compute_vad, "data: a data directory with feats.scp", copy)
    add(check_trials, f"enrol: {data}", f"test: {data}", "trials: the list", f"train?: {data}")
    add(
        train_background,
        f"data?: {data}",
        out,
        "--model: take the background from this model.svkit",
    )
    background = "background: the out-dir of train_background.sh, a folder of Kaldi's, or a .dubm"
    add(enrol, background, f"data: {data}", out).add_argument(
        "--for",
        dest="tests",
        type=Path,
        action="append",
        default=[],
        metavar="TEST",
        help="enrol only in the bands that this test directory calls for; may be repeated",
    )
    models = "models: the out-dir of enrol.sh, or an scp file of models"
    add(score, models, f"test: {data}", "trials: the list", out, "--background: that of the models")
    add(
        calibrate,
        "scores: the out-dir of score.sh, or a folder of score files NAME.txt",
        out,
        trials,
        "--dev: the same for development trials",
        "--dev-trials: their list, likewise",
        f"--cohort: {data}; by default, the training data",
        "--copy-to: also put the scores, trials and model here",
    ).add_argument("--no-model", action="store_true", help="write no model.svkit")
    add(adapt, "model: a model.svkit", "recordings: unlabelled, of other people", out)
    add(report, "final: the out-dir of calibrate.sh, or a folder with scores.txt", out, trials)


def run(args: argparse.Namespace) -> None:
    args.step(args)


def make_features(args: argparse.Namespace) -> None:
    """Compute static features, and write the data directory's feats.scp."""
    from svkit.steps.make_features import make_features

    with step_context(args, "make_features") as context:
        make_features(context, args.data, args.out, args.role)


def compute_vad(args: argparse.Namespace) -> None:
    """Find the speech, and write the data directory's vad.scp."""
    from svkit.steps.compute_vad import compute_vad

    with step_context(args, "compute_vad", args.data) as context:
        compute_vad(context, args.data, args.out)


def check_trials(args: argparse.Namespace) -> None:
    """Check, before anything is trained, that no trial needs unusable or training audio."""
    from svkit.steps.check_trials import check_trials

    with step_context(args, "check_trials", args.enrol) as context:
        check_trials(context, args.enrol, args.test, args.trials, args.train)


def train_background(args: argparse.Namespace) -> None:
    """Train each subsystem's UBM, cohort pool, subspaces and back end."""
    from svkit.steps.train_background import adopt_model, train_background

    if args.model and args.data:
        raise UsageError("give either training data or --model")
    with step_context(args, "train_background", args.data) as context:
        if args.model:
            adopt_model(context, args.model, args.out, own_conf=not (args.config or args.set))
        else:
            train_background(context, args.data, args.out)


def enrol(args: argparse.Namespace) -> None:
    """Make a model for each speaker, and write models.scp."""
    from svkit.steps.enrol import enrol

    with step_context(args, "enrol", args.background, args.data) as context:
        enrol(context, args.background, args.data, args.out, args.tests)


def score(args: argparse.Namespace) -> None:
    """Write each subsystem's raw scores."""
    from svkit.steps.score import score

    inputs = args.models, args.background, args.test
    with step_context(args, "score", *inputs, settled=["enrol"]) as context:
        score(context, args.models, args.test, args.trials, args.out, args.background)


def calibrate(args: argparse.Namespace) -> None:
    """Normalise, fuse and calibrate; write scores.txt, trials and model.svkit."""
    from svkit.run.ineffective import check_imported_score_options
    from svkit.run.out_dir import copy_results
    from svkit.steps.calibrate import RESULTS, calibrate
    from svkit.steps.scores import ScoreDir

    scores = ScoreDir.open(args.scores, "score", args.trials)
    dev = ScoreDir.open(args.dev, "score", args.dev_trials) if args.dev else None
    with step_context(args, "calibrate", args.scores, settled=["enrol", "score"]) as context:
        if not scores.record:
            check_imported_score_options(
                args.scores, context.conf, args.config, args.set, args.cohort
            )
        keep_model = not (args.no_model or os.environ.get("SVKIT_IN_SWEEP"))
        calibrate(context, scores, args.out, dev, args.cohort, keep_model)
    if args.copy_to:
        copy_results(args.out, RESULTS, args.copy_to)


def adapt(args: argparse.Namespace) -> None:
    """Adapt a model to the setting of some recordings; write model.svkit and its conf.yaml."""
    from svkit.api.adaptation import adapt_model
    from svkit.steps.adapt import adapt

    with step_context(args, "adapt") as context:
        adapt(context, args.model, args.recordings, args.out, adapt_model)


def report(args: argparse.Namespace) -> None:
    """Write index.html, results.json and the plots."""
    from svkit.report.closing import closing_lines
    from svkit.run.cache import Policy
    from svkit.steps.report import make_report
    from svkit.steps.scores import ScoreDir

    final = ScoreDir.open(args.final, "calibrate", args.trials)
    with step_context(args, "report", args.final) as context:
        make_report(context, final, args.out)
    if not Policy.current().only_checks:
        if not context.cache.has_changes:
            print("Nothing has changed since the last run.")
        print(closing_lines(args.out))
