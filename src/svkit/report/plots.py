"""The report's plots. Curves are thinned first, so a long list draws as fast as a short one."""

import math
from collections.abc import Mapping
from pathlib import Path
from statistics import NormalDist

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from svkit.arrays import Array
from svkit.metrics.roc import Roc
from svkit.report.figure import COLOURS, GUIDE, add_legend, drawing, line_style
from svkit.report.options import ReportOptions
from svkit.report.wording import point_text

# Percentages for the DET plot's axes, the roundest first, and more for a narrow range.
_DET_TICKS = (1, 0.1, 0.01, 0.001, 0.0001, 10, 40, 20, 5, 60, 80, 90, 99, 95, 2, 0.5, 0.2)
_FINE_TICKS = (0.05, 0.02, 30, 50, 70, 3, 15, 25, 7, 4, 0.3)
_LANDMARKS = 600
_LLR = "Log-likelihood ratio (natural log)"
_TARGET, _NONTARGET = "Same speaker", "Different speakers"


def draw_plots(
    directory: Path, curves: Mapping[str, Roc], options: ReportOptions, calibrated: bool
) -> None:
    """Save every plot. DET and ROC show all `curves`, and the others the first."""
    first = next(iter(curves.values()))
    score = _LLR if calibrated else "Score"
    draw_det(directory / "det", curves, options)
    with drawing(directory / "roc", "False acceptance (%)", "True acceptance (%)") as axes:
        _roc(axes, curves)
    with drawing(directory / "scores", score, "Share of that kind of trial (%)") as axes:
        _distributions(axes, first, calibrated)
    tippett = "Log-likelihood ratio (base 10)" if calibrated else "Score"
    with drawing(directory / "tippett", tippett, "Trials at or above this value (%)") as axes:
        _tippett(axes, first, 1 / math.log(10) if calibrated else 1.0)
    with drawing(directory / "calibration", score, "Observed log-likelihood ratio") as axes:
        _calibration(axes, first, calibrated)


def _probit(rates: Array | float) -> Array:
    return np.vectorize(NormalDist().inv_cdf)(np.clip(rates, 1e-9, 1 - 1e-9))


def _trace(roc: Roc) -> tuple[Array, Array]:
    """Return miss and false acceptance rates along the ROC, close enough for a warped axis."""
    miss, false_accept = roc.errors(roc.landmarks(_LANDMARKS))
    # Tied scores make long slanted edges, which are straight only on linear axes.
    steps = 1 + (200 * np.minimum(np.diff(miss), -np.diff(false_accept))).astype(np.intp)
    knots = np.r_[0, np.cumsum(steps)]
    along = np.arange(knots[-1] + 1)
    return np.interp(along, knots, miss), np.interp(along, knots, false_accept)


def draw_det(base: Path, curves: Mapping[str, Roc], options: ReportOptions) -> None:
    """Save `base`.png and .pdf: DET curves, each with its points of EER and minDCF."""
    costs = options.p_target, options.c_miss, options.c_fa
    # For each curve, the miss and false acceptance rates of its two marks.
    marks = np.array([[[r.eer()] * 2, r.errors(r.min_dcf(*costs)[1])] for r in curves.values()])
    first = next(iter(curves.values()))
    top = min(0.97, max(0.45, 2 * marks[:, 0].max(), 0.05 + marks[:, 1, 0].max()))
    lowest = [min(max(0.7 / len(s), 7e-6), 0.007) for s in (first.nontargets, first.targets)]
    ends = np.array([lowest[0], min(top, max(0.45, 2 * marks[:, 0].max())), lowest[1], top])
    x_ends, y_ends = (np.resize(options.det_range, 4) / 100 if options.det_range else ends).reshape(
        2, 2
    )
    with drawing(base, "False acceptance (%)", "False rejection (%)") as axes:
        axes.set_xticks(*_det_ticks(x_ends))
        axes.set_yticks(*_det_ticks(y_ends))
        axes.set(xlim=_probit(x_ends), ylim=_probit(y_ends))
        # As a collection, the diagonal does not keep the legend out of its corners.
        axes.add_collection(LineCollection([[(-7, -7), (7, 7)]], colors=GUIDE, linewidths=0.7))
        entries: dict[str, Artist] = {}
        for index, (name, roc) in enumerate(curves.items()):
            miss, false_accept = _trace(roc)
            style = line_style(index)
            [entries[name]] = axes.plot(_probit(false_accept), _probit(miss), **style)
            for marker, (y, x) in zip("os", marks[index], strict=True):
                # A mark beyond the axes stands on their edge, as an arrow that points to it.
                sides = y > y_ends[1], x < x_ends[0], x > x_ends[1], y < y_ends[0]
                shape = "^<>v"[sides.index(True)] if any(sides) else marker
                place = _probit(np.clip(x, *x_ends)), _probit(np.clip(y, *y_ends))
                axes.plot(*place, shape, color=style["color"], mfc="white", clip_on=False, zorder=3)
        for name, marker in (("EER", "o"), (f"minDCF ({point_text(vars(options))})", "s")):
            entries[f"{name} "] = Line2D([], [], marker=marker, ls="", color="#333", mfc="white")
        add_legend(axes, entries, "best")


def _det_ticks(ends: Array) -> tuple[list[float], list[str]]:
    """Return the places and labels of as many round percentages between `ends` as have room."""
    low, high = _probit(ends)
    ticks: dict[float, str] = {}
    for rates, enough in ((_DET_TICKS, math.inf), (_FINE_TICKS, 5), (100 * ends, 2)):
        for rate in rates:
            place = float(_probit(rate / 100))
            has_room = all(abs(place - other) > (high - low) / 13 for other in ticks)
            if has_room and len(ticks) < enough and low - 1e-9 <= place <= high + 1e-9:
                ticks[place] = f"{rate:.4g}"
    return list(ticks), list(ticks.values())


def _roc(axes: Axes, curves: Mapping[str, Roc]) -> None:
    entries: dict[str, Artist] = {}
    for index, (name, roc) in enumerate(curves.items()):
        miss, false_accept = _trace(roc)
        [entries[name]] = axes.plot(100 * false_accept, 100 - 100 * miss, **line_style(index))
    [entries["Guessing"]] = axes.plot([0, 100], [0, 100], color=GUIDE, linewidth=0.7)
    axes.set(xlim=(-2, 102), ylim=(-2, 102))
    add_legend(axes, entries, "lower right")


def _score_range(roc: Roc) -> tuple[float, float]:
    """Return a range that holds both classes, but that a few wild scores cannot stretch."""
    both = roc.targets, roc.nontargets
    low = max(min(scores[len(scores) // 50] for scores in both), -1e100)
    high = min(max(scores[-1 - len(scores) // 50] for scores in both), 1e100)
    span = high - low if high - low > 1e-9 * abs(high) else max(1.0, abs(high))
    low = max(min(scores[0] for scores in both), low - span / 2)
    high = min(max(scores[-1] for scores in both), high + span / 2)
    return float(low - span / 25), float(high + span / 25)


def _distributions(axes: Axes, roc: Roc, calibrated: bool) -> None:
    low, high = _score_range(roc)
    count = int(np.clip(1.3 * math.sqrt(min(len(roc.targets), len(roc.nontargets))), 15, 80))
    edges = np.linspace(low, high, count + 1)
    entries: dict[str, Artist] = {}
    tallest = 0.0
    for name, scores, colour in (
        (_TARGET, roc.targets, COLOURS[0]),
        (_NONTARGET, roc.nontargets, COLOURS[1]),
    ):
        # The outer bins take in whatever lies beyond them.
        shares = (
            100 * np.diff(np.r_[0, scores.searchsorted(edges[1:-1]), len(scores)]) / len(scores)
        )
        entries[name] = axes.fill_between(
            edges, np.r_[shares, 0], step="post", facecolor=f"{colour}55", edgecolor=colour
        )
        tallest = max(tallest, shares.max())
    entries["EER threshold"] = axes.axvline(roc.eer_threshold(), color=GUIDE, linestyle="--")
    if calibrated and low < 0 < high:
        entries["Default threshold"] = axes.axvline(0, color="#333", linewidth=1)
    axes.set(xlim=(low, high), ylim=(0, 1.25 * tallest))
    add_legend(axes, entries, "upper right")


def _tippett(axes: Axes, roc: Roc, unit: float) -> None:
    low, high = _score_range(roc)
    thresholds = np.unique(np.r_[low, np.clip(roc.landmarks(_LANDMARKS), low, high), high])
    miss, false_accept = roc.errors(thresholds)
    entries: dict[str, Artist] = {}
    [entries[_TARGET]] = axes.plot(unit * thresholds, 100 - 100 * miss, **line_style(0))
    [entries[_NONTARGET]] = axes.plot(unit * thresholds, 100 * false_accept, **line_style(1))
    axes.set(xlim=(unit * low, unit * high), ylim=(-2, 118), yticks=range(0, 101, 20))
    add_legend(axes, entries, "upper center", ncols=2)


def _calibration(axes: Axes, roc: Roc, calibrated: bool) -> None:
    targets, others = np.diff(roc.hull.miss), -np.diff(roc.hull.false_accept)
    mixed = np.flatnonzero((targets > 0) & (others > 0))
    if not len(mixed):
        message = "The two kinds of trial never overlap,\nso no ratio can be observed."
        axes.text(0.5, 0.5, message, horizontalalignment="center", verticalalignment="center")
        axes.set(xticks=[], yticks=[])
        return
    edges = np.r_[roc.hull.lowest_accepted[mixed], roc.hull.lowest_accepted[mixed[-1] + 1]]
    edges = np.clip(edges, *_score_range(roc))
    observed = np.log(targets[mixed] / others[mixed])
    entries: dict[str, Artist] = {}
    [entries["Observed in these trials"]] = axes.step(
        edges, np.r_[observed, observed[-1]], where="post", **line_style(0)
    )
    if calibrated:
        ends = edges[[0, -1]]
        [entries["Perfect calibration"]] = axes.plot(ends, ends, color=GUIDE, linestyle="--")
    add_legend(axes, entries, "upper left")
