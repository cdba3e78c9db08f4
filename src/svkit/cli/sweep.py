"""Run stages 1 to 6 for each point of a sweep, and write a table, a CSV and plots.

This is steps/sweep.sh; call it from the work directory. Points reuse every result in exp/cache
that their settings leave unchanged. The smallest sweep file is

    vary: {ubm.num_gauss: [32, 64, 128]}

docs/sweeps.md describes series, lists of overrides, other metrics and published values.
"""

import argparse
import os
from pathlib import Path

from svkit.cli import main
from svkit.cli._options import add_conf_options, add_job_options
from svkit.cli._stepping import step_context
from svkit.config.layers import set_layer
from svkit.run.work_dir import CONF


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_conf_options(parser, "that of the last run")
    add_job_options(parser)
    parser.add_argument(
        "--model",
        type=Path,
        default=os.environ.get("SVKIT_MODEL") or None,
        help="use this model.svkit at every point; train nothing",
    )
    parser.add_argument("sweep", help="a YAML file, or a name in the recipe's conf/sweeps/")
    parser.add_argument("data", type=Path, help="the directory that stage 0 fills")
    parser.add_argument("out", type=Path, help="the out-dir")


def run(args: argparse.Namespace) -> None:
    from svkit.sweep.file import find_sweep, read_sweep
    from svkit.sweep.points import plan_points
    from svkit.sweep.runner import run_sweep
    from svkit.sweep.stages import Stages

    sweep = read_sweep(find_sweep(args.sweep))
    # These go over the sweep's own `set`, so they are kept out of the conf under it.
    overrides, args.set = list(map(set_layer, args.set)), []
    args.config = args.config or (str(CONF) if CONF.exists() else None)
    options = {
        name: getattr(args, name) for name in ("nj", "cmd", "allow_commands", "skip_unusable")
    }
    options["model"] = args.model and args.model.absolute()
    with step_context(args, "sweep") as context:
        points = plan_points(sweep, context.conf, overrides, args.model)
        stages = Stages.of_last_run(args.data, options, main)
        print(run_sweep(context, sweep, points, stages, args.data, args.out), end="")
    print(f"Results: {args.out.absolute()}")
