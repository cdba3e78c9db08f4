"""Stage 7: from final scores and their trials to the report."""

from pathlib import Path

from svkit.config.schema import as_plain
from svkit.run.cache import Request
from svkit.run.context import Context
from svkit.run.out_dir import run_step
from svkit.steps.scores import ScoreDir


def make_report(context: Context, final: ScoreDir, out: Path) -> None:
    """Write the report, with every warning and excluded file of the stages behind the scores."""
    run, remarks = context.conf.run, final.remarks
    settings = (final.record.conf if final.record else {}) | {"report": as_plain(run.report)}

    def build(directory: Path) -> None:
        from svkit.report.page import RunFacts, write_report

        facts = RunFacts(
            calibrated=final.calibration.calibrated,
            synthetic=final.facts().synthetic,
            warnings=remarks.warnings,
            excluded=remarks.excluded,
            skipped_trials=final.facts().skipped,
            settings=settings,
            model=final.calibration.model,
            calibration_data=final.calibration.data,
        )
        scored, dev = final.final_scores(), final.development_scores()
        write_report(directory, scored, run.report, facts, dev, seed=run.seed)

    request = Request("report", "the report", settings, [final.identity, vars(remarks), run.seed])
    run_step(context, request, out, build, remarks)
