"""One figure picked out of several systems' results, and the table of such figures for a paper."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from svkit.errors import SvkitError
from svkit.report.scored import GENDERS
from svkit.report.tables import Cell
from svkit.report.views import TITLES, Table
from svkit.report.wording import Results, figure_text, is_rate, p_text, point_text, value_text

FIGURES = TITLES | {"eer_gender_mean": "Mean of the genders' EERs"}
_KEY = re.compile(r"(?:by_condition\.(.+?)\.)?(?:by_gender\.([fm])\.)?(\w+)")


@dataclass(frozen=True)
class Metric:
    """A figure of a report's `results.json`, perhaps of one condition or gender."""

    key: str
    condition: str | None
    gender: str | None
    figure: str

    @classmethod
    def parse(cls, key: object) -> Metric:
        match = _KEY.fullmatch(key) if isinstance(key, str) else None
        if not match or match[3] not in FIGURES:
            raise SvkitError(
                f"each metric must be one of {', '.join(FIGURES)}, perhaps after "
                "`by_condition.NAME.` and `by_gender.f.` or `by_gender.m.`"
            )
        return cls(match[0], match[1], match[2], match[3])

    @property
    def scale(self) -> int:
        """The factor from the value in the results to the one shown: rates are in percent."""
        return 100 if is_rate(self.figure) else 1

    @property
    def title(self) -> str:
        name = FIGURES[self.figure] + " (%)" * is_rate(self.figure)
        return ", ".join(filter(None, [name, self.condition, GENDERS.get(self.gender or "")]))

    def heading(self, systems: Sequence[Results], joint: str = " ") -> str:
        """Return the title, with the prior that `systems` use if this is a detection cost."""
        if not self.figure.endswith("dcf"):
            return self.title
        points = dict.fromkeys(point_text(each) for each in systems if "p_target" in each)
        return f"{self.title}{joint}({'; '.join(points)})"

    def _part(self, results: Results) -> Results:
        for group, name in (("by_condition", self.condition), ("by_gender", self.gender)):
            if name:
                results = results.get(group, {}).get(name, {})
        return results

    def _scaled(self, interval: Sequence[float] | None) -> list[float | None]:
        return [self.scale * end for end in interval] if interval else [None, None]

    def value(self, results: Results) -> float | None:
        """Return the figure in the unit that tables show, or None if these results lack it."""
        value = self._part(results).get(self.figure)
        return None if value is None else self.scale * value

    def interval(self, results: Results) -> list[float | None]:
        """Return the two ends of its confidence interval, in the same unit."""
        return self._scaled(self._part(results).get("intervals", {}).get(self.figure))

    def change(self, results: Results) -> list[float | None]:
        """Return its difference from the baseline, that one's two ends, and the p-value."""
        paired = self._part(results.get("against_baseline") or {}).get(self.figure)
        if not paired:
            return [None] * 4
        ends = self._scaled(paired["interval"])
        return [self.scale * paired["difference"], *ends, paired["p_value"]]

    def text(self, value: float | None, sign: str = "") -> str:
        """Return a value in the tables' unit as text."""
        if value is None:
            return "-"
        return figure_text(self.figure, value / self.scale, sign).removesuffix("%")

    def shown(self, results: Results) -> str:
        """Return the figure as text, or its upper bound if no trial was wrong."""
        if self.value(results) is None:
            return "-"
        return value_text(self._part(results), self.figure).removesuffix("%")

    def with_ends(self, text: str, ends: Sequence[float | None], sign: str = "") -> str:
        """Return `text` followed by its interval, if that says anything."""
        return f"{text} ({', '.join(self.text(end, sign) for end in ends)})" if any(ends) else text


def paper_table(label: str, systems: Mapping[str, Results], metrics: Sequence[Metric]) -> Table:
    """Return a row for each of `systems`. Titles may hold line breaks.

    The first metric has its interval and, if there is a baseline, its paired difference from that.
    """
    first, everyone = metrics[0], list(systems.values())
    level = f"({100 * everyone[0]['confidence']:g}% interval)"
    paired = any(results.get("against_baseline") for results in everyone)
    header = [label, f"{first.heading(everyone)}\n{level}"]
    header += [f"Difference\n{level}", "p"] * paired
    rows = []
    for name, results in systems.items():
        row: list[Cell] = [name, first.with_ends(first.shown(results), first.interval(results))]
        if results.get("against_baseline"):
            difference, *ends, p_value = first.change(results)
            row += [first.with_ends(first.text(difference, "+"), ends, "+"), p_text(p_value)]
        elif paired:
            row += ["baseline", ""]
        rows.append(row + [metric.shown(results) for metric in metrics[1:]])
    return Table(header + [metric.heading(everyone, "\n") for metric in metrics[1:]], rows)
