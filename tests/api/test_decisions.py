"""Decisions and probabilities, against Bayes' rule written out."""

import math

import numpy as np
import pytest

from svkit import DecisionRule, SvkitError
from svkit.api.decision import identify
from svkit.api.evidence import Evidence


@pytest.mark.parametrize("seed", range(30))
def test_identification_takes_the_cheapest_of_its_answers(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 3, rng.integers(1, 6))
    rule = DecisionRule(rng.uniform(0.05, 0.95), rng.uniform(0.2, 5), rng.uniform(0.2, 5))
    names = list("abcde"[: len(scores)])
    weights = np.r_[rule.p_target / len(scores) * np.exp(scores), 1 - rule.p_target]
    *each, nobody = weights / weights.sum()

    found = identify(names, scores, Evidence(scores, scores), rule)

    assert {c.name: c.probability for c in found.candidates} == pytest.approx(
        dict(zip(names, each, strict=True))
    )
    assert found.probability_none == pytest.approx(nobody)
    if rule.c_miss * max(each) >= rule.c_fa * (1 - max(each)):
        assert (found.accept, found.name) == (True, names[np.argmax(each)])
    else:
        is_stranger = rule.c_miss * (1 - nobody) < rule.c_fa * nobody
        assert (found.accept, found.name) == (False if is_stranger else None, None)
    assert (found.accept is None) == bool(found.reason)


def test_a_larger_store_asks_for_more_evidence():
    def accepts(count):
        scores = np.r_[3.0, np.full(count - 1, -20)]
        names = list(map(str, range(count)))
        return identify(names, scores, Evidence(scores, scores), DecisionRule()).accept

    assert math.log(20) < 3 < math.log(21)
    assert (accepts(20), accepts(21)) == (True, False)


def test_extreme_ratios_stay_finite():
    scores = np.array([-900.0, 900.0])
    found = identify(["a", "b"], scores, Evidence(scores, scores), DecisionRule())
    assert (found.name, found.probability, found.probability_none) == ("b", 1, 0)


@pytest.mark.parametrize(
    ("low", "high", "threshold", "accept", "llr"),
    [
        (1, 9, None, True, 1),
        (-9, -1, None, False, -1),
        (-1, 9, None, None, None),
        (1, 9, 5, None, 1),
        (1, 9, 10, False, 1),
        (-1, 9, -2, True, None),
    ],
)
def test_a_decision_holds_over_the_whole_range_of_the_evidence(low, high, threshold, accept, llr):
    evidence = Evidence(np.array([low], float), np.array([high], float))
    found = identify(["a"], np.array([7.0]), evidence, DecisionRule(threshold=threshold))
    assert (found.accept, found.llr, found.score) == (accept, llr, 7)
    assert (accept is None) == ("svkit adapt" in (found.reason or ""))


def test_an_uncalibrated_score_decides_only_against_a_threshold():
    scores = np.array([0.4])
    answers = [identify(["a"], scores, None, DecisionRule(threshold=t)) for t in (0.4, 0.5)]
    assert [(each.accept, each.llr) for each in answers] == [(True, None), (False, None)]


@pytest.mark.parametrize(
    "values", [{"p_target": 1}, {"p_target": math.nan}, {"c_fa": 0}, {"threshold": math.inf}]
)
def test_an_impossible_rule_is_refused(values):
    with pytest.raises(SvkitError, match="must"):
        DecisionRule(**values)
