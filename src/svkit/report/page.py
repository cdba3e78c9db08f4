"""Writing the report: index.html, which needs no other file, beside its numbers and plots."""

import base64
import datetime
import gc
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2

from svkit.io.atomic import write_text
from svkit.metrics.roc import Roc
from svkit.metrics.summary import why_unmeasurable
from svkit.report import views, wording
from svkit.report.evaluation import evaluate
from svkit.report.measure import Results
from svkit.report.metric import Metric, paper_table
from svkit.report.options import ReportOptions
from svkit.report.scored import GENDERS, ScoredTrials
from svkit.report.tables import csv_table, figure_columns, latex_table
from svkit.report.worst import worst_cases

_PACKAGES = ("svkit", "numpy", "scipy", "numba", "soundfile", "soxr", "polars", "matplotlib")
_MOST_CURVES = 7
_PLOTS = ("det", "roc", "scores", "tippett", "calibration")
_PLOT_FILES = tuple(f"{name}.{kind}" for name in _PLOTS for kind in ("png", "pdf"))
FILES = ("index.html", "results.json", "results.csv", "table.tex", *_PLOT_FILES)
"""Every file that writing a report may replace or delete."""


@dataclass(frozen=True)
class RunFacts:
    """What the report says about a run besides its scores.

    `excluded` holds {path, reason}. `model` and `calibration_data` are phrases for people to read,
    and `date` is today unless given.
    """

    calibrated: bool = False
    synthetic: bool = False
    warnings: Sequence[str] = ()
    excluded: Sequence[Mapping[str, str]] = ()
    skipped_trials: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    model: str = ""
    calibration_data: str = ""
    date: str = ""


def write_report(
    directory: Path,
    scored: ScoredTrials,
    options: ReportOptions,
    facts: RunFacts,
    dev: ScoredTrials | None = None,
    *,
    seed: int = 0,
) -> Results:
    """Evaluate one system, write its report in `directory` and return what results.json holds."""
    results = evaluate(scored, options, dev, seed=seed, calibrated=facts.calibrated)
    return write_results(directory, results, [scored], options, facts)


def write_results(
    directory: Path,
    results: Results,
    systems: Sequence[ScoredTrials],
    options: ReportOptions,
    facts: RunFacts,
) -> Results:
    """Write the report of `systems` that are already evaluated; its details are of the first."""
    evaluated = views.systems_of(results)
    first = evaluated[0]
    measured = first["eer"] is not None
    results = results | {
        "summary": wording.headline(first, facts.calibrated, first.get("name", "this system")),
        "model": facts.model,
        "calibration_data": facts.calibration_data,
        "date": facts.date or datetime.date.today().isoformat(),
        "calibrated": facts.calibrated,
        "synthetic": facts.synthetic,
        "warnings": list(dict.fromkeys([*views.warnings_of(results), *facts.warnings])),
        "excluded": [dict(entry) for entry in facts.excluded],
        "skipped_trials": facts.skipped_trials,
        "worst": worst_cases(systems[0], first["eer_threshold"]) if measured else None,
        "settings": dict(facts.settings),
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in _PACKAGES},
    }
    images = {}
    for name in ("table.tex", *_PLOT_FILES):  # Those of earlier scores would mislead.
        (directory / name).unlink(missing_ok=True)
    if measured:
        write_text(directory / "table.tex", latex_table(*_paper_table(results)))
    if measured and options.plots:
        with _without_collection():
            from svkit.report.plots import draw_plots

            draw_plots(directory, _curves(evaluated, systems), options, facts.calibrated)
        for name in _PLOTS:
            images[name] = base64.b64encode((directory / f"{name}.png").read_bytes()).decode()
    page = _template().render(
        results=results, first=first, images=images, settings=list(_flattened(facts.settings))
    )
    write_text(directory / "results.json", json.dumps(results, indent=2, allow_nan=False) + "\n")
    write_text(directory / "results.csv", csv_table(*views.spreadsheet(results)))
    # A path's undecodable bytes are spelled out, so that the page is valid UTF-8.
    write_text(directory / "index.html", page.encode(errors="backslashreplace").decode())
    return results


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the garbage collector, which would walk matplotlib's many objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _paper_table(results: Results) -> views.Table:
    """Return a row for each system against the first, or for each part of one system's trials."""
    first, *others = views.systems_of(results)
    names = views.figure_names(first, results["calibrated"])
    metrics = [Metric.parse(name) for name in names if name != "eer_rocch"]
    if not others:
        return paper_table("Trials", views.named_parts(first), metrics)
    pairs = {p["second"]: p for p in results["comparisons"] if p["first"] == first["name"]}
    systems = {
        s["name"]: s | {"against_baseline": pairs.get(s["name"])} for s in results["systems"]
    }
    return paper_table("System", systems, metrics)


def _curves(evaluated: Sequence[Results], systems: Sequence[ScoredTrials]) -> dict[str, Roc]:
    """Return a curve per system; for one system, also per gender and condition while they fit."""
    if len(systems) > 1:
        pairs = zip(evaluated, systems, strict=True)
        return {figures["name"]: Roc(scored.scores, scored.target) for figures, scored in pairs}
    [scored] = systems
    masks = {GENDERS[gender].title(): mask for gender, mask in scored.gender_masks.items()}
    if 1 + len(masks) + len(scored.conditions) <= _MOST_CURVES:
        masks |= {f"Condition {name}": mask for name, mask in scored.conditions.items()}
    return {"All trials": Roc(scored.scores, scored.target)} | {
        name: Roc(scored.scores[mask], scored.target[mask])
        for name, mask in masks.items()
        if not mask.all() and not why_unmeasurable(scored.target[mask])
    }


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each setting under its dotted key."""
    for key, value in settings.items():
        if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            value = dict(enumerate(value))
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{key}", text


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("svkit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(views=views, wording=wording, figure_columns=figure_columns)
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template("page.html")
