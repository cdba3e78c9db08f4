"""Results arranged as tables, which the page, the terminal and the CSV file share."""

from collections.abc import Iterator
from typing import NamedTuple

from svkit.report.measure import Results
from svkit.report.scored import GENDERS
from svkit.report.tables import Cell
from svkit.report.wording import (
    default_decision,
    figure_text,
    p_text,
    point_text,
    range_text,
    value_text,
)

TITLES = {
    "eer": "EER",
    "eer_rocch": "EER (convex hull)",
    "min_dcf": "minDCF",
    "act_dcf": "actDCF",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
    "hter": "HTER",
}
_NEED_CALIBRATION = ("act_dcf", "cllr")
_ERRORS = {"false_accept": "Strangers accepted", "false_reject": "True speakers rejected"}


class Table(NamedTuple):
    """Cells under a header."""

    header: list[str]
    rows: list[list[Cell]]


def systems_of(results: Results) -> list[Results]:
    """Return each system's results, whether `results` are of one system or of several."""
    return results.get("systems", [results])


def warnings_of(results: Results) -> list[str]:
    """Return each warning once, naming its system unless it holds for them all."""
    systems = systems_of(results)
    texts = (
        text if all(text in s["warnings"] for s in systems) else f"{system['name']}: {text}"
        for system in systems
        for text in system["warnings"]
    )
    return list(dict.fromkeys(texts))


def figure_names(results: Results, calibrated: bool) -> list[str]:
    """Return the keys of the figures that exist and that mean something for these scores."""
    shown = [name for name in TITLES if calibrated or name not in _NEED_CALIBRATION]
    return [name for name in shown if results[name] is not None]


def title_of(name: str, results: Results) -> str:
    """Return the title of a figure; a detection cost's includes its prior."""
    return f"{TITLES[name]} ({point_text(results)})" if name.endswith("dcf") else TITLES[name]


def tiles(results: Results, calibrated: bool) -> list[tuple[str, str, str | None]]:
    """Return the title, value and interval of each figure at the top of the page."""
    found = []
    if default := default_decision(results, calibrated):
        rates = default[1]
        for name, title in _ERRORS.items():
            interval = range_text(name, rates.get("intervals", {}).get(name))
            found.append((title, value_text(results, name, rates[name]), interval))
    for name in figure_names(results, calibrated):
        if name in ("eer", "min_dcf", "cllr", "hter"):
            interval = range_text(name, results["intervals"].get(name))
            found.append((title_of(name, results), value_text(results, name), interval))
    return found


def overall_table(results: Results, calibrated: bool) -> Table:
    """Return one row per figure, with its interval and what it is."""
    remarks = {
        "eer": "where false rejections and false acceptances are equally common",
        "eer_rocch": "the same on the ROC's convex hull",
        "min_dcf": "lowest detection cost",
        "act_dcf": "detection cost at the Bayes threshold",
        "cllr": "cost of the likelihood ratios, in bits",
        "min_cllr": "Cllr after the best possible calibration",
        "hter": "mean of the two error rates at the threshold fixed in advance",
    }
    for name in () if calibrated else _NEED_CALIBRATION:
        remarks[name] = "meaningful only if the scores are log-likelihood ratios"
    rows: list[list[Cell]] = [
        [
            title_of(name, results),
            value_text(results, name),
            range_text(name, results["intervals"].get(name)),
            remarks[name],
        ]
        for name in figure_names(results, calibrated=True)
    ]
    return Table(["Figure", "Value", _interval_title(results), "Meaning"], rows)


def parts_of(results: Results) -> Iterator[tuple[str | None, str | None, Results]]:
    """Yield the condition, gender and figures of all trials, then of each part of them."""
    for condition, whole in [(None, results), *results["by_condition"].items()]:
        yield condition, None, whole
        for gender, part in whole["by_gender"].items():
            yield condition, gender, part


def named_parts(results: Results) -> dict[str, Results]:
    """Return the figures of all trials, and of each gender, condition and condition by gender."""
    named = {}
    for condition, gender, figures in parts_of(results):
        name = "All" if condition is None else condition + " (condition)" * (condition == "All")
        named[f"{name}, {GENDERS[gender]}" if gender else name] = figures
    return named


def parts_table(results: Results, calibrated: bool) -> Table | None:
    """Return one row for each of `named_parts`, if there are several."""
    parts = list(named_parts(results).items())
    return _figures_table("Trials", parts, calibrated) if len(parts) > 1 else None


def systems_table(results: Results, calibrated: bool) -> Table:
    """Return one row per system."""
    return _figures_table("System", [(s["name"], s) for s in results["systems"]], calibrated)


def comparisons_table(results: Results, calibrated: bool) -> Table:
    """Return one row per pair of systems and figure; a negative difference favours the system."""
    first = results["systems"][0]
    rows: list[list[Cell]] = [
        [
            pair["second"],
            pair["first"],
            title_of(name, first),
            figure_text(name, pair[name]["difference"], "+"),
            range_text(name, pair[name]["interval"], "+"),
            p_text(pair[name]["p_value"]),
        ]
        for pair in results["comparisons"]
        for name in figure_names(first, calibrated)
        if name in ("eer", "min_dcf", "cllr", "hter") and name in pair
    ]
    return Table(["System", "Against", "Figure", "Difference", _interval_title(first), "p"], rows)


def thresholds_table(results: Results, calibrated: bool) -> Table:
    """Return one row per way of choosing a threshold, with its errors and detection cost."""
    found: list[tuple[str, Results, float | None]] = []
    if fixed := results["fixed_thresholds"]:
        origin = "Given in advance" if fixed["source"] == "given" else "From the development set"
        threshold = None if fixed["specific"] else fixed["threshold"]
        several = f", {len(fixed['specific']):,} separate ones" if fixed["specific"] else ""
        found.append(
            (origin + several, results["at_fixed_threshold"] | {"threshold": threshold}, None)
        )
    if calibrated:
        found.append(("Default: Bayes, even odds and equal costs", results["at_even_odds"], None))
        found += [
            (f"Bayes, {point_text(point)}", point["at_bayes"], point["act_dcf"])
            for point in results["operating_points"]
        ]
    found.append(("Equal error rates *", results["at_eer"], None))
    found += [
        (f"Lowest cost, {point_text(point)} *", point["at_minimum"], point["min_dcf"])
        for point in results["operating_points"]
    ]
    for decision in results["at_false_accept"]:
        too_few = 0 < decision["limit"] * results["num_nontarget"] < 1
        name = f"False acceptance at most {100 * decision['limit']:g}%"
        found.append((f"{name}{' (too few trials to tell)' * too_few} *", decision, None))
    rows: list[list[Cell]] = [
        [
            name,
            None if decision["threshold"] is None else f"{decision['threshold']:.6g}",
            value_text(results, "false_reject", decision["false_reject"]),
            value_text(results, "false_accept", decision["false_accept"]),
            None if cost is None else figure_text("dcf", cost),
        ]
        for name, decision, cost in found
    ]
    return Table(["Threshold", "Accept from", "False rejection", "False acceptance", "DCF"], rows)


def worst_trials_table(trials: list[Results]) -> Table:
    """Return one row per trial."""
    rows = [[trial["enrol"], trial["test"], f"{trial['score']:.5g}"] for trial in trials]
    return Table(["Enrolment", "Test", "Score"], rows)


def worst_speakers_table(speakers: list[Results]) -> Table:
    """Return one row per speaker."""
    rows = [
        [
            speaker["speaker"],
            f"{speaker['false_rejects']:,} of {speaker['num_target']:,}",
            f"{speaker['false_accepts']:,} of {speaker['num_nontarget']:,}",
            f"{speaker['share']:.1%}",
        ]
        for speaker in speakers
    ]
    header = ["Speaker", "False rejections", "False acceptances, on either side", "Share of errors"]
    return Table(header, rows)


def excluded_table(excluded: list[Results]) -> Table:
    """Return one row per file that was left out."""
    return Table(["File", "Reason"], [[entry["path"], entry["reason"]] for entry in excluded])


def spreadsheet(results: Results) -> Table:
    """Return every system's and part's figures as numbers, with intervals in their own columns."""
    plain = ["num_target", "num_nontarget", "p_target", "c_miss", "c_fa", *TITLES]
    ranged = ["eer", "min_dcf", "act_dcf", "cllr", "hter"]
    rows: list[list[Cell]] = [
        [system.get("name"), condition, gender, *map(figures.get, plain)]
        + [end for name in ranged for end in figures["intervals"].get(name, (None, None))]
        for system in systems_of(results)
        for condition, gender, figures in parts_of(system)
    ]
    ends = [f"{name}_{end}" for name in ranged for end in ("low", "high")]
    return Table(["system", "condition", "gender", *plain, *ends], rows)


def _figures_table(title: str, entries: list[tuple[str, Results]], calibrated: bool) -> Table:
    """Return one row per entry, with the figures that the first one has."""
    first = entries[0][1]
    names = [name for name in figure_names(first, calibrated) if name not in ("eer", "eer_rocch")]
    others = first.get("operating_points", [])[1:]
    rows: list[list[Cell]] = []
    for label, figures in entries:
        row: list[Cell] = [label, f"{figures['num_target']:,}", f"{figures['num_nontarget']:,}"]
        if figures["eer"] is None:
            row += [None] * (2 + len(names) + len(others))
        else:
            row += [value_text(figures, "eer"), range_text("eer", figures["intervals"].get("eer"))]
            row += [None if figures[n] is None else value_text(figures, n) for n in names]
            row += [figure_text("dcf", p["min_dcf"]) for p in figures["operating_points"][1:]]
        rows.append(row)
    header = [title, "Targets", "Non-targets", "EER", _interval_title(first)]
    header += [title_of(name, first) for name in names] + [title_of("min_dcf", p) for p in others]
    return Table(header, rows)


def _interval_title(results: Results) -> str:
    return f"{100 * results['confidence']:g}% interval"
