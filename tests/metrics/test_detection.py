"""Point metrics against llreval, scikit-learn and literal formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH
from sklearn.metrics import roc_curve

from svkit.errors import SvkitError
from svkit.metrics.roc import Roc
from svkit.metrics.summary import compute_metrics

tied_scores = st.lists(st.integers(-3, 3).map(float), min_size=1, max_size=12)


def joined(targets, nontargets):
    labels = np.r_[np.ones(len(targets), bool), np.zeros(len(nontargets), bool)]
    order = np.random.default_rng(0).permutation(len(labels))
    return np.r_[targets, nontargets].astype(float)[order], labels[order]


def check_against_peers(targets, nontargets):
    scores, labels = joined(targets, nontargets)
    found = compute_metrics(scores, labels, p_target=0.05, c_miss=10, c_fa=2)
    false_accept, hit, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert found.eer == pytest.approx(np.interp(1, false_accept + hit, false_accept), abs=1e-12)
    assert found.min_dcf == pytest.approx((0.5 * (1 - hit) + 1.9 * false_accept).min() / 0.5)

    def cost(threshold):
        return np.mean(targets < threshold) + 3.8 * np.mean(nontargets >= threshold)

    assert cost(found.min_dcf_threshold) == pytest.approx(found.min_dcf)
    assert cost(np.log(3.8)) == pytest.approx(found.act_dcf)
    gap = np.mean(targets < found.eer_threshold) - np.mean(nontargets >= found.eer_threshold)
    assert abs(gap) == pytest.approx(np.abs(1 - hit - false_accept).min(), abs=1e-12)
    roc = Roc(scores, labels)
    for limit in (0, 0.01, 0.25, 1):
        threshold = roc.threshold_at(limit)
        assert np.mean(nontargets >= threshold) <= limit
        assert np.mean(targets >= threshold) == pytest.approx(hit[false_accept <= limit].max())

    pav = PAV(scores, labels.astype(int))
    assert found.eer_rocch == pytest.approx(ROCCH(pav).EER(), abs=1e-4)
    assert found.min_cllr == pytest.approx(min_cllr(pav), abs=1e-9)
    assert found.cllr == pytest.approx(cllr(targets, nontargets))


@pytest.mark.parametrize(
    ("targets", "nontargets", "expected"),
    [
        ([0, 0, 0, 0], [0, 0, 0, 0], (0.5, 1, 1)),
        ([1, 1, 2, 3], [0, 0, 1, 1], (0.25, 0.5, 0.5)),
        ([2, 3], [0, 1], (0, 0, 0)),
        ([0, 1], [2, 3], (1, 1, 1)),
    ],
)
def test_known_answers(targets, nontargets, expected):
    found = compute_metrics(*joined(targets, nontargets))
    assert (found.eer, found.min_dcf, found.min_cllr) == pytest.approx(expected)


@given(tied_scores, tied_scores)
def test_tied_scores_match_the_peers(targets, nontargets):
    check_against_peers(np.array(targets), np.array(nontargets))


@pytest.mark.parametrize("decimals", [1, 12])
def test_many_scores_match_the_peers(decimals):
    rng = np.random.default_rng(decimals)
    check_against_peers(
        *(rng.normal(m, 1.5, n).round(decimals) for m, n in ((2, 3000), (-2, 40000)))
    )


def test_a_hull_that_loses_one_corner_at_a_time():
    # A convex ROC, then a last block of trials that the hull must bridge right across it.
    steps = np.arange(200)
    check_against_peers(np.repeat(steps, steps + 1) * 1.0, np.r_[steps, [500.0] * 5000])


def test_extreme_and_adjacent_scores():
    largest = np.finfo(float).max
    found = compute_metrics([-largest, -largest, 1, 800, 0, -800], [1, 1, 1, 1, 0, 0])
    assert found.eer == 0.5 and np.isfinite(found.cllr)
    assert compute_metrics([np.nextafter(1, 2), 1], [1, 0]).eer_threshold > 1


@pytest.mark.parametrize(
    ("scores", "labels", "options", "message"),
    [
        ([1, 2], [1, 1], {}, "only target trials"),
        ([], [], {}, "no trials"),
        ([1, np.nan], [1, 0], {}, "1 of 2 scores are not finite"),
        ([1, 2], [1], {}, "of one length"),
        ([1, 2], ["target", "nontarget"], {}, "labels must be"),
        ([1, 2], [1, -1], {}, "labels must be"),
        (["high", "low"], [1, 0], {}, "sequences of numbers"),
        ([1, 2], [1, 0], {"p_target": 1}, "p_target must"),
    ],
)
def test_bad_input_is_named(scores, labels, options, message):
    with pytest.raises(SvkitError, match=message):
        compute_metrics(scores, labels, **options)
