"""Say what a model is, what it was trained and calibrated on, and what it may claim."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from svkit.api.evidence import llr_limits
from svkit.api.verifier import Verifier
from svkit.warning_codes import format_summary

GROUP = "use"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run's exp/model.svkit")
    parser.add_argument("--json", action="store_true", help="print the facts as JSON")


def run(args: argparse.Namespace) -> None:
    verifier = Verifier(args.model)
    file, history = verifier.model.file, verifier.model.file.history
    subsystems = [
        {"name": each.name, "family": each.settings.family, "band": each.min_bandwidth}
        for each in verifier.model.subsystems
    ]
    # Earlier releases stored each warning's text in place of its code.
    warnings = history.get("warnings") or [*map(format_summary, history.get("warning_codes", []))]
    facts = history | {
        "warnings": warnings,
        "digest": file.fingerprint,
        "subsystems": subsystems,
        "calibrated": verifier.calibrated,
        "synthetic": verifier.synthetic,
        "refusal": verifier.refusal,
        "llr_limits": None if verifier.refusal else llr_limits(file),
    }
    if args.json:
        print(json.dumps(facts, indent=2))
        return
    print(f"Model {file.fingerprint}, of {history.get('date', 'a release that kept no history')}.")
    for each in verifier.model.subsystems:
        band = f"{each.min_bandwidth:.0f} Hz or more" if each.min_bandwidth else "any bandwidth"
        print(f"Subsystem {each.name}: {each.settings.family}, for audio of {band}.")
    for key, sentence in _SENTENCES.items():
        if _is_known(part := history.get(key) or {}, key):
            print(sentence.format(**part))
    if verifier.synthetic:
        print("Its voices were synthetic, so it does not judge real ones.")
    if verifier.refusal:
        print(f"It claims no likelihood ratios: {verifier.refusal}.")
    else:
        low, high = (math.exp(abs(each)) for each in llr_limits(file))
        print(f"It claims likelihood ratios from 1/{low:,.0f} to {high:,.0f}.")
    for warning in warnings:
        print(f"Warning of its run: {warning}")


def _is_known(part: Any, key: str) -> bool:
    return bool(part) and part.get({"calibration": "source", "evaluation": "cllr"}.get(key), 1)


_SENTENCES = {
    "training": "Trained on {corpus}: {speakers:,} speakers, {recordings:,} recordings, "
    "{hours:.2f} hours.",
    "cohort_adaptation": "Adapted to {corpus}, {date}, before calibration.",
    "calibration": "Calibrated on {speakers:,} {source} speakers of {corpus}: {target_trials:,} "
    "target and {nontarget_trials:,} non-target trials.",
    "adaptation": "Adapted to {corpus}, {date}: {recordings} recordings of about {people} people.",
    "evaluation": "Measured on {corpus}: Cllr {cllr:.2f}, where {min_cllr:.2f} is possible. At a "
    "score of 0 it accepted {false_accepts:.1%} of strangers, and rejected {false_rejects:.1%} of "
    "true speakers.",
}
