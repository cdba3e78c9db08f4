"""Measure the error rates of any toolkit's scores, or compare several systems.

TRIALS has lines `enrol test target|nontarget` or `1|0 enrol test`, and each SCORES file has lines
`enrol test score`, in any order. A higher score means more alike. TRIALS may be left out if the
first SCORES file carries its own labels, as WeSpeaker's, SpeechBrain's and bob's do. Several SCORES
files are compared pair by pair, on the same resampled speakers.

  svkit evaluate trials scores.txt
  svkit evaluate labelled_scores.csv
  svkit evaluate --utt2spk utt2spk --spk2gender spk2gender --report report trials a.txt b.txt
  svkit evaluate --dev-trials dev_trials --dev-scores dev_scores.txt trials scores.txt
"""

import dataclasses
import json
import logging
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from svkit.cli._scored import read_systems
from svkit.config.schema import as_plain, build
from svkit.errors import SvkitError, UsageError
from svkit.io.outputs import add_overwrite, claiming, refuse_foreign, refuse_same
from svkit.report.evaluation import evaluate, evaluate_systems
from svkit.report.options import ReportOptions
from svkit.report.terminal import results_text
from svkit.report.views import warnings_of

log = logging.getLogger(__name__)

_SETTINGS = {field.name: field for field in dataclasses.fields(ReportOptions)}
# The settings whose flags are not simply their names.
_FLAGS = {"other_operating_points": "--operating-point", "false_accept_rates": "--false-accept"}


def _flag(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _add_setting(group: Any, name: str, metavar: str, **how: Any) -> None:
    default = _SETTINGS[name].default
    if isinstance(default, tuple):
        default = ",".join(map(str, default)) or None
    text = _SETTINGS[name].metadata["doc"] + ("" if default is None else f" Default: {default}.")
    group.add_argument(_flag(name), dest=name, metavar=metavar, **({"help": text} | how))


def _operating_point(text: str) -> dict[str, str]:
    values = text.split(",")
    if len(values) not in (1, 3):
        raise ArgumentTypeError(f"expected a prior, or a prior and two costs, not {text!r}")
    return dict(zip(("p_target", "c_miss", "c_fa"), values, strict=False))


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, metavar="[TRIALS] SCORES", nargs="+", help="SCORES may be - for stdin")
    add("--label", action="append", metavar="NAME", help="A system's name; once for each SCORES.")
    add("--json", action="store_true", help="Print every figure as JSON.")
    add("--report", type=Path, metavar="DIR", help="Write index.html, table.tex and plots here.")
    add("--no-plots", dest="plots", action="store_false", help="Write the report without plots.")
    add_overwrite(parser)
    _add_setting(parser, "det_range", "LOW,HIGH", type=lambda text: text.split(","))
    add("--llr", action="store_true", help="The scores are calibrated natural-log ratios.")

    costs = parser.add_argument_group("operating points")
    for name, metavar in (("p_target", "P"), ("c_miss", "COST"), ("c_fa", "COST")):
        _add_setting(costs, name, metavar)
    further = "A further point for the DCF, such as 0.01,10,1; may be repeated."
    point = {"action": "append", "type": _operating_point, "help": further}
    _add_setting(costs, "other_operating_points", "P[,C_MISS,C_FA]", **point)
    rates = {"action": "extend", "type": lambda text: text.split(",")}
    _add_setting(costs, "false_accept_rates", "RATE[,RATE]", **rates)

    people = parser.add_argument_group("speakers, conditions and intervals")
    people.add_argument(
        "--utt2spk",
        type=Path,
        metavar="FILE",
        action="append",
        default=[],
        help="Lines `name speaker`; may be repeated. Default: infer them from the target trials.",
    )
    people.add_argument("--spk2gender", type=Path, metavar="FILE", help="Lines `speaker m|f`.")
    people.add_argument(
        "--conditions", type=Path, metavar="FILE", help="Lines `enrol test condition`."
    )
    _add_setting(people, "resamples", "N")
    _add_setting(people, "confidence", "SHARE")

    fixed = parser.add_argument_group("a threshold fixed in advance, for the HTER")
    _add_setting(fixed, "threshold", "SCORE")
    add = fixed.add_argument
    add("--thresholds", type=Path, metavar="FILE", help="Lines `model|m|f threshold`.")
    add("--dev-trials", type=Path, metavar="FILE", help="The development set's labelled trials.")
    add(
        "--dev-scores",
        type=Path,
        metavar="FILE",
        action="append",
        default=[],
        help="Their scores; once for each SCORES, in the same order.",
    )
    _add_setting(fixed, "threshold_scope", "global|gender|target")
    _add_setting(fixed, "threshold_rule", "eer|hter")


def _options(args: Namespace) -> ReportOptions:
    given = {name: getattr(args, name) for name in _SETTINGS if getattr(args, name) is not None}
    try:
        options = build(ReportOptions, given)
    except SvkitError as error:
        message = re.sub(r"^conf key (\w+)\.?", lambda key: f"{_flag(key[1])} ", str(error))
        raise UsageError(" ".join(message.split())) from None
    if args.dev_scores and (options.threshold is not None or args.thresholds):
        raise UsageError("give either thresholds or a development set that fixes them, not both")
    if not args.dev_scores and (args.threshold_scope or args.threshold_rule):
        raise UsageError("--threshold-scope and --threshold-rule need --dev-scores")
    if options.threshold_scope == "gender" and not args.spk2gender:
        raise UsageError("--threshold-scope gender needs --spk2gender")
    return options


def _names(paths: list[Path], labels: list[str] | None) -> list[str]:
    """Return the `labels`, or else the parts of `paths` that tell them apart."""
    if labels:
        if not len(paths) == len(labels) == len(set(labels)):
            raise UsageError(f"give a different --label for each of the {len(paths)} SCORES files")
        return labels
    if len(paths) == 1:
        return [paths[0].name]
    for whole in ([path.with_name(path.stem) for path in paths], paths):
        shared = set.intersection(*(set(path.parts) for path in whole))
        names = ["/".join(part for part in path.parts if part not in shared) for path in whole]
        names = [name or path.name for name, path in zip(names, whole, strict=True)]
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, 1)]


def run(args: Namespace) -> None:
    options = _options(args)
    if args.report:
        from svkit.report.page import FILES, RunFacts, write_results

        refuse_same([args.report / name for name in FILES], args.files)
        refuse_foreign(args.report, FILES, args.overwrite)
    lists = {"utt2spk": args.utt2spk, "spk2gender": args.spk2gender}
    read = read_systems(args.files, **lists, conditions=args.conditions, thresholds=args.thresholds)
    paths = [path for path, _ in read]
    names, first = _names(paths, args.label), read[0][1]
    systems, devs = {name: scored for name, (_, scored) in zip(names, read, strict=True)}, {}
    if args.dev_trials or args.dev_scores:
        needed = lists if options.threshold_scope == "gender" else {}
        files = [args.dev_trials, *args.dev_scores] if args.dev_trials else args.dev_scores
        dev = read_systems(files, **needed) if len(args.dev_scores) == len(names) else []
        if len(dev) != len(names):
            raise UsageError("give one --dev-scores for each SCORES file, with --dev-trials")
        devs = {name: scored for name, (_, scored) in zip(names, dev, strict=True)}

    if len(systems) == 1:
        results = evaluate(first, options, devs.get(names[0]), calibrated=args.llr)
    else:
        results = evaluate_systems(systems, options, devs, calibrated=args.llr)
    print(json.dumps(results, indent=2) if args.json else results_text(results, args.llr).rstrip())
    for warning in warnings_of(results):
        log.warning("%s", warning)
    if args.report:
        sources = {"trials": str(args.files[0]), "scores": list(map(str, paths))}
        settings = sources | {"report": as_plain(options)}
        model = ", ".join(args.label or (f"the one that wrote {path}" for path in paths[:1]))
        facts = RunFacts(args.llr, settings=settings, model=model)
        with claiming(args.report, FILES, args.overwrite):
            write_results(args.report, results, list(systems.values()), options, facts)
        log.info("Report: %s", args.report / "index.html")
