"""Ratios from a reference of other people, and PLDA's adaptation, on Gaussians of known truth."""

import numpy as np
import pytest

from svkit.calibration.reference import group_people, reference_llr
from svkit.subspace.plda import Plda
from svkit.subspace.plda_adaptation import adapt_plda


@pytest.mark.parametrize("count", [8, 40, 1000])
def test_strangers_rarely_pass_whatever_the_setting_adds(count):
    rng = np.random.default_rng(0)
    strangers, reference = rng.normal(size=2000), rng.normal(size=(2000, count))
    llr = reference_llr(strangers, reference)
    assert reference_llr(7 + 3 * strangers, 7 + 3 * reference) == pytest.approx(llr)
    assert np.mean(llr > 0) < 0.05
    assert np.mean(llr > np.log(99)) < 0.005
    assert np.mean(reference_llr(strangers + 4, reference) > 0) > 0.85


def test_true_matches_in_a_large_reference_do_no_harm():
    strangers = np.random.default_rng(0).normal(size=500)
    mixed = reference_llr(np.array([3.0]), np.r_[strangers, np.full(15, 9.0)])
    assert mixed == pytest.approx(reference_llr(np.array([3.0]), strangers), abs=0.05)


def test_recordings_of_one_person_are_grouped():
    truth = np.array([0, 0, 0, 1, 2, 2, 3])
    same = truth[:, None] == truth
    found = group_people(same + np.random.default_rng(0).normal(0, 0.1, same.shape), 0.5)
    assert ((found[:, None] == found) == same).all()


def covariances(plda):
    inverse = np.linalg.inv(plda.transform)
    return inverse @ inverse.T, inverse @ np.diag(plda.psi) @ inverse.T


def test_plda_takes_up_new_variance_in_kaldis_shares():
    plda = Plda(np.zeros(3), np.eye(3), np.array([3.0, 2.0, 1.0]))
    vectors = np.random.default_rng(0).normal(size=(400_000, 3)) * np.sqrt([4, 3 + 8, 1])
    within, between = covariances(adapt_plda(plda, vectors))
    assert within == pytest.approx(np.diag([1, 1 + 0.75 * 8, 1]), abs=0.06)
    assert between == pytest.approx(np.diag([3, 2 + 0.25 * 8, 1]), abs=0.06)


def test_plda_is_not_widened_by_the_chance_spread_of_few_vectors():
    plda = Plda(np.zeros(200), np.eye(200), np.ones(200))
    vectors = np.random.default_rng(0).normal(size=(40, 200)) * np.sqrt(2)
    assert np.trace(covariances(adapt_plda(plda, vectors))[0]) == pytest.approx(200, rel=0.01)
