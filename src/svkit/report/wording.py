"""Results in plain sentences: how good a system is, what a score means, which threshold to use."""

import math
from collections.abc import Mapping
from typing import Any

# The same as `measure.Results`. A finished run prints from this module without importing NumPy.
Results = Mapping[str, Any]

SYNTHETIC = "The voices are synthetic: this shows that svkit works, not how well."
_MOST_CALIBRATION_LOSS = 0.1  # Bits of Cllr above minCllr.


def percent(rate: float, sign: str = "") -> str:
    """Return a fraction as a percentage, with the digits that keep a small one from showing 0."""
    if rate == 0:
        return "0%"
    decimals = min(6, max(2, 1 - math.floor(math.log10(abs(100 * rate)))))
    return f"{100 * rate:{sign}.{decimals}f}%"


def upper_bound(results: Results, name: str) -> float:
    """Return the highest error rate `name` that could plausibly have left these trials no error.

    This is the one-sided binomial bound, about 3 / trials at 95%. It takes trials as independent.
    """
    counts = {"false_reject": results["num_target"], "false_accept": results["num_nontarget"]}
    return float(1 - (1 - results["confidence"]) ** (1 / counts.get(name, min(counts.values()))))


def is_rate(name: str) -> bool:
    """Return whether the figure with JSON key `name` is a share of trials."""
    return name.startswith(("eer", "hter", "false_"))


def value_text(results: Results, name: str, value: float | None = None, below: str = "< ") -> str:
    """Return the figure `name`, or its `value` at some threshold; a rate of 0 becomes a bound."""
    value = results[name] if value is None else value
    if value == 0 and is_rate(name):
        return below + percent(upper_bound(results, name))
    return figure_text(name, value)


def p_text(p_value: float | None) -> str | None:
    """Return a p-value, if there is one."""
    return None if p_value is None else f"{max(p_value, 0.001):.3f}"


def point_text(point: Results) -> str:
    """Return an operating point's prior, and its costs unless they are equal to 1."""
    prior, costs = f"prior {point['p_target']:g}", (point["c_miss"], point["c_fa"])
    return prior if costs == (1, 1) else f"{prior}, costs {costs[0]:g}:{costs[1]:g}"


def figure_text(name: str, value: float, sign: str = "") -> str:
    """Return the value of the figure with JSON key `name`, as tables and sentences show it."""
    if is_rate(name):
        return percent(value, sign)
    return f"{value:{sign}.3f}" if abs(value) < 1e4 else f"{value:{sign}.2e}"


def range_text(name: str, interval: list[float] | None, sign: str = "") -> str | None:
    """Return an interval of the figure `name`, if there is one."""
    # Resampling trials that hold no error finds none, which says nothing about other trials.
    if not interval or not (sign or any(interval)):
        return None
    return " to ".join(figure_text(name, end, sign) for end in interval)


def default_decision(results: Results, calibrated: bool) -> tuple[str, Results] | None:
    """Return the threshold that applies without a look at these trials, and its error rates."""
    if results["eer"] is None:
        return None
    if calibrated:
        return "the default threshold", results["at_even_odds"]
    if fixed := results["fixed_thresholds"]:
        name = f"threshold{'s' * bool(fixed['specific'])}"
        origin = "given in advance" if fixed["source"] == "given" else "from the development set"
        return f"the {name} {origin}", results["at_fixed_threshold"]
    return None


def headline(results: Results, calibrated: bool, subject: str = "this system") -> str:
    """Return what happens at the default threshold, and then how well the scores rank trials."""
    if results["eer"] is None:
        return (
            f"How good {subject} is cannot be told from its {results['num_trials']:,} scores: that "
            "takes both same-speaker and different-speaker trials, labelled as such."
        )
    if default := default_decision(results, calibrated):
        lead = f"At {default[0]}, {subject} {errors_text(results, default[1])}."
    else:
        lead = f"There is no default threshold, as {subject} is not known to be calibrated."
    return f"{lead} {_ranking(results)}"


def _ranking(results: Results) -> str:
    eer, interval = results["eer"], results["intervals"].get("eer")
    if eer == 0:
        return (
            f"The best threshold separates all {results['num_trials']:,} trials without a mistake, "
            f"which shows only that the equal error rate is {_rate(results, 'eer')}."
        )
    low, high = interval or (eer - 0.05, eer + 0.05)
    sentence = f"Its equal error rate is {percent(eer)}"
    if interval:
        sentence += f" ({100 * results['confidence']:g}% interval {range_text('eer', interval)})"
    if low > 0.5:
        return f"{sentence}: worse than guessing, as if scores were distances or labels swapped."
    if high >= 0.5:
        return f"{sentence}, so it cannot be told from guessing on these trials."
    return f"{sentence}, at a threshold picked with hindsight."


def calibration_fault(results: Results) -> str | None:
    """Return a warning if scores that claim to be likelihood ratios fail on these trials."""
    if results["eer"] is None:
        return None
    if results["cllr"] >= 1:
        harm = "the likelihood ratios mislead more than they help"
    elif results["cllr"] - results["min_cllr"] > _MOST_CALIBRATION_LOSS:
        harm = "the likelihood ratios are off"
    else:
        return None
    return (
        f"The calibration fails on these trials: {harm} ({_cllr_text(results)}). Recalibrate on "
        "recordings like these before relying on a threshold or a ratio."
    )


def _cllr_text(results: Results) -> str:
    cllr, best = (figure_text("cllr", results[name]) for name in ("cllr", "min_cllr"))
    return f"Cllr {cllr}, where these scores allow {best}"


def provenance(results: Results) -> str:
    """Return the model, the calibration data and the date of a whole report, as far as known."""
    facts = {"Model": "model", "Calibrated on": "calibration_data", "Date": "date"}
    return " ".join(f"{title}: {results[key]}." for title, key in facts.items() if results.get(key))


def score_meaning(results: Results, calibrated: bool) -> str:
    """Return what one score says, which is a likelihood ratio only for calibrated scores."""
    if not calibrated:
        return (
            "A higher score means more alike, and no more than that. These scores are not known to "
            "be calibrated: they are neither probabilities nor likelihood ratios, zero is no "
            "special value, and they cannot be compared with another system's scores."
        )
    text = (
        "A score is the natural logarithm of a likelihood ratio. At +2.3 the recordings are 10 "
        "times more probable if one person speaks in both than if two do; at +4.6, 100 times. Zero "
        "favours neither, and negative scores favour two people. It is not the probability of a "
        "match, which also depends on how likely a match was beforehand."
    )
    if results["eer"] is None:
        return f"{text} These trials cannot check the calibration."
    if calibration_fault(results):
        return f"{text} Here they cannot be taken at face value: see the warning."
    return f"{text} Here the calibration holds ({_cllr_text(results)})."


def threshold_advice(results: Results, calibrated: bool) -> str:
    """Return which threshold to use, and the errors that it makes on these trials."""
    if results["eer"] is None:
        if calibrated:
            return "With even odds and equal costs, accept a score of 0 or more."
        return "No threshold can be chosen without labelled trials of both kinds."
    fixed = results["fixed_thresholds"]
    advice = []
    if calibrated:
        point = results["operating_points"][0]
        even, bayes = (_accept(results, d) for d in (results["at_even_odds"], point["at_bayes"]))
        advice.append(
            f"By default, with even odds and equal costs, {even}. For a target prior of "
            f"{point['p_target']:g}, with costs {point['c_miss']:g} for a false rejection and "
            f"{point['c_fa']:g} for a false acceptance, {bayes}."
        )
    if fixed:
        origin = "given in advance" if fixed["source"] == "given" else "from the development set"
        errors = results["at_fixed_threshold"]
        if fixed["specific"]:
            advice.append(
                f"With the separate thresholds {origin}, which results.json lists, the system "
                f"{errors_text(results, errors)}."
            )
        else:
            decision = errors | {"threshold": fixed["threshold"]}
            advice.append(f"By the threshold {origin}, {_accept(results, decision)}.")
    if not advice:
        advice.append(
            f"If both mistakes matter equally, {_accept(results, results['at_eer'])}. This "
            "threshold was picked on these very trials, so expect more errors elsewhere; a "
            "development set of other speakers gives a fairer one."
        )
    return " ".join(advice)


def comparison_verdict(comparison: Results) -> str:
    """Return whether two systems' equal error rates differ by more than the choice of speakers."""
    eer, first, second = comparison["eer"], comparison["first"], comparison["second"]
    if eer["interval"] is None:
        return f"Without intervals, the difference between {first} and {second} cannot be judged."
    if eer["interval"][0] <= 0 <= eer["interval"][1]:
        return f"These speakers cannot tell the equal error rates of {first} and {second} apart."
    better, worse = (second, first) if eer["interval"][1] < 0 else (first, second)
    return f"{better} has a lower equal error rate than {worse}, by more than chance explains."


def errors_text(results: Results, decision: Results) -> str:
    """Return both error rates at one threshold, as the end of a sentence."""
    accepted, rejected = (_rate(results, n, decision[n]) for n in ("false_accept", "false_reject"))
    return f"accepts {accepted} of strangers and rejects {rejected} of true speakers"


def _accept(results: Results, decision: Results) -> str:
    errors = errors_text(results, decision)
    return f"accept a score of {decision['threshold']:.6g} or more, which here {errors}"


def _rate(results: Results, name: str, value: float | None = None) -> str:
    return value_text(results, name, value, below="under ")
