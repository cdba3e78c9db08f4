"""What a sweep hands over: tables, a CSV, plots and every point's results."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svkit.errors import some_of
from svkit.io.atomic import write_text
from svkit.metrics.roc import Roc
from svkit.report.metric import Metric, paper_table
from svkit.report.scored import ScoredTrials
from svkit.report.tables import (
    Cell,
    csv_table,
    latex_table,
    markdown_table,
    markdown_text,
    text_table,
)
from svkit.sweep.file import Sweep
from svkit.sweep.points import Point, file_name

_OURS = "svkit"
_MOST_CURVES = 7

_Table = tuple[str, list[str], list[list[Cell]]]
"""A caption, a header and rows."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """A point's final scores and their evaluation, with what its steps had to say."""

    point: Point
    scored: ScoredTrials
    dev: ScoredTrials | None
    results: dict[str, Any]
    calibrated: bool
    synthetic: bool
    warnings: list[str]
    excluded: list[dict[str, str]]


def write_results(
    directory: Path, sweep: Sweep, outcomes: Sequence[Outcome], notes: Sequence[str], plots: bool
) -> None:
    """Write table.md, table.tex, results.csv and results.json, and with `plots` the figures."""
    write_text(directory / "table.md", _page(sweep, outcomes, notes))
    write_text(directory / "table.tex", latex_table(*_ablation(sweep, outcomes)))
    write_text(directory / "results.csv", _csv(sweep, outcomes))
    results = {
        "title": sweep.title,
        "baseline": outcomes[sweep.baseline].point.name,
        "warnings": notes,
        "published": sweep.published,
        "points": list(map(_described, outcomes)),
    }
    write_text(directory / "results.json", json.dumps(results, indent=1) + "\n")
    if plots:
        _plot(directory, sweep, outcomes)


def tables(sweep: Sweep, outcomes: Sequence[Outcome]) -> str:
    """Return the title and the tables, for a terminal."""
    parts = (name + text_table(header, rows) for name, header, rows in _tables(sweep, outcomes))
    return f"{sweep.title}\n" + "\n".join(parts)


def _lines[T](outcomes: Sequence[Outcome], pick: Callable[[Any], T]) -> dict[str, list[T]]:
    """Return what `pick` takes from the results of each setting, for each series."""
    lines = defaultdict(list)
    for each in outcomes:
        lines[each.point.series or _OURS].append(pick(each.results))
    return lines


def _ablation(sweep: Sweep, outcomes: Sequence[Outcome]) -> tuple[list[str], list[list[Cell]]]:
    """Return a row for each point, with its interval and its difference from the baseline."""
    points = {each.point.folder: each.results for each in outcomes}
    header, rows = paper_table(sweep.label, points, sweep.metrics)
    for row, each in zip(rows, outcomes, strict=True):
        row[:1] = filter(None, [each.point.series, each.point.setting])
    return header if "" in sweep.series else ["", *header], rows


def _tables(sweep: Sweep, outcomes: Sequence[Outcome]) -> Iterator[_Table]:
    """Yield a table of series by settings for each metric, and then the table of points.

    With one series, that last table says it all, and has the published values as columns.
    """
    header, rows = _ablation(sweep, outcomes)
    header = [title.replace("\n", " ") for title in header]
    for metric in sweep.metrics:
        title = metric.heading([each.results for each in outcomes])
        published = {
            source: list(map(metric.text, values))
            for source, values in sweep.published[metric.key].items()
        }
        if "" in sweep.series:
            header += [f"{title}: {source}" for source in published]
            for place, row in enumerate(rows):
                row += [cells[place] for cells in published.values()]
        else:
            lines = _lines(outcomes, metric.shown) | published
            grid: list[list[Cell]] = [[name, *cells] for name, cells in lines.items()]
            yield f"{title}\n", [sweep.label, *sweep.settings], grid
    yield "", header, rows


def _page(sweep: Sweep, outcomes: Sequence[Outcome], notes: Sequence[str]) -> str:
    parts = [f"# {markdown_text(sweep.title)}\n"]
    for caption, header, rows in _tables(sweep, outcomes):
        parts += [f"{markdown_text(caption.strip())}\n"] if caption else []
        parts.append(markdown_table(header, rows))
    first = outcomes[0].results
    parts.append(
        f"Every point has the same {first['num_target']:,} target and "
        f"{first['num_nontarget']:,} non-target trials. Differences are paired, on the same "
        "resampled speakers; p-values are two-sided, and not corrected for their number.\n"
    )
    concerned = defaultdict(list)
    for each in outcomes:
        for warning in each.warnings:
            concerned[warning].append(each.point.name)
    said = [*notes] + [
        warning if len(names) == len(outcomes) else f"At {some_of(names, 2)}: {warning}"
        for warning, names in concerned.items()
    ]
    parts += ["".join(f"- {markdown_text(line)}\n" for line in said)] if said else []
    return "\n".join(parts)


def _csv(sweep: Sweep, outcomes: Sequence[Outcome]) -> str:
    """Return a row for each point. Figures are in the tables' units, which the header states."""
    header, paired = ["series", sweep.label], []
    for metric in sweep.metrics:
        name = metric.key + ("_percent" if metric.scale == 100 else "")
        header += [name, f"{name}_low", f"{name}_high"]
        paired += [f"{name}_difference{end}" for end in ("", "_low", "_high")] + [f"{metric.key}_p"]
        header += [f"{name}: {source}" for source in sweep.published[metric.key]]
    rows, places = [], {setting: place for place, setting in enumerate(sweep.settings)}
    for each in outcomes:
        row: list[Cell] = [each.point.series or _OURS, each.point.setting]
        for metric in sweep.metrics:
            row += [metric.value(each.results), *metric.interval(each.results)]
            row += [
                line[places[each.point.setting]] for line in sweep.published[metric.key].values()
            ]
        row += [each.results["num_target"], each.results["num_nontarget"]]
        rows.append(
            row + [cell for metric in sweep.metrics for cell in metric.change(each.results)]
        )
    return csv_table([*header, "num_target", "num_nontarget", *paired], rows)


def _described(outcome: Outcome) -> dict[str, Any]:
    point = outcome.point
    return {
        "series": point.series or _OURS,
        "setting": point.setting,
        "scores": f"points/{point.folder}/final/scores.txt",
        "calibrated": outcome.calibrated,
        **outcome.results,
        "warnings": outcome.warnings + outcome.results["warnings"],
        "excluded": outcome.excluded,
    }


def _plot(directory: Path, sweep: Sweep, outcomes: Sequence[Outcome]) -> None:
    from svkit.report.figure import plot_lines
    from svkit.report.plots import draw_det

    everyone = [each.results for each in outcomes]

    def plot(name: str, metric: Metric, chosen: Sequence[str] = ()) -> None:
        lines = _lines(outcomes, metric.value) | sweep.published[metric.key]
        some = {series: lines[series] for series in chosen or lines}
        plot_lines(
            directory / name, list(sweep.settings), some, sweep.label, metric.heading(everyone)
        )

    for metric in sweep.metrics:
        plot(file_name(metric.key), metric)
    for name, chosen in sweep.plots.items():
        plot(name, sweep.metrics[0], chosen)

    # Of more points than one plot can tell apart, it shows the baseline and the lowest EERs.
    baseline = outcomes[sweep.baseline]
    if baseline.results["eer"] is not None:
        others = [each for each in outcomes if each is not baseline]
        best = sorted(others, key=lambda each: each.results["eer"])[: _MOST_CURVES - 1]
        shown = [baseline, *(each for each in others if each in best)]
        curves = {_legend(sweep, o.point): Roc(o.scored.scores, o.scored.target) for o in shown}
        draw_det(directory / "det", curves, baseline.point.conf.run.report)


def _legend(sweep: Sweep, point: Point) -> str:
    """Return a point's name for a legend, where a bare number would say too little."""
    is_number = point.setting.lstrip("-")[:1].isdigit() and sweep.label != "Setting"
    setting = f"{sweep.label}={point.setting}" if is_number else point.setting
    return ", ".join(filter(None, [point.series, setting]))
