"""The conf sections that belong to no front end and no model family."""

from dataclasses import dataclass
from typing import Literal

from svkit.config.schema import option, section
from svkit.frontend.distort import Distortion


@dataclass(frozen=True)
class BandOptions:
    """Which recordings a subsystem is used for. Those with the lowest need are used for all."""

    needs: float | None = option(
        None,
        "Bandwidth in Hz that both sides of a trial must have; by default 92% of the front end's "
        "top frequency.",
        low=0,
    )
    only_fallback: bool = option(False, "Use it only for trials that lack every wider band.")
    weight: float = option(
        1.0,
        "Its weight in the mean of a trial's subsystems, unless weights are learnt.",
        low=1e-3,
        high=1e3,
    )


@dataclass(frozen=True)
class Copy:
    """A distorted copy of the background recordings."""

    distortion: Distortion = section(Distortion)
    share: float = option(1.0, "Share of the recordings that are copied.", low=0.001, high=1)
    new_speakers: bool = option(False, "Count the copies as other people, as after a speed change.")


@dataclass(frozen=True)
class CalibrationOptions:
    """Fusion and calibration, on the development set or else across background speakers."""

    method: Literal["logistic", "none"] = option(
        "logistic", "With `none`, the score is the subsystems' mean, and no likelihood ratio."
    )
    prior: float = option(0.5, "Weight of target trials in the regression.", low=1e-4, high=0.9999)
    fusion: Literal["learnt", "equal"] = option(
        "learnt", "Learn a weight for each subsystem, or only a scale for their mean."
    )
    min_speakers: int = option(
        8, "With fewer target speakers, the model is marked uncalibrated.", low=2
    )
    enrol_sizes: tuple[int, ...] = option(
        (1, 3, 8), "Numbers of enrolment files that get their own calibration.", low=1, high=100
    )
    folds: int = option(
        3, "Folds of background speakers, for families that use labels.", low=2, high=20
    )
    max_speakers: int = option(
        100, "Most background speakers with target trials.", low=2, high=2000
    )
    max_recordings: int = option(400, "Most recordings of those speakers.", low=4, high=10_000)
    copies: tuple[Distortion, ...] = option((), "Distortions, each giving a copy of the tests.")
