"""The feature types that Kaldi lacks, against direct formulas; and the settings' checks."""

import re
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from frontend.material import cut, front_end, utterance
from numpy.testing import assert_allclose, assert_array_equal

from svkit.errors import SvkitError, UnusableError
from svkit.frontend import FEATURE_TYPES, frames
from svkit.frontend.frames import Extractor

PLAIN = {"sample_rate": 8000, "preemphasis": 0, "window": "hamming", "low_freq": 200, "lifter": 0}
HERTZ = np.arange(129) * 8000 / 256


def spectra(samples):
    rows = cut(samples, 200, 80)
    return np.abs(np.fft.rfft((rows - rows.mean(axis=1, keepdims=True)) * np.hamming(200), 256))


def mel(hertz):
    return 2595 * np.log10(1 + hertz / 700)


def triangles(axis, corners):
    count = len(corners) - 2
    return np.array([np.interp(axis, corners[i : i + 3], [0, 1, 0]) for i in range(count)]).T


@pytest.mark.parametrize(("spectrum", "exponent"), [("power", 2), ("magnitude", 1)])
def test_lfcc_and_subband_centroids(spectrum, exponent):
    ours = front_end(features=PLAIN | {"types": ["lfcc", "ssc"], "spectrum": spectrum})
    static, power = ours.analyse(utterance(8000))[0], spectra(utterance(8000)) ** exponent
    energies = power @ triangles(HERTZ, np.linspace(200, 4000, 25))
    expected = scipy.fft.dct(np.log(energies), norm="ortho")[:, 1:13]
    assert_allclose(static[:, :12], expected, atol=1e-3)
    filters = triangles(mel(HERTZ), np.linspace(mel(200), mel(4000), 25))
    assert_allclose(1000 * static[:, 12:], (power * HERTZ) @ filters / (power @ filters), atol=0.1)


def test_zcpa_across_blocks(monkeypatch):
    monkeypatch.setattr(frames, "_BLOCK_SAMPLES", 2000)
    settings = {"types": ["zcpa"], "num_ceps": 9, "zcpa": {"bands": 4, "bins": 10}}
    samples = utterance(8000)[3000:7000]
    static = front_end(features=PLAIN | settings).analyse(samples)[0]

    corners = 700 * (10 ** (np.linspace(mel(200), mel(4000), 6) / 2595) - 1)
    histograms = np.zeros((len(static), 10))
    centres = 80 * np.arange(len(static)) + 99.5
    for low, centre, high in zip(corners, corners[1:], corners[2:], strict=False):
        band = [low, min(high, 3999.9999)]
        taps = scipy.signal.firwin(
            65, band, pass_zero=False, window="blackman", scale=False, fs=8000
        )
        taps -= taps.sum() * np.blackman(65) / np.blackman(65).sum()
        y = 32768 * np.convolve(np.pad(samples, 1000, "symmetric"), taps, "same")
        ups = [n for n in range(len(y) - 1) if y[n] < 0 <= y[n + 1]]
        window = 30 * 8000 / centre
        for pair in pairwise(ups):
            first, second = (n + y[n] / (y[n] - y[n + 1]) - 1000 for n in pair)
            place = 10 * (mel(8000 / (second - first)) - mel(200)) / (mel(4000) - mel(200))
            if 0 <= place < 10:
                inside = (centres - window / 2 <= first) & (second <= centres + window / 2)
                vote = np.log(1 + y[pair[0] : pair[1] + 1].max()) * (second - first) / window
                histograms[inside, int(place)] += vote
    assert_allclose(static, scipy.fft.dct(histograms, norm="ortho")[:, 1:], atol=1e-3)


@pytest.mark.parametrize("conf", [None, "sanderson"])
def test_every_type_is_finite_on_silence_offsets_and_pure_tones(conf):
    ours = front_end(conf, features={"types": list(FEATURE_TYPES)})
    tone = np.sin(np.arange(3000) * np.pi / 4)
    static = ours.analyse(
        np.concatenate((np.zeros(3000), np.full(3000, 0.3), tone, np.sign(tone)))
    )[0]
    assert np.abs(static).max() < 1000


def test_gain_and_dc_offset_leave_cepstra_alone():
    ours, samples = front_end(), utterance()
    static = ours.analyse(samples)[0]
    assert_allclose(ours.analyse(samples + 0.25)[0], static, atol=0.01)
    quiet = ours.analyse(samples / 100)[0]
    assert_allclose(quiet[:, 1:], static[:, 1:], atol=0.01)
    assert_allclose(quiet[:, 0], static[:, 0] - np.log(1e4), atol=1e-4)


def test_blocks_leave_no_seams(monkeypatch):
    ours = front_end(features={"types": ["energy", "mfcc", "macv"], "snip_edges": False})
    whole, vad_inputs = ours.analyse(utterance())
    monkeypatch.setattr(frames, "_BLOCK_SAMPLES", 9000)
    assert_allclose(ours.analyse(utterance())[0], whole, atol=5e-3)
    assert_array_equal(ours.vad_only().analyse(utterance())[1]["energy"], vad_inputs["energy"])


def zero_crossing_rate(options):
    return Extractor(1, lambda block: np.diff(block.frames < 0).mean(axis=1, keepdims=True))


def test_a_new_type_is_one_function_and_one_registration(monkeypatch):
    monkeypatch.setitem(FEATURE_TYPES, "zcr", f"{__name__}:zero_crossing_rate")
    ours = front_end(features={"types": ["mfcc", "zcr"]}, postprocess={"no_deltas": ["zcr"]})
    static, vad_inputs = ours.analyse(utterance())
    assert ours.finish(static, ours.detect(vad_inputs)[0]).shape[1] == 12 + 1 + 12


@pytest.mark.parametrize(
    ("samples", "reason"),
    [(np.ones(160), "too short: 10 ms"), (np.full(900, np.nan), "not finite"), ([], "too short")],
)
def test_unusable_signals_are_refused_with_the_reason(samples, reason):
    with pytest.raises(UnusableError, match=reason):
        front_end().analyse(samples)[0]


@pytest.mark.parametrize(
    ("sections", "named"),
    [
        ({"features": {"types": ["pncc"]}}, "features.types names 'pncc'"),
        ({"features": {"types": ["plp"], "plp": {"order": 8}}}, "features.plp.order"),
        ({"features": {"types": []}}, "features.types is empty"),
        ({"features": {"types": ["mfcc", "mfcc"]}}, "twice"),
        ({"features": {"fft_size": 256}}, "features.fft_size"),
        ({"features": {"high_freq": 9000}}, "features.high_freq"),
        ({"features": {"num_ceps": 23}}, "features.num_ceps"),
        ({"features": {"num_filters": 200}}, "features.num_filters"),
        ({"features": {"filter_edges": [0, 300, 200, 900]}}, "rising"),
        ({"features": {"filter_edges": [0, 200, 400, 900], "low_freq": 99}}, "features.low_freq"),
        ({"features": {"types": ["macv"], "frame_length_ms": 10}}, "features.macv"),
        ({"features": {"sample_rate": 6000}, "vad": {"method": "parametric"}}, "8000"),
        ({"postprocess": {"use": ["macv"]}}, "postprocess.use"),
        ({"postprocess": {"norm_window": 3}}, "not seconds"),
    ],
)
def test_impossible_settings_are_refused_when_the_conf_is_read(sections, named):
    with pytest.raises(SvkitError, match=re.escape(named)):
        front_end(**sections)


def test_one_recording_needs_neither_numba_nor_scipy_signal():
    code = """
import sys, numpy as np
from svkit.system.lookup import load_conf
for name in ("techila", "sanderson", "ivector"):
    ours = load_conf(name, ["postprocess.rasta=true"]).subsystems[0].front_end
    static, vad_inputs = ours.analyse(np.sin(np.arange(30000.0) ** 1.1) * np.hanning(30000))
    ours.finish(static, ours.detect(vad_inputs)[0])
assert not {"numba", "scipy.signal", "scipy.stats", "scipy.fft"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
