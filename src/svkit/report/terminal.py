"""Results as text for a terminal."""

import textwrap

from svkit.report import views
from svkit.report.measure import Results
from svkit.report.tables import text_table
from svkit.report.wording import comparison_verdict, headline


def results_text(results: Results, calibrated: bool) -> str:
    """Return the sentences and tables of one system's results, or of several systems'."""
    blocks = []
    for system in views.systems_of(results):
        blocks.append(_paragraph(headline(system, calibrated, system.get("name", "this system"))))
        if system["eer"] is None:
            continue
        inferred = " (inferred from the target trials)" * system["speakers_inferred"]
        blocks.append(
            f"{system['num_target']:,} target and {system['num_nontarget']:,} non-target trials; "
            f"{system['num_speakers']:,} speakers{inferred}\n"
        )
        blocks.append(text_table(*views.overall_table(system, calibrated)))
        thresholds = text_table(*views.thresholds_table(system, calibrated))
        blocks.append(f"{thresholds}* picked on these trials, so optimistic for any others\n")
        if parts := views.parts_table(system, calibrated):
            blocks.append(text_table(*parts))
    if "comparisons" in results:
        blocks.append(text_table(*views.comparisons_table(results, calibrated)))
        blocks.append("".join(_paragraph(comparison_verdict(c)) for c in results["comparisons"]))
    return "\n".join(blocks)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False) + "\n"
