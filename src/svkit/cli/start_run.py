"""Read the options of a `run.sh`, lock its work directory, and run its stages there.

`utils/stages.sh` calls this; it is of no use by hand.
"""

import argparse
import re
from pathlib import Path

from svkit.cli import main
from svkit.cli._options import add_conf_options, add_job_options, count
from svkit.corpora.options import CORPUS_OPTIONS, CorpusOption, add_corpus_options, path_argument
from svkit.errors import UsageError
from svkit.jobs.runner import Jobs
from svkit.run.script import environment
from svkit.run.start import Recipe, Stages, run_recipe
from svkit.tree import TREE

_SAVING = """\
Options are saved in the work directory's run.yaml, and a later call reuses those that it omits.
Without --stage, only what has changed is redone."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--default-config", required=True)
    parser.add_argument("--how-to-obtain", default="", help="what to say without a corpus")
    parser.add_argument("--option", action="append", default=[], help="'--flag KIND help'")
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the user's")


def _stage_list(script: Path) -> str:
    """Return the stages that the shared `run.sh` and the recipe's own script declare."""
    text = "".join(
        f.read_text("utf-8", "replace") for f in (TREE / "run.sh", script) if f.is_file()
    )
    stages = dict(re.findall(r'stage (\d+) "([^"]+)"', text))
    return "stages:" + "".join(f"\n  {number:<3}{title}" for number, title in stages.items())


def run_parser(recipe: Recipe) -> argparse.ArgumentParser:
    """Return the parser of what users give to the recipe's `run.sh`."""
    about = recipe.how_to_obtain or "Without --corpus, a demo runs on synthetic voices."
    parser = argparse.ArgumentParser(
        prog="run.sh",
        description=f"Train and evaluate a speaker verification system.\n{about}",
        epilog=f"{_stage_list(recipe.script)}\n\n{_SAVING}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        color=False,
    )
    add_corpus_options(parser, recipe.corpus_options)
    parser.add_argument("--model", type=path_argument, help="use this model.svkit; train nothing")
    parser.add_argument(
        "--adapt-corpus",
        type=path_argument,
        metavar="DIR",
        help="unlabelled recordings of other people in the tests' setting, to adapt the model to",
    )
    add_conf_options(parser, recipe.default_config)
    add_job_options(parser)
    parser.add_argument(
        "--work-dir", type=path_argument, metavar="DIR", help="default: the recipe's directory"
    )
    parser.add_argument("--stage", type=count, metavar="N", help="redo stage N and those after it")
    parser.add_argument("--stop-stage", type=count, metavar="N", help="end after stage N")
    parser.add_argument("--reset", action="store_true", help="forget the saved options")
    return parser


def run(args: argparse.Namespace) -> int:
    declared = (*CORPUS_OPTIONS, *map(CorpusOption.parse, args.option))
    options = list({each.flag: each for each in declared}.values())
    recipe = Recipe(args.script.absolute(), args.default_config, options, args.how_to_obtain)
    given = vars(run_parser(recipe).parse_args(args.arguments))
    stages = Stages(given.pop("stage"), given.pop("stop_stage"))
    if stages.first is not None and stages.last is not None and stages.first > stages.last:
        raise UsageError(f"--stage {stages.first} is after --stop-stage {stages.last}")
    work, reset = given.pop("work_dir"), given.pop("reset")
    given = {key: value for key, value in given.items() if value or value == ""}
    with environment({"recipe": recipe.script.parent, "caller": Path.cwd()}):
        Jobs(given.get("cmd"))  # Refuses an unknown launcher now.
        return run_recipe(recipe, work, given, stages, reset, main)
