"""Bandwidth of signals whose band is known by construction, and of real speech."""

import numpy as np
import pytest
import soundfile
from support import SHARED, needs_shared

from svkit.frontend.bandwidth import measure_bandwidth


def voice(rate=16000, seconds=3.0, top=np.inf, corner=500.0):
    """Bursts of noise that fall 6 dB an octave above `corner`, and stop dead at `top`."""
    size = round(rate * seconds)
    bursts = np.random.default_rng(0).standard_normal(size)
    bursts *= 1.05 + np.sin(2 * np.pi * 3 * np.arange(size) / rate)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    samples = np.fft.irfft(np.fft.rfft(bursts) * (hertz <= top) / np.hypot(1, hertz / corner), size)
    return (0.1 * samples / samples.std()).astype(np.float32)


def mu_law(samples):
    steps = np.round(np.log1p(255 * np.abs(samples)) / np.log(256) * 127) / 127
    return np.sign(samples) * (256**steps - 1) / 255


@pytest.mark.parametrize(
    ("rate", "top"), [(8000, 3400), (16000, 3400), (16000, 5500), (16000, 7200), (44100, 4000)]
)
@pytest.mark.parametrize("seconds", [0.5, 30])
def test_finds_the_edge(rate, top, seconds):
    assert measure_bandwidth(voice(rate, seconds, top), rate) == pytest.approx(top, abs=130)


@pytest.mark.parametrize(
    "spoil",
    [
        mu_law,
        lambda x: np.round(x * 128) / 128,
        lambda x: np.round(x * 300) / 32768,
        lambda x: x + 0.3,
        lambda x: x + 0.01 * np.sin(2 * np.pi * 6030 / 16000 * np.arange(len(x))),
        lambda x: np.r_[np.zeros(80000), x],
    ],
    ids=["mu-law", "8 bits", "faint", "offset", "whistle", "digital silence"],
)
def test_sees_through_what_lies_above_the_edge(spoil):
    assert measure_bandwidth(spoil(voice(top=3700)), 16000) == pytest.approx(3700, abs=200)


def test_finds_an_edge_under_noise_that_has_its_own():
    samples = voice(top=3700) + 0.02 * voice(top=7200, corner=np.inf)[::-1]
    assert measure_bandwidth(samples, 16000) == pytest.approx(3700, abs=200)


def test_a_band_ends_where_it_sinks_into_white_noise():
    hiss = np.random.default_rng(1).normal(0, 0.01, 160000)
    samples = voice(seconds=10, top=3700, corner=50) + hiss
    assert 2500 <= measure_bandwidth(samples, 16000) <= 3900


@pytest.mark.parametrize("gain", [1, 1e-6])
@pytest.mark.parametrize("corner", [50, 500, np.inf])
def test_a_dull_or_quiet_voice_has_the_full_band(corner, gain):
    assert measure_bandwidth(gain * voice(corner=corner), 16000) == 8000


@pytest.mark.parametrize("size", [0, 100, 16000])
@pytest.mark.parametrize("rate", [100, 8000, 11025])
def test_no_evidence_gives_the_nominal_band(size, rate):
    assert measure_bandwidth(np.zeros(size, np.float32), rate) == rate / 2


@needs_shared
@pytest.mark.parametrize(
    ("folder", "low", "high"), [("background", 7000, 8000), ("eval-lowpass", 5500, 6000)]
)
def test_real_speech(folder, low, high):
    for path in sorted((SHARED / "speech/librispeech" / folder).rglob("*.mp3"))[::40]:
        assert low <= measure_bandwidth(*soundfile.read(path, dtype="float32")) <= high, path
