"""Training a UBM, against scikit-learn and Kaldi."""

import logging

import numpy as np
import pytest
from pipeline import tool
from sklearn.mixture import GaussianMixture
from support import kaldi, needs_kaldi

from svkit.gmm.clients import train_clients
from svkit.gmm.model import DiagGmm
from svkit.io.archive import open_table, read_table
from svkit.io.kaldi_models import read_dubm, write_dubm
from svkit.training.dataset import MemorySet, Recording
from svkit.training.ubm import UbmOptions, train_ubm


def mixture(rng, num_gauss=6, dim=5, offset=0.0):
    means = rng.normal(offset, 2, (num_gauss, dim))
    return DiagGmm(rng.dirichlet(np.full(num_gauss, 5)), means, rng.uniform(0.5, 2, means.shape))


def draw(gmm, count, rng):
    which = rng.choice(len(gmm.weights), count, p=gmm.weights)
    return rng.normal(gmm.means[which], np.sqrt(gmm.variances[which])).astype("f")


def data_set(frames, parts=4):
    pieces = np.array_split(frames, parts)
    recordings = [Recording(f"u{n}", f"s{n}", "", None, len(p)) for n, p in enumerate(pieces)]
    return MemorySet(recordings, [{"frames": piece} for piece in pieces])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("offset", [0, 1000])
def test_em_follows_scikit_learn(offset, tmp_path):
    rng = np.random.default_rng(0)
    frames, start = draw(mixture(rng, offset=offset), 5000, rng), mixture(rng, offset=offset)
    write_dubm(tmp_path / "start", **start.to_arrays())
    options = UbmOptions(start=str(tmp_path / "start"), iterations=3, tolerance=0)
    ours = train_ubm(options, data_set(frames), 0)
    theirs = GaussianMixture(
        6,
        covariance_type="diag",
        max_iter=3,
        tol=0,
        reg_covar=0,
        weights_init=start.weights,
        means_init=start.means - offset,
        precisions_init=1 / start.variances,
    ).fit(frames.astype(float) - offset)
    assert ours.weights == pytest.approx(theirs.weights_, abs=1e-3)
    assert ours.means - offset == pytest.approx(theirs.means_, abs=2e-3)
    assert ours.variances == pytest.approx(theirs.covariances_, rel=3e-3)
    expected = theirs.score_samples(frames.astype(float) - offset)
    assert ours.log_likelihoods(frames) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("share", [1, 0.25])
def test_training_finds_the_mixture_that_made_the_data(share):
    rng = np.random.default_rng(1)
    truth = mixture(rng, 24, 8)
    frames, unseen = draw(truth, 40_000, rng), draw(truth, 10_000, rng)
    found = train_ubm(UbmOptions(num_gauss=32, iterations=4, share=share), data_set(frames), 0)
    assert found.log_likelihoods(unseen).mean() > truth.log_likelihoods(unseen).mean() - 0.08


def test_the_compiled_statistics_are_the_plain_ones():
    rng = np.random.default_rng(2)
    gmm = mixture(rng, 37, 7)
    frames = draw(gmm, 2500, rng)
    plain, compiled = (gmm.statistics(frames, True, each) for each in (False, True))
    for name, value in plain.items():
        assert compiled[name] == pytest.approx(value, rel=1e-4, abs=1e-2)


def test_an_empty_gaussian_is_replaced(tmp_path, caplog):
    rng = np.random.default_rng(3)
    start = mixture(rng)
    frames = draw(start, 3000, rng)
    start.means[0] += 100
    write_dubm(tmp_path / "start", **start.to_arrays())
    with caplog.at_level(logging.DEBUG, "svkit"):
        found = train_ubm(UbmOptions(start=str(tmp_path / "start")), data_set(frames), 0)
    assert "1 empty Gaussians replaced" in caplog.text
    assert len(found.weights) == 6
    assert found.weights.min() > 0.01
    assert np.abs(found.means).max() < 20


def test_too_few_frames_and_a_constant_feature_are_met_and_named(caplog):
    frames = np.c_[np.random.default_rng(4).normal(size=(20, 2)), np.full(20, 7)].astype("f")
    found = train_ubm(UbmOptions(num_gauss=64), data_set(frames), 0)
    assert "has 2 Gaussians, not 64" in caplog.text
    assert "feature 3 is constant" in caplog.text
    assert np.isfinite(found.log_likelihoods(frames)).all()


@pytest.mark.parametrize(("count", "size"), [(500, 1), (1700, 4), (7000, 8)])
def test_the_size_follows_the_data(count, size):
    frames = np.random.default_rng(5).normal(size=(count, 3)).astype("f")
    assert len(train_ubm(UbmOptions(max_gauss=8), data_set(frames), 0).weights) == size


@needs_kaldi
def test_kaldi_gets_our_likelihoods_and_we_get_its_update(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(6)
    with open_table("ark:feats") as table:
        for key, frames in zip("ab", np.split(draw(mixture(rng), 4000, rng), 2), strict=True):
            table.write(key, frames)
    tool("gmm-train", "--num-gauss", 4, "--iterations", 0, "ark:feats", "ours")
    tool("gmm-likes", "ours", "ark:feats", "ark:our_likes")
    kaldi("gmm-global-get-frame-likes", "ours", "ark:feats", "ark:their_likes")
    theirs = dict(read_table("ark:their_likes"))
    for key, values in read_table("ark:our_likes"):
        assert values == pytest.approx(theirs.pop(key), abs=1e-3)
    assert not theirs

    kaldi("gmm-global-acc-stats", "ours", "ark:feats", "acc")
    kaldi("gmm-global-est", "ours", "acc", "theirs")
    tool("gmm-train", "--start", "ours", "--iterations", 1, "ark:feats", "next")
    for found, expected in zip(*(read_dubm(tmp_path / n) for n in ("next", "theirs")), strict=True):
        assert found == pytest.approx(expected, abs=2e-3)


def rounded_otherwise(frames):
    """Return the frames as another BLAS kernel might have computed them."""
    return frames * np.random.default_rng(0).normal(1, 3e-7, frames.shape).astype("f")


def test_rounding_in_the_features_stays_rounding_in_the_ubm():
    rng = np.random.default_rng(7)
    frames = np.tanh(rng.normal(size=(30_000, 8)) @ rng.normal(size=(8, 40))).astype("f")
    frames += rng.normal(0, 0.3, frames.shape)
    one, other = (
        train_ubm(UbmOptions(num_gauss=100), data_set(each), 0)
        for each in (frames, rounded_otherwise(frames))
    )
    assert other.means == pytest.approx(one.means, abs=2e-3)


def test_rounding_in_the_features_stays_rounding_in_clients():
    rng = np.random.default_rng(8)
    clients = [draw(mixture(rng, 3, 16), 1000, rng) for _ in range(20)]
    one, other = (
        train_clients(each, 16, 10, 0.01)["means"]
        for each in (clients, [rounded_otherwise(frames) for frames in clients])
    )
    assert other == pytest.approx(one, abs=0.01)
