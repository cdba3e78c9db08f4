"""The subspace engine and factor analysis, against dense formulas in float64."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from svkit.subspace.factor_analysis import FactorAnalysis, Speakers
from svkit.subspace.products import listed_products, trial_products
from svkit.subspace.subspace import Subspace, maximise

GAUSS, DIM = 12, 4


def statistics(rng, count):
    counts = rng.gamma(2, 10, (count, GAUSS))
    sums = np.sqrt(counts)[:, :, None] * rng.normal(0, 2, (count, GAUSS, DIM))
    return counts.astype("f"), sums.astype("f")


def posterior(matrix, counts, sums):
    covariance = np.linalg.inv(np.eye(matrix.shape[1]) + matrix.T * counts.repeat(DIM) @ matrix)
    return covariance @ matrix.T @ sums.ravel(), covariance


# LAPACK packs odd and even orders differently.
@pytest.mark.parametrize("rank", [1, 2, 5, 6])
def test_an_em_iteration_follows_the_dense_formulas(rank):
    rng = np.random.default_rng(rank)
    loadings, (counts, sums) = rng.normal(0, 0.3, (GAUSS, DIM, rank)), statistics(rng, 30)
    matrix = loadings.reshape(-1, rank)
    means, covariances = map(
        np.array, zip(*map(posterior, [matrix] * 30, counts, sums, strict=True), strict=True)
    )
    moments = covariances + means[:, :, None] * means[:, None, :]
    updated = np.einsum("ngd,nr->gdr", sums, means) @ np.linalg.inv(
        np.einsum("ng,nrs->grs", counts + 7 / 30, moments)
    )
    gain = 0
    for n, f in zip(counts.repeat(DIM, axis=1), sums.reshape(30, -1), strict=True):
        gain += multivariate_normal(cov=np.diag(1 / n) + matrix @ matrix.T).logpdf(f / n)
        gain -= multivariate_normal(cov=np.diag(1 / n)).logpdf(f / n)

    subspace = Subspace(loadings)
    totals = subspace.expectations([(counts[:11], sums[:11]), (counts[11:], sums[11:])])

    np.testing.assert_allclose(subspace.factors(counts, sums), means, atol=1e-5)
    assert totals["gain"] == pytest.approx(gain, abs=1e-2)
    expected = updated @ np.linalg.cholesky(moments.mean(axis=0))
    np.testing.assert_allclose(maximise(totals, 7), expected, atol=1e-4)


def test_em_never_lowers_the_likelihood_and_leaves_an_unvisited_gaussian_alone():
    rng = np.random.default_rng(0)
    loadings, (counts, sums) = rng.normal(size=(GAUSS, DIM, 3)), statistics(rng, 40)
    counts[:, 5] = sums[:, 5] = 0
    gains = []
    for _ in range(6):
        totals = Subspace(loadings).expectations([(counts, sums)])
        gains.append(totals["gain"])
        loadings = maximise(totals, 0)
    assert (np.diff(gains) > 0).all()
    assert not loadings[5].any()


@pytest.mark.parametrize("speaker_rank", [0, 3])
def test_speaker_offsets_are_the_joint_posterior_mean(speaker_rank):
    rng = np.random.default_rng(1)
    session, speaker = (rng.normal(0, 0.3, (GAUSS, DIM, r)) for r in (2, speaker_rank))
    speakers = Speakers(*statistics(rng, 8), [1, 4, 3])
    own = np.c_[speaker.reshape(GAUSS * DIM, -1), np.eye(GAUSS * DIM) / np.sqrt(5)]
    expected = []
    for rows, size in zip(speakers.rows, speakers.sizes, strict=True):
        matrix = np.c_[np.tile(own, (size, 1)), block_diag(*[session.reshape(-1, 2)] * size)]
        mean, _ = posterior(matrix, speakers.counts[rows].ravel(), speakers.sums[rows])
        expected.append((own @ mean[: own.shape[1]]).reshape(GAUSS, DIM))

    model = FactorAnalysis(5, session, speaker if speaker_rank else None)

    np.testing.assert_allclose(model.speaker_offsets(speakers, 1)[0], expected[0], atol=1e-5)
    np.testing.assert_allclose(model.speaker_offsets(speakers, 4), expected, atol=5e-3)
    np.testing.assert_allclose(model.speaker_offsets(speakers, 20), expected, atol=1e-5)


@pytest.mark.parametrize("per_test", [0, 2, 150])
def test_sparse_and_dense_lists_get_their_products(per_test):
    rng = np.random.default_rng(2)
    models, tests = rng.normal(size=(200, 5)), rng.normal(size=(300, 5))
    wanted = [np.sort(rng.choice(200, per_test * (t % 2), replace=False)) for t in range(300)]
    table = models @ tests.T
    for t, scores in enumerate(listed_products(models, tests, wanted)):
        np.testing.assert_allclose(scores, table[wanted[t], t])
    rows, columns = rng.integers(200, size=300 * per_test), rng.integers(300, size=300 * per_test)
    np.testing.assert_allclose(trial_products(models, tests, rows, columns), table[rows, columns])
