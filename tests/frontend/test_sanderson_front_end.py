"""Each numbered equation of Sanderson's (2002) front end and VAD, against a literal version."""

from functools import cache
from math import cos, log, pi

import numpy as np
import pytest
from frontend.material import cut, front_end, utterance
from numpy.testing import assert_allclose, assert_array_equal

from svkit.frontend.vad.parametric import unlike_noise

CENTRES = [300, 400, 500, 600, 700, 800, 900, 1000]
CENTRES += [1149, 1320, 1516, 1741, 2000, 2297, 2639, 3031, 3482]
N_S, N_F, K = 160, 17, 2
SAMPLES = utterance(8000)[:9600]
FRAMES = cut(SAMPLES, N_S, 80)
EVERY = np.ones(len(FRAMES), bool)


@cache
def log_energies():
    h = [0.54 - 0.46 * cos(2 * pi * (i - 1) / (N_S - 1)) for i in range(1, N_S + 1)]  # Eq. 2.
    corners, hertz = [200, *CENTRES, 4000], np.arange(1025) * 8000 / 2048
    filters = [np.interp(hertz, corners[i : i + 3], [0, 1, 0]) for i in range(N_F)]
    rows = []
    for s in FRAMES:
        spectrum = np.abs(np.fft.fft(s * h, 2048)[:1025]) ** 2  # Eq. 1.
        rows.append([log(f @ spectrum) for f in filters])  # Eqs. 3, 4 and 7.
    return np.array(rows)


@cache
def cepstra():
    def g(e_log, i):  # Eqs. 5, 6 and 8.
        angles = [pi * (i - 1) * (2 * j - 1) / (2 * N_F) for j in range(1, N_F + 1)]
        return sum(e * cos(angle) for e, angle in zip(e_log, angles, strict=True)) / N_F

    return np.array([[g(e_log, i) for i in range(2, N_F + 1)] for e_log in log_energies()])  # 9.


def cms(x):
    mean = sum(x) / len(x)  # Eq. 19.
    return np.array([x_i - mean for x_i in x])  # Eq. 23.


def delta(x):
    ks = range(-K, K + 1)
    inner = [
        sum(k * x[i + k] for k in ks) / sum(k * k for k in ks) for i in range(K, len(x) - K)
    ]  # Eq. 24.
    return np.array([inner[0]] * K + inner + [inner[-1]] * K)  # Eqs. 26 and 27.


@cache
def macvs():
    rows = []
    for s in FRAMES:
        r = [s[: N_S - k] @ s[k:] / N_S for k in range(N_S)]  # Eq. 28.
        parts = [(20, 42), (42, 64), (64, 86), (86, 108), (108, 129)]  # 2.5 to 16 ms.
        rows.append([max(r[k] / r[0] for k in range(*part)) for part in parts])
    return np.array(rows)


def test_filter_energies():
    ours = front_end("sanderson", features={"types": ["fbank"]})
    assert_allclose(ours.analyse(SAMPLES)[0], log_energies(), atol=1e-3)


@pytest.mark.parametrize(
    "name", ["MFCC", "CMS", "MACV", "MFCC+d", "MFCC+d+MACV", "CMS+d", "CMS+d+MACV"]
)
def test_the_seven_feature_sets_come_from_one_static_matrix(name):
    parts = name.split("+")
    types = [t for t, wanted in (("mfcc", parts[0] != "MACV"), ("macv", "MACV" in parts)) if wanted]
    settings = {"deltas": int("d" in parts), "normalise": "mean" if "CMS" in parts else "none"}
    literal = {"MFCC": cepstra(), "CMS": cms(cepstra()), "MACV": macvs(), "d": delta(cepstra())}
    expected = np.hstack([literal[p] for p in literal if p in parts])  # Eq. 25, deltas last.

    alone = front_end("sanderson", features={"types": types}, postprocess=settings)
    picked = front_end(
        "sanderson",
        features={"types": ["mfcc", "ssc", "macv"]},
        postprocess=settings | {"use": types},
    )
    for ours in (alone, picked):
        assert_allclose(ours.finish(ours.analyse(SAMPLES)[0], EVERY), expected, atol=1e-4)


def test_cms_removes_a_channel():  # Eqs. 10-22.
    ours = front_end("sanderson", postprocess={"normalise": "mean"})
    source = np.random.default_rng(0).normal(0, 0.1, len(SAMPLES))
    clean = ours.analyse(source)[0]
    filtered = ours.analyse(np.convolve(source, [0.5, 0.3])[:-1])[0]
    left = ours.finish(filtered, EVERY) - ours.finish(clean, EVERY)
    assert np.abs(left).mean() < 0.15 * np.abs(filtered - clean).mean()


def test_parametric_vad():
    x = cepstra()
    mean, variance = x[:10].mean(axis=0), x[:10].var(axis=0)
    scale = (2 * pi) ** (16 / 2) * np.prod(variance) ** 0.5
    log_p = [-0.5 * np.sum((x_i - mean) ** 2 / variance) - log(scale) for x_i in x]  # Eq. 32.
    l_noise = sum(log_p[:10]) / 10  # Eq. 42.
    expected = [value < l_noise / 3 for value in log_p]  # Eq. 41.

    # The VAD has the paper's cepstra, whatever the model's features are.
    for features in ({}, {"types": ["macv"]}, {"dct": "orthonormal", "preemphasis": 0.97}):
        ours = front_end("sanderson", features=features)
        vad_inputs = ours.analyse(SAMPLES)[1]
        assert unlike_noise(vad_inputs["cepstra"], 10)[1] == pytest.approx(l_noise, abs=1e-3)
        assert_array_equal(ours.detect(vad_inputs)[0], expected)
        assert ours.detect(vad_inputs)[1] is None
