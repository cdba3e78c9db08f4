"""One look for every plot, and saving it as PNG and PDF."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal

from svkit.io.atomic import replacing
from svkit.io.file_kinds import PLOT_CREATOR

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
GUIDE = "#8a919c"
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "osD^vPX*p<"
_LABEL_LENGTH = 48
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name with dollar signs stays text.
    # This draws text as outlines. Publishers refuse matplotlib's Type 3 fonts, and embedding
    # TrueType ones would double the time that plots take.
    "path.effects": [Normal()],
    "font.size": 9.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": GUIDE,
    "axes.titley": 1.0,
    "grid.color": "#e4e7eb",
    "lines.linewidth": 1.7,
    "legend.fontsize": 8.5,
    "legend.edgecolor": "#e4e7eb",
    "legend.framealpha": 0.9,
    "xtick.bottom": False,
    "ytick.left": False,
}


@contextmanager
def drawing(base: Path, x_label: str, y_label: str, *, width: float = 4.8) -> Iterator[Axes]:
    """Yield axes to draw on, `width` inches wide in all; then save `base`.png and `base`.pdf."""
    # Starting from the defaults keeps a user's matplotlibrc, with its TeX or its fonts, out.
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width, 4), dpi=160)
        # Fixed margins and label positions spare a layout pass, which costs as much as drawing.
        axes = figure.add_axes((0.7 / width, 0.13, 1 - 0.85 / width, 0.84))
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_label_coords(0.5, -0.085)
        axes.yaxis.set_label_coords(-0.48 / (width - 0.85), 0.5)
        yield axes
        with replacing(base.with_name(f"{base.name}.png")) as path:
            figure.savefig(
                path, metadata={"Software": PLOT_CREATOR}, pil_kwargs={"compress_level": 3}
            )
        with replacing(base.with_name(f"{base.name}.pdf")) as path:
            figure.savefig(path, metadata={"Creator": PLOT_CREATOR, "CreationDate": None})


def line_style(index: int) -> dict[str, Any]:
    """Return a series' colour and dashes, which still differ when printed in grey."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def add_legend(axes: Axes, entries: Mapping[str, Artist], place: Any, **options: Any) -> None:
    """Add a legend that shows any name, cutting the middle out of a long one."""
    # The names go in afterwards, since matplotlib skips one that starts with an underscore.
    legend = axes.legend(list(entries.values()), ["."] * len(entries), loc=place, **options)
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set_text(_label(name))


def plot_lines(
    base: Path,
    settings: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    x_label: str,
    y_label: str,
) -> None:
    """Save `base`.png and .pdf: a metric against `settings`, with one line for each series.

    Settings stand evenly spaced in the order given, which suits doublings and words like "clean".
    None leaves a gap.
    """
    names = [_label(name) for name in series] if len(series) > 1 else []
    aside = 0.6 + 0.075 * max(map(len, names)) if names else 0.0
    width = 5.6 + aside
    with drawing(base, x_label, y_label, width=width) as axes:
        lines: dict[str, Artist] = {}
        for index, (name, values) in enumerate(series.items()):
            heights = [math.nan if value is None else value for value in values]
            marker = _MARKERS[index % len(_MARKERS)]
            [lines[name]] = axes.plot(heights, marker=marker, markersize=4.5, **line_style(index))
        labels = [_label(setting) for setting in settings]
        axes.set_xticks(range(len(labels)), labels)
        axes.update_datalim([(0, 0)])  # Heights are shown from zero.
        axes.autoscale_view()
        axes.set_ylim(bottom=min(0.0, axes.dataLim.ymin))
        bottom = 0.13
        longest = max(map(len, labels), default=0)
        if (longest + 1) * len(labels) > 56:
            axes.set_xticks(range(len(labels)), labels, rotation=30, horizontalalignment="right")
            bottom += 0.01 * longest
        axes.set_position((0.7 / width, bottom, 4.75 / width, 0.97 - bottom))
        axes.xaxis.set_label_coords(0.5, (0.06 - bottom) / (0.97 - bottom))
        axes.yaxis.set_label_coords(-0.48 / 4.75, 0.5)
        if names:
            add_legend(axes, lines, "upper left", bbox_to_anchor=(1, 1), frameon=False)


def _label(name: str) -> str:
    shown = "".join(letter if letter.isprintable() else "?" for letter in name)
    if len(shown) > _LABEL_LENGTH:  # `ubm.num_gauss=64` is clear without its section.
        shown = re.sub(r"\b[\w.]+\.(?=\w+=)", "", shown)
    half = _LABEL_LENGTH // 2
    return shown if len(shown) <= _LABEL_LENGTH else f"{shown[: half - 1]}…{shown[-half:]}"
