"""Sanderson's (2002) equations 29 to 40, each written out as the paper has it."""

import math

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from svkit import compute_metrics
from svkit.config.schema import build
from svkit.families.cohort_gmm import CohortGmm, CohortGmmOptions
from svkit.gmm.clients import train_clients
from svkit.metrics.roc import Roc
from svkit.training.dataset import MemorySet, Recording

DIM, GAUSS, CLIENTS, SIZE, CANDIDATES = 3, 2, 14, 4, 5


def speech(speaker, take, count=40):
    centres = np.random.default_rng(speaker).normal(0, 1.5, (2, DIM))
    rng = np.random.default_rng([speaker, take])
    return rng.normal(centres[rng.integers(2, size=count)]).astype("f")


def gaussian(x, mean, variances):  # (32)
    scale = (2 * math.pi) ** (DIM / 2) * math.prod(variances) ** 0.5
    return math.exp(-0.5 * sum((x - mean) ** 2 / variances)) / scale


def likelihood(frames, model):  # (29) to (31)
    terms = [[m * gaussian(x, mu, v) for m, mu, v in zip(*model, strict=True)] for x in frames]
    return sum(math.log(sum(each)) for each in terms) / len(frames)


def background(client, pool, distance):
    ranked = sorted(pool, key=lambda other: distance[client, other])
    close, far = [ranked[0]], [ranked[-1]]
    while len(close) < SIZE / 2:  # (37)
        merits = {
            j: sum(distance[b, j] / distance[client, j] for b in close) / len(close)
            for j in ranked[:CANDIDATES]
            if j not in close
        }
        close.append(max(merits, key=merits.get))
    while len(far) < SIZE / 2:  # (38)
        merits = {
            j: sum(distance[b, j] * distance[client, j] for b in far) / len(far)
            for j in ranked[-CANDIDATES:]
            if j not in far
        }
        far.append(max(merits, key=merits.get))
    return close + far


def test_the_score_of_pool_members_and_of_a_new_client():
    training = [speech(speaker, 0) for speaker in range(CLIENTS + 1)]
    models = list(zip(*train_clients(training, GAUSS, 10, 0.01).values(), strict=True))
    table = np.array([[likelihood(frames, model) for model in models] for frames in training])
    distance = {
        (d, e): (table[d, d] - table[d, e]) + (table[e, e] - table[e, d])  # (36)
        for d in range(len(models))
        for e in range(len(models))
    }
    test, expected = speech(3, 1, 25), []
    for client, model in enumerate(models):
        cohort = background(client, set(range(CLIENTS)) - {client}, distance)
        others = math.log(sum(math.exp(likelihood(test, models[b])) for b in cohort) / SIZE)  # (33)
        expected.append(likelihood(test, model) - others)  # (34)

    settings = {"gmm": {"num_gauss": GAUSS}, "cohort": {"size": SIZE, "candidates": CANDIDATES}}
    options = build(CohortGmmOptions, settings)
    pool = MemorySet(
        [Recording(f"{n:02}", f"{n:02}", "", None, 40) for n in range(CLIENTS)],
        [{"frames": frames} for frames in training[:CLIENTS]],
    )
    family = CohortGmm(options, CohortGmm.train(options, pool, 0))
    enrolled = family.enrol([family.accumulate([each]) for each in training], [None] * len(models))
    (scores,) = family.scorer(enrolled)([test], [np.arange(len(models))])
    assert scores == pytest.approx(expected, abs=1e-3)
    assert scores.argmax() == 3


def test_the_frames_that_a_pool_keeps_do_not_depend_on_rounding():
    options = build(CohortGmmOptions, {"gmm": {"num_gauss": GAUSS, "pool_frames": 70}})
    takes = [(speaker, take) for speaker in range(3) for take in range(5)]
    recordings = [Recording(f"{s}-{t}", str(s), "", None, 40) for s, t in takes]
    one, other = (
        CohortGmm.train(
            options, MemorySet(recordings, [{"frames": speech(*t) * scale} for t in takes]), 0
        )
        for scale in (1, 1 + 2e-7)
    )
    assert other["frames"] == pytest.approx(one["frames"], rel=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_clients_trained_together_follow_scikit_learn_one_by_one():
    clients = [speech(speaker, 0, count) for speaker, count in enumerate((200, 250, 600))]
    starts, ends = (train_clients(clients, 3, iterations, 1e-5) for iterations in (0, 10))
    for index, frames in enumerate(clients):
        theirs = GaussianMixture(
            3,
            covariance_type="diag",
            max_iter=10,
            tol=0,
            reg_covar=0,
            weights_init=starts["weights"][index],
            means_init=starts["means"][index],
            precisions_init=1 / starts["variances"][index],
        ).fit(frames.astype(float))
        assert ends["means"][index] == pytest.approx(theirs.means_, abs=2e-3)
        assert ends["variances"][index] == pytest.approx(theirs.covariances_, abs=2e-3)


def test_decisions_and_their_error_rates():
    rng = np.random.default_rng(0)
    claimants, impostors = rng.normal(2, 1, 50).round(1), rng.normal(0, 1, 200).round(1)
    scores, labels = np.r_[claimants, impostors], np.arange(250) < 50
    for threshold in (0.0, 0.7, 1.5):
        accepted = sum(score >= threshold for score in impostors)  # (35)
        rejected = sum(score < threshold for score in claimants)
        expected = rejected / len(claimants), accepted / len(impostors)  # (40), (39)
        assert Roc(scores, labels).errors(threshold) == pytest.approx(expected)
    assert 0.1 < compute_metrics(scores, labels).eer < 0.25
