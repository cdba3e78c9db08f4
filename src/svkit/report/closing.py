"""The last lines that a run prints."""

import json
from pathlib import Path

from svkit.report import wording


def closing_lines(report: Path) -> str:
    """Return the main figures of the report in the directory `report`, and where to read on."""
    results = json.loads((report / "results.json").read_bytes())
    calibrated, lines = results["calibrated"], []
    if default := wording.default_decision(results, calibrated):
        lines.append(f"At {default[0]}, the system {wording.errors_text(results, default[1])}.")
    if results["eer"] is None:
        lines.append(results["summary"])
    else:
        eer, cost, cllr = (wording.value_text(results, n) for n in ("eer", "min_dcf", "cllr"))
        lines.append(
            f"EER {eer}, minDCF {cost} ({wording.point_text(results)}), "
            f"{f'Cllr {cllr}' if calibrated else 'not calibrated'}; {results['num_target']:,} "
            f"target and {results['num_nontarget']:,} non-target trials"
        )
    if calibrated and (fault := wording.calibration_fault(results)):
        lines.append(f"Warning: {fault}")
    if results["synthetic"]:
        lines.append(wording.SYNTHETIC)
    if results["excluded"] or results["skipped_trials"]:
        lines.append(
            f"Files left out: {len(results['excluded']):,}; trials skipped: "
            f"{results['skipped_trials']:,}. The report names the files."
        )
    lines += [wording.provenance(results), f"Report: {(report / 'index.html').absolute()}"]
    return "\n".join(filter(None, lines))
