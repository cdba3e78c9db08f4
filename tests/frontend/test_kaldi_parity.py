"""Features, VAD and post-processing against kaldi-native-fbank and Kaldi's own programs."""

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile
from frontend.material import front_end, utterance
from numpy.testing import assert_allclose, assert_array_equal
from support import SHARED, kaldi, needs_kaldi, needs_shared

from svkit.io.archive import open_table, read_table


def native(options, samples, mfcc):
    theirs = knf.MfccOptions() if mfcc else knf.FbankOptions()
    frames, filters = theirs.frame_opts, theirs.mel_opts
    frames.dither, frames.samp_freq = 0, options.sample_rate
    frames.frame_length_ms, frames.frame_shift_ms = options.frame_length_ms, options.frame_shift_ms
    frames.snip_edges, frames.remove_dc_offset = options.snip_edges, options.remove_dc
    frames.preemph_coeff = options.preemphasis
    frames.window_type = options.window.replace("hann", "hanning")
    frames.round_to_power_of_two = options.fft_size is None
    filters.num_bins = options.num_filters
    filters.low_freq, filters.high_freq = options.low_freq, options.high_freq
    theirs.use_energy = "energy" in options.types
    if mfcc:
        theirs.num_ceps, theirs.cepstral_lifter = options.num_ceps + 1, options.lifter
    else:
        theirs.use_power = options.spectrum == "power"
    online = (knf.OnlineMfcc if mfcc else knf.OnlineFbank)(theirs)
    online.accept_waveform(options.sample_rate, (32768 * samples).tolist())
    online.input_finished()
    return np.array([online.get_frame(i) for i in range(online.num_frames_ready)])


@pytest.mark.parametrize(
    "features",
    [
        {},
        {"snip_edges": False, "num_filters": 30, "high_freq": 7600, "num_ceps": 23},
        {"types": ["mfcc"], "keep_c0": True, "lifter": 0, "window": "hann", "high_freq": -400},
        {"sample_rate": 8000, "window": "hamming", "preemphasis": 0, "remove_dc": False},
        {"sample_rate": 44100, "window": "blackman", "snip_edges": False},
        {"types": ["energy", "fbank"], "spectrum": "magnitude", "window": "rectangular"},
        {"types": ["fbank"], "fft_size": 400},
        {"types": ["fbank"], "frame_length_ms": 16, "frame_shift_ms": 21},
    ],
)
def test_static_features_match_kaldi_native_fbank(features):
    ours = front_end(features=features)
    samples = utterance(ours.features.sample_rate)
    expected = native(ours.features, samples, "mfcc" in ours.features.types)
    assert_allclose(ours.analyse(samples)[0], expected, atol=5e-3)


def test_onnx_conf_gives_the_networks_input():
    ours, samples = front_end("onnx"), utterance()
    theirs = front_end(features={"types": ["fbank"], "num_filters": 80, "window": "hamming"})
    expected = native(theirs.features, samples, mfcc=False)
    static, vad_inputs = ours.analyse(samples)
    frames = ours.finish(static, ours.detect(vad_inputs)[0])
    assert_allclose(frames, expected - expected.mean(axis=0), atol=2e-3)


@pytest.mark.parametrize("length", [400, 401, 479, 480, 560, 1000])
@pytest.mark.parametrize("snip_edges", [True, False])
def test_short_signals_are_framed_like_kaldis(length, snip_edges):
    ours, samples = front_end(features={"snip_edges": snip_edges}), utterance()[9000:][:length]
    assert_allclose(ours.analyse(samples)[0], native(ours.features, samples, True), atol=5e-3)


def run_kaldi(tmp_path, tool, *words):
    kaldi(tool, *words, f"ark:{tool}.ark", cwd=tmp_path)
    return dict(read_table(f"ark:{tmp_path / tool}.ark"))["a"]


def real_speech():
    path = min((SHARED / "speech" / "librispeech" / "eval").rglob("*.mp3"))
    return soundfile.read(path, dtype="float32")[0]


@needs_kaldi
@pytest.mark.parametrize("source", [utterance, pytest.param(real_speech, marks=needs_shared)])
def test_ivector_conf_matches_kaldis_pipeline(tmp_path, source):
    soundfile.write(tmp_path / "a.wav", source(), 16000, "PCM_16")
    (tmp_path / "wav.scp").write_text("a a.wav\n")
    sizes = "--dither=0 --high-freq=7600 --num-mel-bins=30 --num-ceps=24 --snip-edges=false"
    raw = run_kaldi(tmp_path, "compute-mfcc-feats", *sizes.split(), "scp:wav.scp")
    features = "ark:compute-mfcc-feats.ark"
    vad = run_kaldi(tmp_path, "compute-vad", "--vad-energy-threshold=5.5", features)
    run_kaldi(tmp_path, "add-deltas", "--delta-window=3", features)
    window = ("--center=true", "--cmn-window=300")
    normalised = run_kaldi(tmp_path, "apply-cmvn-sliding", *window, "ark:add-deltas.ark")

    ours = front_end("ivector")
    static, vad_inputs = ours.analyse(soundfile.read(tmp_path / "a.wav", dtype="float32")[0])
    speech, note = ours.detect(vad_inputs)
    assert_allclose(static, raw, atol=0.02)
    assert np.abs(static - raw).mean() < 2e-4
    assert_array_equal(speech, vad)
    assert note is None
    assert_allclose(ours.finish(raw, speech), normalised[speech], atol=1e-4)


@needs_kaldi
def test_sliding_variance_and_vad_context_match_kaldi(tmp_path):
    static = np.random.default_rng(0).normal(12, 4, (2500, 3)).astype(np.float32)
    with open_table(f"ark:{tmp_path}/in.ark") as table:
        table.write("a", static)
    window = ("--center=true", "--cmn-window=101", "--min-cmn-window=1", "--norm-vars=true")
    context = ("--vad-frames-context=2", "--vad-proportion-threshold=0.6")
    ours = front_end(
        vad={"method": "kaldi", "kaldi_context": 2},
        postprocess={"deltas": 0, "normalise": "variance", "norm_window": 101},
    )
    expected = run_kaldi(tmp_path, "apply-cmvn-sliding", *window, "ark:in.ark")
    assert_allclose(ours.finish(static, np.ones(2500, bool)), expected, atol=1e-5)
    expected = run_kaldi(tmp_path, "compute-vad", *context, "ark:in.ark")
    assert_array_equal(ours.detect({"energy": static[:, 0]})[0], expected)


@needs_kaldi
@pytest.mark.parametrize("source", [utterance, pytest.param(real_speech, marks=needs_shared)])
@pytest.mark.parametrize(
    ("features", "words"),
    [
        ({"types": ["energy", "plp"]}, ""),
        (
            {"types": ["plp"], "keep_c0": True, "num_ceps": 17, "num_filters": 30, "lifter": 0}
            | {"high_freq": 7000, "plp": {"order": 20, "power": 0.5}},
            "--use-energy=false --num-ceps=18 --num-mel-bins=30 --cepstral-lifter=0 "
            "--high-freq=7000 --lpc-order=20 --compress-factor=0.5",
        ),
    ],
)
def test_plp_matches_kaldis(tmp_path, source, features, words):
    soundfile.write(tmp_path / "a.wav", source(), 16000, "PCM_16")
    (tmp_path / "wav.scp").write_text("a a.wav\n")
    expected = run_kaldi(tmp_path, "compute-plp-feats", "--dither=0", *words.split(), "scp:wav.scp")
    samples = soundfile.read(tmp_path / "a.wav", dtype="float32")[0]
    assert_allclose(front_end(features=features).analyse(samples)[0], expected, atol=2e-3)
