"""The conf section `report`."""

import operator
from dataclasses import dataclass
from typing import Literal

from svkit.config.schema import option
from svkit.errors import SvkitError


@dataclass(frozen=True)
class OperatingPoint:
    """An application, as its prior and the costs of its two errors."""

    p_target: float = option(0.01, "Prior probability of a target trial.", low=1e-9, high=0.999999)
    c_miss: float = option(1.0, "Cost of rejecting a target trial.", low=1e-6, high=1e6)
    c_fa: float = option(1.0, "Cost of accepting a non-target trial.", low=1e-6, high=1e6)


@dataclass(frozen=True)
class ReportOptions(OperatingPoint):
    """What is measured and shown. The section's own prior and costs give `min_dcf`."""

    other_operating_points: tuple[OperatingPoint, ...] = option(
        (), "Further points at which to give the DCF, each as {p_target, c_miss, c_fa}."
    )
    false_accept_rates: tuple[float, ...] = option(
        (0.1, 0.01, 0.001),
        "False acceptance rates, as fractions, at which to give the false rejection rate.",
        low=0,
        high=1,
    )
    threshold: float | None = option(
        None, "A threshold fixed in advance, for the HTER; it overrides the development set's."
    )
    threshold_scope: Literal["global", "gender", "target"] = option(
        "global", "The development set fixes one threshold, one per gender or one per model."
    )
    threshold_rule: Literal["eer", "hter"] = option(
        "eer", "Place that threshold at the development set's equal error rate or lowest HTER."
    )
    resamples: int = option(
        1000, "Resamplings of the speakers for intervals; 0 gives none.", low=0, high=10_000
    )
    confidence: float = option(0.95, "Coverage of the intervals.", low=0.5, high=0.999)
    plots: bool = option(True, "Draw the plots, which take most of the report's time.")
    det_range: tuple[float, ...] = option(
        (),
        "The DET plot's lowest and highest rate, in percent; four give false acceptance's, then "
        "false rejection's. By default they follow the curves.",
        low=1e-5,
        high=99.99,
    )

    def __post_init__(self) -> None:
        ends = self.det_range
        if len(ends) not in (0, 2, 4) or any(map(operator.ge, ends[::2], ends[1::2], strict=True)):
            raise SvkitError("conf key det_range needs a low and a high percentage, as in 0.1,40")

    @property
    def operating_points(self) -> tuple[OperatingPoint, ...]:
        """Return every operating point, the main one first."""
        return (OperatingPoint(self.p_target, self.c_miss, self.c_fa), *self.other_operating_points)
