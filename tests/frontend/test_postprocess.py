"""RASTA, deltas, normalisation and warping against direct formulas, at any length."""

import numpy as np
import pytest
import scipy.signal
import scipy.stats
from frontend.material import front_end, utterance
from numpy.testing import assert_allclose, assert_array_equal

from svkit.errors import SvkitError, UnusableError
from svkit.frontend.dynamics import rasta
from svkit.frontend.normalise import standardise, warp


def random_features(count, dim=3):
    return np.random.default_rng(count).normal(5, 2, (count, dim)).astype(np.float32)


@pytest.mark.parametrize(
    ("count", "window"),
    [(1, 301), (2, 301), (90, 301), (250, 301), (2200, 301), (99, 11), (99, 12), (600, 501)],
)
def test_sliding_warp(count, window):
    features = random_features(count)
    features[:, 1] = features[:, 1].round()
    features[:, 2] = 7
    probabilities = []
    for t, frame in enumerate(features):
        near = features[max(0, t - window // 2) : t + window // 2 + 1]
        probabilities.append(((near < frame).sum(0) + (near == frame).sum(0) / 2) / len(near))
    warped = warp(features, window)
    assert_allclose(warped, scipy.stats.norm.ppf(probabilities), atol=1e-6)
    assert_array_equal(warp(features, window, compiled=True), warped)


@pytest.mark.parametrize("count", [1, 500])
def test_whole_warp(count):
    features = random_features(count)
    features[:, 1] = features[:, 1].round()
    ranks = scipy.stats.rankdata(features.astype(np.float64), axis=0)
    assert_allclose(warp(features), scipy.stats.norm.ppf((ranks - 0.5) / count), atol=1e-6)


@pytest.mark.parametrize(("count", "window"), [(50, 0), (50, 300), (2100, 30)])
def test_mean_and_variance_normalisation(count, window):
    features = random_features(count)
    size = min(window or count, count)
    starts = [min(max(t - size // 2, 0), count - size) for t in range(count)]
    windows = np.array([features[start : start + size] for start in starts], np.float64)
    centred = features - windows.mean(axis=1)
    assert_allclose(standardise(features, window), centred, atol=1e-5)
    expected = centred / windows.std(axis=1)
    assert_allclose(standardise(features, window, variance=True), expected, atol=1e-5)


@pytest.mark.parametrize("count", [1, 3, 64, 65, 700])
def test_rasta(count):
    features = random_features(count)
    rested = np.pad(features - features[0], ((0, 2), (0, 0)), "edge")
    sloped = scipy.signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1], rested, axis=0)[2:]
    expected = scipy.signal.lfilter([1], [1, -0.98], sloped, axis=0)
    assert_allclose(rasta(features, 0.98), expected, atol=1e-4)
    assert_allclose(rasta(features + 3, 0.98), expected, atol=1e-4)


def test_deltas_see_unbroken_time_and_normalisation_sees_what_the_conf_says():
    ramp = np.arange(40, dtype=np.float32)[:, None]
    speech = np.isin(ramp[:, 0], [5, 6, 30, 31])
    for over, mean in (("speech", 18), ("all", 19.5)):
        ours = front_end(postprocess={"normalise_over": over, "normalise_deltas": False})
        assert_allclose(ours.finish(ramp, speech), [[t - mean, 1] for t in (5, 6, 30, 31)], 1e-6)


@pytest.mark.parametrize(("deltas", "dim"), [(1, 33), (2, 49)])
def test_techila_has_the_papers_dimensions(deltas, dim):
    ours = front_end("techila", postprocess={"deltas": deltas})
    static, vad_inputs = ours.analyse(utterance(8000))
    frames = ours.finish(static, ours.detect(vad_inputs)[0])
    assert frames.shape[1] == dim
    unselected = ours.finish(static, np.ones(len(static), bool))
    assert_allclose(unselected[:, :17].std(axis=0), 1, atol=0.1)


@pytest.mark.parametrize("normalise", ["none", "mean", "variance", "warp"])
@pytest.mark.parametrize("edges", ["pad", "repeat"])
def test_any_length_and_a_constant_feature_give_finite_frames(normalise, edges):
    settings = {"normalise": normalise, "delta_edges": edges, "norm_window": 10}
    ours = front_end(postprocess=settings | {"deltas": 2, "rasta": True})
    for count in (1, 2, 4, 5, 30):
        static = random_features(count)
        static[:, 0] = 0.1
        untouched = static.copy()
        frames = ours.finish(static, np.ones(count, bool))
        assert (frames.shape, frames.dtype) == ((count, 9), np.float32)
        assert np.isfinite(frames).all()
        assert not frames[:, 0].any()
        assert_array_equal(static, untouched)


@pytest.mark.parametrize(
    ("static", "speech", "reason"),
    [
        (np.ones((5, 3)), np.ones(4), "5 frames of features but 4"),
        (np.ones((5, 3)), np.zeros(5), "no speech"),
        (np.ones((0, 0)), np.ones(0), "shape"),
        (np.full((5, 3), np.inf), np.ones(5), "finite"),
    ],
)
def test_bad_outside_features_are_refused(static, speech, reason):
    with pytest.raises(UnusableError, match=reason):
        front_end().finish(static, speech)


def test_types_cannot_be_picked_from_outside_features():
    with pytest.raises(SvkitError, match=r"postprocess\.use"):
        front_end(postprocess={"use": ["mfcc"]}).finish(np.ones((5, 3)), np.ones(5))
