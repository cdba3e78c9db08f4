"""`compute_features`: what front ends share, and recordings too long to hold in memory."""

import tracemalloc

import numpy as np
import pytest
import soundfile
from frontend.material import front_end, utterance
from numpy.testing import assert_allclose, assert_array_equal

from svkit import long_arrays
from svkit.audio import streams
from svkit.audio.reader import Audio, AudioSource
from svkit.frontend import distort, normalise, postprocess, spectrum
from svkit.frontend.distort import Distortion
from svkit.frontend.recording import Wanted, compute_features

AUDIO = Audio(utterance(), 16000)
WIDE = front_end(features={"high_freq": 7000, "num_filters": 60})
MIDDLE = front_end(features={"high_freq": 5600, "num_filters": 48})
NARROW = front_end(features={"sample_rate": 8000})


def compute(source, *wanted):
    return compute_features(source, wanted, read_rate=16000, distortion_rate=16000)


def test_bands_share_one_spectrum_and_equal_front_ends_one_result(monkeypatch):
    calls, power = [], spectrum._Transform.power
    monkeypatch.setattr(spectrum._Transform, "power", lambda *a: calls.append(1) or power(*a))
    alone = [compute(AUDIO, Wanted(each)).static[0].features for each in (WIDE, MIDDLE, NARROW)]
    separately = len(calls)
    found = compute(AUDIO, *map(Wanted, (WIDE, NARROW, MIDDLE, WIDE))).static
    assert 3 * (len(calls) - separately) == 2 * separately
    assert found[0].features is found[3].features
    for index, expected in zip((0, 2, 1), alone, strict=True):
        assert_array_equal(found[index].features, expected)


def test_a_missing_band_and_a_fault_concern_only_their_own_features():
    telephone = Distortion(high_freq=3400)
    wanted = Wanted(WIDE, 6000, telephone), Wanted(WIDE), Wanted(NARROW, 0, telephone)
    hiss = np.random.default_rng(0).normal(0, 0.1, len(utterance())).astype(np.float32)
    lacking, clean, narrow = compute(Audio(hiss, 16000), *wanted).static
    assert (lacking.features, lacking.fault, lacking.bandwidth) == (None, None, 3400)
    assert len(clean.features) == len(narrow.features) == 338
    slow = front_end(features={"frame_length_ms": 100})
    fits, too_long = compute(Audio(utterance()[:1000], 16000), Wanted(WIDE), Wanted(slow)).static
    assert len(fits.features) == 4 and "too short" in str(too_long.fault)


def as_if_long(monkeypatch):
    monkeypatch.setattr(long_arrays, "MAX_HELD_BYTES", 100)
    monkeypatch.setattr(long_arrays, "PIECE_BYTES", 7000)
    monkeypatch.setattr(streams, "BLOCK_SAMPLES", 9001)
    monkeypatch.setattr(distort, "_CHUNK", 5003)
    monkeypatch.setattr(normalise, "_CHUNK", 37)
    monkeypatch.setattr(postprocess, "_CHUNK", 37)


@pytest.mark.parametrize(
    "distortion",
    [
        None,
        Distortion(speed=1.1, rt60=0.1, noise="car"),
        Distortion(noise="babble", talkers=2, low_freq=300, high_freq=3400),
    ],
)
def test_pieces_on_disk_give_what_the_whole_gives(tmp_path, monkeypatch, distortion):
    soundfile.write(tmp_path / "a.flac", utterance(44100), 44100)
    source, noises = AudioSource(str(tmp_path / "a.flac")), [utterance(seed=1)[:20000]]
    wanted = [Wanted(each, 0, distortion, noises) for each in (NARROW, front_end("sanderson"))]
    whole = compute(source, *wanted)
    as_if_long(monkeypatch)
    pieced = compute(source, *wanted)
    assert pieced.digest == whole.digest
    for ours, expected in zip(pieced.static, whole.static, strict=True):
        assert ours.bandwidth == expected.bandwidth
        assert_allclose(ours.features, expected.features, atol=0.02 if distortion else 0)


@pytest.mark.parametrize("over", ["speech", "all"])
@pytest.mark.parametrize(
    "settings",
    [
        {"normalise": "none", "deltas": 3, "use": ["mfcc"]},
        {"deltas": 2, "delta_edges": "repeat", "rasta": True, "no_normalise": ["energy"]},
        {"normalise": "variance"},
        {"normalise": "variance", "norm_window": 50, "normalise_deltas": False},
        {"norm_window": 50, "no_deltas": ["energy"]},
        {"normalise": "warp", "deltas": 0},
        {"normalise": "warp", "deltas": 0, "norm_window": 21},
    ],
)
def test_finishing_in_pieces_leaves_no_seams(monkeypatch, settings, over):
    ours = front_end(postprocess=settings | {"normalise_over": over})
    static, vad_inputs = ours.analyse(utterance())
    static, speech = static[:334], ours.detect(vad_inputs)[0][:334]  # The last piece has one frame.
    whole = ours.finish(static, speech)
    as_if_long(monkeypatch)
    assert_allclose(ours.finish(static, speech), whole, atol=1e-4)


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(long_arrays, "MAX_HELD_BYTES", 1 << 20)
    monkeypatch.setattr(long_arrays, "PIECE_BYTES", 1 << 18)
    ours, peaks = front_end("ivector"), []
    for minutes in (2, 8):
        soundfile.write(tmp_path / "a.wav", np.resize(utterance(), minutes * 960000), 16000)
        tracemalloc.start()
        wanted = Wanted(ours), Wanted(NARROW, 0, Distortion(noise="white", high_freq=3400))
        found = compute(AudioSource(str(tmp_path / "a.wav")), *wanted).static[0]
        frames = ours.finish(found.features, np.ones(len(found.features), bool))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert frames.shape == (minutes * 6000, 72)
    assert peaks[1] < peaks[0] + 2e6
