"""The figures of one system on one set of trials, and their values under resampling."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.metrics.bootstrap import SpeakerBootstrap, threshold_grid
from svkit.metrics.costs import balanced_mean, bayes_threshold, detection_cost, log_loss
from svkit.metrics.roc import Roc, crossing
from svkit.metrics.summary import Metrics, summarise
from svkit.report.options import OperatingPoint, ReportOptions

Results = dict[str, Any]


class Measured(NamedTuple):
    """`resampled` holds, for some of the `figures`, their value in each resampling.

    `parts` holds the same for each part of the trials, under `by_gender` and `by_condition`.
    """

    figures: Results
    resampled: Arrays
    parts: dict[str, dict[str, Measured]]


def measure(
    scores: Array,
    target: Array,
    accepted: Array | None,
    bootstrap: SpeakerBootstrap,
    options: ReportOptions,
) -> Measured:
    """Measure trials of both classes; `accepted` are the decisions of a fixed threshold, if any."""
    roc, loss = Roc(scores, target), log_loss(scores, target)
    cllr = balanced_mean(loss, target)
    points = options.operating_points
    summaries = [summarise(roc, cllr, *dataclasses.astuple(point)) for point in points]
    figures: Results = dataclasses.asdict(summaries[0]) | dataclasses.asdict(points[0])
    figures |= {
        "at_eer": _decision(roc, summaries[0].eer_threshold),
        "at_even_odds": _decision(roc, 0.0) | {"intervals": {}},
        "operating_points": [
            _operating_point(roc, point, summary)
            for point, summary in zip(points, summaries, strict=True)
        ],
        "at_false_accept": [
            {"limit": rate} | _decision(roc, roc.threshold_at(rate))
            for rate in options.false_accept_rates
        ],
        "hter": None,
        "at_fixed_threshold": None,
        "confidence": options.confidence,
        "num_speakers": bootstrap.num_people,
        "num_target_speakers": bootstrap.num_clients,
    }
    if accepted is not None:
        miss, false_accept = float((~accepted[target]).mean()), float(accepted[~target].mean())
        figures["hter"] = (miss + false_accept) / 2
        figures["at_fixed_threshold"] = {"false_reject": miss, "false_accept": false_accept}

    resampled: Arrays = {}
    if len(bootstrap):
        resampled = _resampled_errors(roc, scores, bootstrap, points[0])
        figures["at_even_odds"]["intervals"] = {
            name: interval(resampled.pop(name), options.confidence)
            for name in ("false_reject", "false_accept")
        }
        resampled["cllr"] = bootstrap.balanced_means(loss)
        if accepted is not None:
            resampled["hter"] = bootstrap.balanced_means(accepted != target)
    figures["intervals"] = {
        name: interval(values, options.confidence) for name, values in resampled.items()
    }
    return Measured(figures, resampled, {})


def unmeasured(num_trials: int, target: Array | None) -> Results:
    """Return the figures of trials that lack labels or a class: counts, and None for the rest."""
    num_target = 0 if target is None else int(np.count_nonzero(target))
    return dict.fromkeys([*(field.name for field in dataclasses.fields(Metrics)), "hter"]) | {
        "num_target": num_target,
        "num_nontarget": 0 if target is None else num_trials - num_target,
        "intervals": {},
    }


def interval(values: Array, confidence: float) -> list[float]:
    """Return the percentile interval of resampled values."""
    return np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()


def _decision(roc: Roc, threshold: float) -> Results:
    miss, false_accept = map(float, roc.errors(threshold))
    return {"threshold": threshold, "false_reject": miss, "false_accept": false_accept}


def _operating_point(roc: Roc, point: OperatingPoint, summary: Metrics) -> Results:
    return dataclasses.asdict(point) | {
        "min_dcf": summary.min_dcf,
        "act_dcf": summary.act_dcf,
        "at_minimum": _decision(roc, summary.min_dcf_threshold),
        "at_bayes": _decision(roc, bayes_threshold(*dataclasses.astuple(point))),
    }


def _resampled_errors(
    roc: Roc, scores: Array, bootstrap: SpeakerBootstrap, point: OperatingPoint
) -> Arrays:
    costs = dataclasses.astuple(point)
    bayes = bayes_threshold(*costs)
    grid = threshold_grid(roc, [0.0, bayes, roc.min_dcf(*costs)[1]])
    miss, false_accept = bootstrap.errors(scores, grid)
    dcf = detection_cost(miss, false_accept, *costs)
    return {
        "eer": crossing(miss, false_accept),
        "min_dcf": dcf.min(axis=1),
        "act_dcf": dcf[:, grid.searchsorted(bayes)],
        "false_reject": miss[:, grid.searchsorted(0.0)],
        "false_accept": false_accept[:, grid.searchsorted(0.0)],
    }
