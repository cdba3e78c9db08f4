"""Each distortion, measured on its output."""

import numpy as np
import pytest
import scipy.signal
from frontend.material import utterance
from numpy.testing import assert_allclose, assert_array_equal

from svkit.errors import SvkitError
from svkit.frontend.distort import Distortion, distort, refuse_snr_without_noise

SAMPLES = utterance(8000)
WHITE = np.random.default_rng(0).normal(0, 0.1, 80000).astype(np.float32)
OTHERS = [utterance(8000, 1)[:9000], np.zeros(500), np.tile(utterance(8000, 2), 2)]


def apply(samples, seed=0, noises=OTHERS, **settings):
    return distort(samples, 8000, Distortion(**settings), np.random.default_rng(seed), noises)


def level_db(samples, hertz):
    frequencies, power = scipy.signal.welch(samples, 8000, nperseg=400)
    return 10 * np.log10(np.interp(hertz, frequencies, power))


def test_the_default_and_a_null_snr_do_nothing():
    for settings in ({}, {"noise": "white", "snr_db": None}):
        assert not Distortion(**settings).active
        assert_array_equal(apply(SAMPLES, **settings), SAMPLES)


@pytest.mark.parametrize("noise", ["white", "car", "babble", "file"])
@pytest.mark.parametrize("snr_db", [28, -8])
def test_noise_is_seeded_and_has_the_stated_snr(noise, snr_db):
    settings = {"noise": noise, "snr_db": snr_db, "noise_file": "x" if noise == "file" else None}
    samples = SAMPLES + np.float32(0.1)
    noisy = apply(samples, **settings)
    assert noisy.dtype == np.float32
    assert 10 * np.log10(samples.var() / (noisy - samples).var()) == pytest.approx(snr_db, abs=0.01)
    assert_array_equal(apply(samples, **settings), noisy)
    assert not np.array_equal(apply(samples, seed=1, **settings), noisy)


def test_car_noise_falls_by_six_decibels_an_octave():
    low, high = level_db(apply(WHITE, noise="car", snr_db=0) - WHITE, [400, 1600])
    assert low - high == pytest.approx(12, abs=1.5)


def test_band_limits():
    hertz = [100, 500, 2000, 3200, 3700]
    gains = level_db(apply(WHITE, low_freq=300, high_freq=3400), hertz) - level_db(WHITE, hertz)
    assert_allclose(gains[1:4], 0, atol=0.1)
    assert max(gains[0], gains[4]) < -55
    assert np.abs(apply(SAMPLES, high_freq=3700) - SAMPLES).mean() < 0.02 * SAMPLES.std()
    assert_array_equal(apply(SAMPLES, high_freq=5500), SAMPLES)


def test_reverberation_decays_by_sixty_decibels_in_rt60_and_keeps_the_level():
    response = apply(np.eye(1, 8000)[0], rt60=0.5)
    drop = 10 * np.log10(response[1:801].var() / response[2001:2801].var())
    assert drop == pytest.approx(30, abs=1.5)
    assert apply(SAMPLES, rt60=0.5).std() == pytest.approx(SAMPLES.std(), rel=1e-4)


def test_speed_moves_pitch_and_length():
    faster = apply(np.sin(2 * np.pi * 1000 / 8000 * np.arange(8800)), speed=1.1)
    assert len(faster) == 8000
    assert np.abs(np.fft.rfft(faster)).argmax() == 1100


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"noise": "file"}, "noise_file"),
        ({"noise_file": "x"}, "noise is none"),
        ({"noise": "file", "noise_file": "hum.wav", "noises": [np.zeros(99)]}, "hum.wav"),
        ({"noise": "babble", "noises": []}, "babble"),
        ({"low_freq": 900, "high_freq": 800}, "low_freq"),
        ({"low_freq": 5000}, "leaves nothing"),
    ],
)
def test_impossible_distortions_are_refused(settings, named):
    with pytest.raises(SvkitError, match=named):
        apply(SAMPLES, **settings)


def test_an_snr_without_a_noise_is_refused():
    snr, white = {"test_distortion": {"snr_db": 15}}, {"test_distortion": {"noise": "white"}}
    stored = {"test_distortion": {"noise": "none", "snr_db": 15}}
    clean = {"test_distortion": {"snr_db": None}}
    for layers in ([stored], [white, snr], [stored, snr, white], [clean], [white, snr, stored]):
        refuse_snr_without_noise(layers)
    for layers in ([snr], [stored, snr], [{"calibration": {"copies": [{"snr_db": 5}]}}]):
        with pytest.raises(SvkitError, match=r"snr_db does nothing.*also set \S+\.noise"):
            refuse_snr_without_noise(layers)
