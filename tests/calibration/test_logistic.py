import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from svkit.calibration.logistic import fit_logistic
from svkit.errors import SvkitError


def draw(gains, size=600, seed=0):
    rng = np.random.default_rng(seed)
    target = rng.random(size) < 0.2
    common = rng.normal(size=(size, 1))
    return np.outer(target, gains) + common + rng.normal(size=(size, len(gains))), target


@pytest.mark.parametrize("prior", [0.5, 0.01])
def test_unpenalised_fit_matches_scikit_learn(prior):
    scores, target = draw([2, 1, 3])
    weights = np.random.default_rng(1).uniform(0.5, 2, len(target))
    share = np.where(target, prior / weights[target].sum(), (1 - prior) / weights[~target].sum())
    peer = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12)
    peer.fit(scores, target, sample_weight=weights * share)
    w, offset = fit_logistic(scores, target, prior=prior, penalty=0, weights=weights)
    assert w == pytest.approx(peer.coef_[0], rel=1e-5)
    assert offset == pytest.approx(peer.intercept_[0] - np.log(prior / (1 - prior)), rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_nonnegative_fit_matches_a_bounded_optimiser(seed):
    scores, target = draw([3, 0.2, 2, -1, 0.9], seed=seed)
    variance = np.diag(np.cov(scores.T, aweights=1 / np.bincount(target)[target * 1], ddof=0))

    def objective(x):
        llr = scores @ x[:-1] + x[-1]
        cllr = np.log2(1 + np.exp(-llr[target])).mean() + np.log2(1 + np.exp(llr[~target])).mean()
        return cllr / 2 + 0.01 / 2 * variance @ x[:-1] ** 2

    best = minimize(objective, np.zeros(6), bounds=[(0, None)] * 5 + [(None, None)], tol=1e-14).x
    w, offset = fit_logistic(scores, target, penalty=0.01, nonnegative=True)
    assert w.min() == 0
    assert [*w, offset] == pytest.approx(best, abs=1e-4)


def test_ratios_do_not_depend_on_units_or_constant_columns():
    scores, target = draw([2, 1])
    w, offset = fit_logistic(scores, target)
    other = np.column_stack([scores * [1e6, 1e-6] + [-3e7, 0], np.full(len(target), 0.1)])
    other_w, other_offset = fit_logistic(other, target)
    assert other_w[2] == 0
    assert other @ other_w + other_offset == pytest.approx(scores @ w + offset, abs=1e-6)


def test_separable_and_duplicated_scores_give_moderate_ratios():
    scores, target = draw([30])
    w, offset = fit_logistic(np.hstack([scores, scores]), target)
    llr = scores[:, 0] * w.sum() + offset
    assert w[0] == pytest.approx(w[1])
    assert ((llr > 0) == target).all() and np.abs(llr).max() < 20


def test_unusable_data_is_named():
    with pytest.raises(SvkitError, match="without non-target trials"):
        fit_logistic(np.ones((2, 1)), np.array([True, True]))
    with pytest.raises(SvkitError, match="1 scores are not finite"):
        fit_logistic(np.array([[np.nan], [0]]), np.array([True, False]))
