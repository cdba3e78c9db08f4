"""The sweep step: stages 1 to 6 for each point, and the points' results on the same trials."""

import logging
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError, some_of
from svkit.io.trials import Trials, read_trials
from svkit.metrics.summary import why_unmeasurable
from svkit.report.evaluation import System, compare, evaluate
from svkit.report.scored import ScoredTrials
from svkit.report.wording import SYNTHETIC
from svkit.run.cache import MANIFEST, Request, read_json
from svkit.run.context import Context
from svkit.run.messages import Remarks
from svkit.run.out_dir import run_step
from svkit.run.saved_options import read_saved
from svkit.sweep.file import Sweep
from svkit.sweep.output import Outcome, tables, write_results
from svkit.sweep.points import Point, at_point
from svkit.sweep.stages import Stages

log = logging.getLogger(__name__)


def run_sweep(
    context: Context, sweep: Sweep, points: Sequence[Point], stages: Stages, data: Path, out: Path
) -> str:
    """Run every point on the hand-over in `data`, fill `out`, and return the tables as text."""
    listed = read_trials(data / "trials")
    if reason := why_unmeasurable(listed.target):
        raise SvkitError(f"{data / 'trials'} cannot be swept: {reason}")
    outcomes: list[Outcome] = []

    def build(directory: Path) -> None:
        began, had = time.monotonic(), _distorted_features(context.cache.root)
        for number, point in enumerate(points, start=1):
            built = context.cache.num_built
            with at_point(sweep, point.name):
                outcomes.append(_outcome(stages, point, directory / "points" / point.folder))
            metric, results = sweep.metrics[0], outcomes[-1].results
            figure = f"{metric.heading([results])} {metric.shown(results)}"
            took = timedelta(seconds=round(time.monotonic() - began))
            note = ", reused" if context.cache.num_built == built else ""
            log.info("[%d/%d, %s] %s: %s%s", number, len(points), took, point.name, figure, note)
        # Each noise level has its own copy of the tests, and those would be most of the cache.
        if any(point.conf.run.test_distortion.active for point in points):
            for entry in _distorted_features(context.cache.root) - had:
                shutil.rmtree(entry)
        outcomes[:], notes = _on_common_trials(outcomes, listed)
        outcomes[:] = _compared(outcomes, sweep.baseline)
        notes += _cautions(sweep, outcomes)
        for note in notes:
            log.warning("%s", note)
        write_results(directory, sweep, outcomes, notes, context.conf.run.report.plots)

    # Only its steps know what a recipe reads, so a sweep as a whole is never skipped.
    run_step(context, Request("sweep", "the sweep", {}, time.time_ns()), out, build, Remarks())
    return tables(sweep, outcomes)


def _distorted_features(cache: Path) -> set[Path]:
    """Return the cache's entries that hold features of distorted audio."""
    manifests = {entry: read_json(entry / MANIFEST) for entry in cache.glob("features-*")}
    return {entry for entry, own in manifests.items() if own and own["settings"].get("distortion")}


def _outcome(stages: Stages, point: Point, folder: Path) -> Outcome:
    """Run a point, and keep its final scores in `folder`."""
    with stages.run(point.conf) as final:
        (folder / "final").mkdir(parents=True)
        for name in ("scores.txt", "trials"):
            shutil.copyfile(final.path / name, folder / "final" / name)
        scored, dev = final.final_scores(), final.development_scores()
        return Outcome(
            point,
            scored,
            dev,
            # These figures only show progress; `_compared` adds the intervals.
            evaluate(scored, replace(point.conf.run.report, resamples=0), dev),
            final.calibration.calibrated,
            final.facts().synthetic,
            final.remarks.warnings,
            final.remarks.excluded,
        )


def _compared(outcomes: Sequence[Outcome], baseline: int) -> list[Outcome]:
    """Measure points that hold the same trials in the same order, each against the baseline."""
    systems = [System(o.scored, o.point.conf.run.report, o.dev, o.calibrated) for o in outcomes]
    found = compare(systems, baseline, seed=outcomes[baseline].point.conf.run.seed)
    return [replace(each, results=results) for each, results in zip(outcomes, found, strict=True)]


def _on_common_trials(outcomes: list[Outcome], listed: Trials) -> tuple[list[Outcome], list[str]]:
    """Return the points on the trials that all of them scored, and a note if that is not all."""
    if all(len(each.scored.trials) == len(listed) for each in outcomes):
        return outcomes, []
    common = listed.pairs()
    for each in outcomes:
        common = common[np.isin(common, _pairs(each.scored, listed))]
    if not len(common):
        raise SvkitError("no trial has usable recordings at every point; remove the harshest")

    def limited(outcome: Outcome) -> Outcome:
        scored = outcome.scored
        keep = np.isin(_pairs(scored, listed), common)
        if keep.all():
            return outcome
        scored = replace(
            scored,
            trials=scored.trials.subset(keep),
            scores=scored.scores[keep],
            conditions={name: mask[keep] for name, mask in scored.conditions.items()},
        )
        return replace(outcome, scored=scored)

    paths = sorted({file["path"] for each in outcomes for file in each.excluded})
    note = (
        f"Every point is measured on the {len(common):,} of {len(listed):,} trials that all of "
        "them could score." + (f" Left out at some point: {some_of(paths)}." if paths else "")
    )
    return list(map(limited, outcomes)), [note]


def _pairs(scored: ScoredTrials, listed: Trials) -> Array:
    return listed.pairs_in(*scored.trials.columns())


def _cautions(sweep: Sweep, outcomes: Sequence[Outcome]) -> list[str]:
    found = []
    if "adapt_corpus" in read_saved(Path(), []):
        found.append("These results are without adaptation: a sweep does not apply --adapt-corpus.")
    if any(each.synthetic for each in outcomes):
        found.append(SYNTHETIC)
    for metric in sweep.metrics:
        if all(metric.value(each.results) is None for each in outcomes):
            found.append(
                f"No point has {metric.key}: it takes trials of both kinds in that condition or "
                "gender, and for the HTER a development set or report.threshold."
            )
        elif metric.figure in ("cllr", "act_dcf") and (
            raw := [each.point.name for each in outcomes if not each.calibrated]
        ):
            found.append(f"{metric.key} means little for the uncalibrated points {some_of(raw)}.")
    for series in sweep.series if len(sweep.settings) > 1 else ():
        own = [
            each.results | {"against_baseline": None}
            for each in outcomes
            if each.point.series == series
        ]
        if all(results == own[0] for results in own):
            whose = f" of {series}" if series else ""
            found.append(f"All points{whose} have the same results: does the conf use the setting?")
    return found
