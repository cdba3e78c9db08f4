"""Resampling speakers, against a literal bootstrap and against the truth of a simulation."""

from statistics import NormalDist

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_curve

from svkit.arrays import item_rng
from svkit.metrics.bootstrap import SpeakerBootstrap, threshold_grid
from svkit.metrics.people import infer_people
from svkit.metrics.roc import Roc, crossing


def simulate(speakers, takes, rng):
    """Return trials in which each speaker meets themselves and others `takes` times."""
    enrol = np.tile(np.repeat(np.arange(speakers), takes), 2)
    target = np.arange(len(enrol)) < len(enrol) // 2
    test = (enrol + ~target * rng.integers(1, speakers, len(enrol))) % speakers
    ease, lure = rng.normal(0, 0.8, speakers), rng.normal(0, 0.8 / 2**0.5, speakers)
    means = np.where(target, 2 + ease[enrol], lure[enrol] + lure[test])
    return enrol, test, target, means + rng.normal(0, 0.6, len(enrol))


def resampled_eers(enrol, test, target, scores, resamples):
    people = np.arange(enrol.max() + 1)
    bootstrap = SpeakerBootstrap(people, people, enrol, test, target, resamples=resamples, seed=0)
    grid = threshold_grid(Roc(scores, target), [])
    return crossing(*bootstrap.errors(scores, grid)), bootstrap


@pytest.mark.parametrize(
    ("takes", "transform", "tolerance"),
    [
        (4, lambda scores: scores, 1e-6),
        (100, lambda scores: scores.round(), 1e-6),
        (100, lambda scores: scores * 0, 1e-6),
        (4, lambda scores: np.where(scores < -1, -1e300, scores), 1e-6),
        (4, lambda scores: 1e9 + scores * 1e-3, 1e-6),
        (200, lambda scores: scores, 2e-3),
    ],
)
def test_resamplings_equal_weighted_rocs(takes, transform, tolerance):
    enrol, test, target, scores = simulate(12, takes, np.random.default_rng(0))
    scores = transform(scores)
    eers, bootstrap = resampled_eers(enrol, test, target, scores, resamples=10)
    means = bootstrap.balanced_means(np.cos(scores) + 1)
    rng = item_rng(0, "bootstrap")
    place = np.argsort(rng.permutation(12))
    for eer, mean, drawn in zip(eers, means, rng.multinomial(12, [1 / 12] * 12, 10), strict=True):
        weights = drawn[place[enrol]] * np.where(target, 1, drawn[place[test]])
        false_accept, hit, _ = roc_curve(target, scores, sample_weight=weights)
        assert eer == pytest.approx(np.interp(1, false_accept + hit, false_accept), abs=tolerance)
        halves = [np.average(np.cos(scores[c]) + 1, weights=weights[c]) for c in (target, ~target)]
        assert mean == pytest.approx(np.mean(halves), rel=1e-5)


def test_intervals_cover_the_true_rate():
    rng, truth = np.random.default_rng(1), NormalDist().cdf(-1)
    runs = (resampled_eers(*simulate(40, 20, rng), resamples=200)[0] for _ in range(100))
    covered = [low <= truth <= high for low, high in (np.quantile(r, [0.05, 0.95]) for r in runs)]
    assert 0.82 <= np.mean(covered) <= 0.98


def test_grouped_speakers_give_the_true_spread():
    rng = np.random.default_rng(2)
    lists = [simulate(600, 20, rng) for _ in range(100)]
    true_spread = np.std([Roc(scores, target).eer() for _, _, target, scores in lists])
    spread = np.mean([resampled_eers(*trials, resamples=200)[0].std() for trials in lists[:4]])
    assert spread == pytest.approx(true_spread, rel=0.25)


def test_two_speakers_are_not_resampled():
    assert len(resampled_eers(*simulate(2, 9, np.random.default_rng(0)), resamples=50)[0]) == 0


def test_people_are_the_components_of_the_target_trials():
    rng, items = np.random.default_rng(0), np.arange(2000, dtype=np.int32)
    enrol, test = rng.integers(0, 2000, (2, 5000))
    target = np.arange(5000) < 950
    graph = coo_array((np.ones(950), (enrol[target], test[target])), shape=(2000, 2000))
    labels = connected_components(graph, directed=False)[1]
    lowest = np.unique(labels, return_index=True)[1]
    assert (infer_people(items, items, enrol, test, target) == lowest[labels]).all()


def test_labels_that_chain_everybody_describe_no_people():
    rng, items = np.random.default_rng(0), np.arange(50, dtype=np.int32)
    enrol, test = rng.integers(0, 50, (2, 1000))
    assert (infer_people(items, items, enrol, test, rng.random(1000) < 0.5) == items).all()
