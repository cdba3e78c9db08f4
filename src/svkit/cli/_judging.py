"""What enrol, verify, identify and compare share: their options, and how a verdict is shown."""

import argparse
import dataclasses
import json
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from svkit.api.decision import MIN_SPEECH, DecisionRule, Verdict
from svkit.audio.reader import AudioSource
from svkit.errors import UsageError

log = logging.getLogger(__name__)

_COSTS = ("p_target", "c_miss", "c_fa")
_CHANNELS = {"A": 0, "B": 1, "1": 0, "2": 1}
_REFERENCES = {
    "twins": "This allows for a setting that both sides share and the model has not heard.",
    "store": "The setting was measured from {} other enrolled people.",
    "adaptation": "The setting was measured from the {} recordings that the model was adapted on.",
    "calibration": "This holds only for recordings like those that the model was calibrated on.",
}


def add_model(parser: argparse.ArgumentParser, with_store: bool) -> None:
    """Add the model, perhaps the store, and the options on how audio is taken."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run's exp/model.svkit")
    if with_store:
        parser.add_argument("store", type=Path, metavar="STORE", help="the speaker store")
    add, each = parser.add_argument, "; give it once for all files, or once for each"
    side = f"the side of two-channel files{each}"
    add("--channel", action="append", type=str.upper, choices=_CHANNELS, help=side)
    add("--start", action="append", type=float, metavar="SECONDS", help=f"read from here{each}")
    add("--end", action="append", type=float, metavar="SECONDS", help="read up to here; -1 is all")
    parser.add_argument(
        "--min-speech",
        type=float,
        default=MIN_SPEECH,
        metavar="SECONDS",
        help=f"the least speech to judge by (default: {MIN_SPEECH:g})",
    )


def add_gender(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gender",
        metavar="f|m",
        help="of the enrolled voice, for a model with a UBM per gender (default: from the "
        "corpus's spk2gender, or else the likelier UBM)",
    )


def add_decision(parser: argparse.ArgumentParser, target: str) -> None:
    """Add what `rule_from` and `show` read; `target` is the event that the prior is of."""
    add = parser.add_argument
    add("--json", action="store_true", help="print the answer as JSON")
    add("--p-target", type=float, metavar="P", help=f"the prior that {target} (default: 0.5)")
    add("--c-miss", type=float, metavar="COST", help="of a false rejection (default: 1)")
    add("--c-fa", type=float, metavar="COST", help="of a false acceptance (default: 1)")
    add("--threshold", type=float, metavar="LLR", help="accept from this point up instead")
    add(
        "--same-setting",
        action="store_true",
        help="take the model's calibration as it stands, since it was on recordings like these",
    )


def sources(args: argparse.Namespace, paths: Sequence[str]) -> list[AudioSource]:
    """Return the audio at `paths`, each with its --channel, --start and --end."""

    def for_each(option: str, default: Any) -> list[Any]:
        values = getattr(args, option) or [default]
        if len(values) not in (1, len(paths)):
            raise UsageError(f"give --{option} once, or once for each of {len(paths)} files")
        return values * (len(paths) // len(values))

    channels = map(_CHANNELS.get, for_each("channel", None))
    found = list(
        map(
            AudioSource, paths, channels, for_each("start", 0.0), for_each("end", None), strict=True
        )
    )
    for each in found:
        if not 0 <= each.start < (math.inf if each.end in (None, -1) else each.end or 0):
            raise UsageError("--start must be 0 or more seconds, and --end later than --start")
    return found


def rule_from(args: argparse.Namespace) -> DecisionRule:
    given = {name: getattr(args, name) for name in _COSTS if getattr(args, name) is not None}
    if given and args.threshold is not None:
        raise UsageError("give either --threshold, or a prior and costs")
    rest = {name: getattr(args, name) for name in ("threshold", "min_speech", "same_setting")}
    return DecisionRule(**given, **rest)


def as_json(args: argparse.Namespace, verdict: Verdict) -> dict[str, Any]:
    rule = rule_from(args)
    return dataclasses.asdict(verdict) | {name: getattr(rule, name) for name in _COSTS}


def show(args: argparse.Namespace, verdict: Verdict, yes: str, no: str, more: str = "") -> int:
    """Print a verdict and return the exit status; `yes` and `no` word the two decisions."""
    rule = rule_from(args)
    for warning in verdict.warnings:
        log.warning("%s", warning)
    if args.json:
        print(json.dumps(as_json(args, verdict), indent=2))
        return 0
    answer = {True: yes, False: no, None: f"No decision: {verdict.reason}"}[verdict.accept]
    print(f"{answer}.")
    if verdict.llr is not None:
        print(f"Log-likelihood ratio {verdict.llr:.2f}: {_in_words(verdict.llr)}.")
        print(f"Probability {percent(verdict.probability)}, from a prior of {rule.p_target:g}.")
    elif verdict.score is not None:
        print(f"Score {verdict.score:.4f}, which is not claimed as a likelihood ratio.")
    if verdict.accept is not None:
        costs = f"where a miss costs {rule.c_miss:g} and a false acceptance {rule.c_fa:g}"
        origin = costs if rule.threshold is None else "as given"
        print(f"Threshold {verdict.threshold:.2f}, {origin}.")
    if verdict.basis and (reference := verdict.basis.reference):
        print(_REFERENCES[reference].format(verdict.basis.reference_size))
    print(more, end="")
    return {True: 0, False: 3, None: 4}[verdict.accept]


def percent(probability: float | None) -> str:
    """No calibration set is large enough to bear out more digits."""
    if probability is None:
        return "-"
    extreme = "over 99.9%" if probability > 0.5 else "under 0.1%"
    return f"{probability:.1%}" if 0.001 <= probability <= 0.999 else extreme


def _in_words(llr: float) -> str:
    times = math.exp(min(abs(llr), 10))
    amount = "over 10,000" if times > 1e4 else f"{times:.1f}" if times < 10 else f"{times:,.0f}"
    sides = "one person as from two" if llr >= 0 else "two people as from one"
    return f"such voices are {amount} times as likely from {sides}"
