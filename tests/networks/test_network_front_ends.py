"""Each network gets the front end that its toolkit publishes."""

import os

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile
from graphs import embedding, write_network
from numpy.testing import assert_allclose
from support import SHARED, needs_onnxruntime, needs_shared, slow

from svkit.errors import SvkitError
from svkit.io.trials import read_trials
from svkit.metrics.summary import compute_metrics
from svkit.system.fusion import Fusion
from svkit.system.lookup import load_conf
from svkit.training.dataset import MemorySet

NETWORK = os.environ.get("SVKIT_TEST_NETWORK")
THREE_D = {
    "framework": "3d-speaker",
    "sample_rate": 16000,
    "normalize_samples": 1,
    "feature_normalize_type": "global-mean",
}
TITANET = {
    "framework": "nemo",
    "language": "English",
    "output_dim": 16,
    "sample_rate": 16000,
    "feature_normalize_type": "per_feature",
    "window_size_ms": 25,
    "window_stride_ms": 10,
    "window_type": "hann",
    "feat_dim": 80,
}
SPEAKERNET = TITANET | {"window_size_ms": 20, "feat_dim": 64}


def signal(seconds=2.0):
    """Return noise that fades to where the logs' floors matter, and digital silence."""
    noise = np.random.default_rng(0).normal(size=int(16000 * seconds))
    samples = noise * np.geomspace(0.2, 1e-5, len(noise))
    samples[9000:10000] = 0
    return samples.astype("f")


def subsystem(path, *assignments):
    return load_conf("onnx", [f"onnx.model={path}", *assignments]).subsystems[0]


def frames_of(system, samples):
    static, vad_inputs = system.front_end.analyse(samples)
    return system.front_end.finish(static, system.front_end.detect(vad_inputs)[0])


def embed(system, recordings, training=()):
    data = MemorySet(training, [{"frames": frames_of(system, samples)} for samples in training])
    family = system.family(system.options, system.family.train(system.options, data, 0))
    found = family.accumulate([frames_of(system, samples) for samples in recordings])
    return np.array([item["vector"] for item in found])


def kaldi_fbank(samples, window, rate=16000):
    """Return what torchaudio's `kaldi.fbank` gives, which both toolkits call, less its mean."""
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.frame_opts.samp_freq, options.mel_opts.num_bins = rate, 80
    online = knf.OnlineFbank(options)
    online.accept_waveform(rate, samples.tolist())
    frames = np.array([online.get_frame(i) for i in range(online.num_frames_ready)])
    return frames - frames.mean(axis=0)


def by_sherpa(path, samples):
    import sherpa_onnx

    settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(path))
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(settings)
    stream = extractor.create_stream()
    stream.accept_waveform(16000, samples)
    stream.input_finished()
    return np.array(extractor.compute(stream))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("metadata", "window", "scale"),
    [
        ({"framework": "wespeaker", "normalize_samples": 0}, "hamming", 32768),
        ({"framework": "WeSpeaker", "sample_rate": 32000}, "hamming", 32768),
        (THREE_D, "povey", 1),
        (THREE_D | {"normalize_samples": 0}, "povey", 32768),
    ],
)
def test_wespeaker_and_3d_speaker_get_their_filter_banks(metadata, window, scale, tmp_path):
    system = subsystem(write_network(tmp_path / "net.onnx", **metadata))
    expected = kaldi_fbank(scale * signal(), window, metadata.get("sample_rate", 16000))
    assert_allclose(frames_of(system, signal()), expected, atol=5e-3)


@slow  # librosa compiles for a quarter of a minute when it is first imported.
@pytest.mark.parametrize("metadata", [TITANET, SPEAKERNET])
@pytest.mark.parametrize("seconds", [0.7075, 9.0061])
def test_nemo_gets_its_mel_spectrogram(metadata, seconds, tmp_path):
    import librosa

    samples, length = signal(seconds), 16 * metadata["window_size_ms"]
    mels = librosa.feature.melspectrogram(
        y=np.append(samples[0], samples[1:] - 0.97 * samples[:-1]),
        sr=16000,
        n_fft=512,
        hop_length=160,
        win_length=length,
        window=np.hanning(length),
        pad_mode="reflect",
        n_mels=metadata["feat_dim"],
    )
    logs = np.log(mels.T + 2**-24)
    expected = (logs - logs.mean(axis=0)) / (logs.std(axis=0, ddof=1) + 1e-5)
    system = subsystem(write_network(tmp_path / "net.onnx", **metadata))
    assert_allclose(system.front_end.analyse(samples)[0], logs, atol=1e-3)
    assert_allclose(frames_of(system, samples), expected, rtol=1 / len(logs), atol=1e-3)
    assert_allclose(embed(system, [samples])[0], embedding(expected), rtol=1 / len(logs))


@needs_onnxruntime
@pytest.mark.parametrize("metadata", [TITANET, SPEAKERNET])
def test_a_nemo_graph_is_fed_as_sherpa_onnx_feeds_it(metadata, tmp_path):
    path = write_network(tmp_path / "net.onnx", **metadata)
    samples = np.random.default_rng(0).normal(0, 0.1, 80000).astype("f")
    # Its frames lie elsewhere, and its filters end at 7.6 kHz.
    later = samples[8 * metadata["window_size_ms"] :]
    ours = embed(subsystem(path, "features.high_freq=7600"), [later])[0]
    assert_allclose(ours, by_sherpa(path, samples), rtol=0.01)


def test_a_graph_that_says_nothing_needs_the_conf_to_say_it(tmp_path):
    path = write_network(tmp_path / "net.onnx")
    for assignments in ([], ["features.num_filters=80"]):
        with pytest.raises(SvkitError, match=r"net\.onnx has no metadata.*onnx\.framework=NAME"):
            subsystem(path, *assignments)
    named = subsystem(path, "onnx.framework=3d-speaker")
    assert_allclose(frames_of(named, signal()), kaldi_fbank(signal(), "povey"), atol=5e-3)
    spelt = subsystem(path, "features.types=[fbank_unit]", "features.window=povey")
    assert spelt.front_end == named.front_end


def test_a_conf_that_overrides_the_metadata_is_told_so(tmp_path, caplog):
    path = write_network(tmp_path / "net.onnx", **THREE_D)
    subsystem(path, "vad.method=energy", "features.window=povey")
    assert not caplog.text
    assert subsystem(path, "features.window=hann").front_end.features.window == "hann"
    assert 'features.window: "povey" -> "hann"' in caplog.text


def test_a_copy_of_the_default_network_needs_no_metadata(tmp_path):
    path = write_network(tmp_path / "voxceleb_resnet34_LM.onnx")
    expected = kaldi_fbank(32768 * signal(), "hamming")
    for system in (subsystem(path), subsystem(tmp_path), load_conf("onnx").subsystems[0]):
        assert_allclose(frames_of(system, signal()), expected, atol=5e-3)


@pytest.mark.parametrize(
    ("metadata", "assignments", "message"),
    [
        ({"framework": "speechbrain"}, [], "is from 'speechbrain', unknown"),
        (THREE_D, ["onnx.framework=nemo"], "says 3d-speaker; remove the key"),
        (TITANET | {"feature_normalize_type": "all_features"}, [], "set postprocess.normalise"),
        (THREE_D | {"sample_rate": "fast"}, [], "metadata of net.onnx gives no usable front end"),
    ],
)
def test_metadata_that_cannot_be_followed_is_refused(metadata, assignments, message, tmp_path):
    with pytest.raises(SvkitError, match=message):
        subsystem(write_network(tmp_path / "net.onnx", **metadata), *assignments)


def test_a_file_that_is_no_graph_is_refused_before_any_work(tmp_path):
    path = write_network(tmp_path / "net.onnx", **THREE_D)
    for content in (
        path.read_bytes()[:300],
        b"",
        b"version https://git-lfs",
        b"\x08" + b"\xff" * 99,
    ):
        path.write_bytes(content)
        with pytest.raises(SvkitError, match="is not an ONNX file, or is cut short"):
            subsystem(path)


@needs_onnxruntime
@needs_shared
@pytest.mark.skipif(not NETWORK, reason="set SVKIT_TEST_NETWORK; see docs/networks.md")
def test_the_real_network_keeps_its_accuracy():
    folders = sorted(
        path for path in (SHARED / "speech/commonvoice/eval").iterdir() if path.is_dir()
    )
    pairs = [sorted(folder.rglob("*.mp3"))[:2] for folder in folders]
    files = [file for pair in pairs if len(pair) == 2 for file in pair][:60]
    recordings = [soundfile.read(file, dtype="float32")[0] for file in files]
    vectors = unit(embed(subsystem(NETWORK), recordings))
    scores = vectors[::2] @ vectors[1::2].T
    assert compute_metrics(scores.ravel(), np.eye(len(scores), dtype=bool).ravel()).eer < 0.04

    # An error rate on so few trials misses a small loss, which a drift of the embeddings shows.
    import onnxruntime

    published = onnxruntime.InferenceSession(NETWORK)
    inputs = [{"feats": kaldi_fbank(samples, "povey")[None]} for samples in recordings[:8]]
    expected = unit(np.array([published.run(None, each)[0][0] for each in inputs]))
    assert np.vecdot(vectors[:8], expected).min() > 0.9999
    rounded = embed(subsystem(NETWORK, "onnx.precision=int8"), recordings[:8], recordings[-16:])
    assert np.vecdot(unit(rounded), expected).mean() > 0.995
    # sherpa-onnx departs from 3D-Speaker's own front end in two settings. Its runtime also
    # pools a last, partial two seconds differently.
    like_sherpa = subsystem(NETWORK, "features.high_freq=7600", "features.snip_edges=false")
    (vector,) = unit(embed(like_sherpa, [recordings[0][:32000]]))
    assert vector @ unit(by_sherpa(NETWORK, recordings[0][:32000])) > 0.9999


@needs_onnxruntime
@needs_shared
@pytest.mark.skipif(not NETWORK, reason="set SVKIT_TEST_NETWORK; see docs/networks.md")
def test_the_real_network_separates_speakers_in_one_room():
    trials = read_trials(SHARED / "speech/emodb/trials")
    names = sorted({*trials.enrol_names, *trials.test_names})
    files = (SHARED / "speech/emodb/eval" / name for name in names)
    recordings = [soundfile.read(file, dtype="float32")[0] for file in files]
    vectors = unit(embed(subsystem(NETWORK), recordings))
    enrol, test = (np.searchsorted(names, side) for side in (trials.enrol_names, trials.test_names))
    scores = np.vecdot(vectors[enrol[trials.enrol]], vectors[test[trials.test]])
    # An export that ends in a ReLU, which the published network lacks, has 13%.
    assert compute_metrics(scores, trials.target).eer < 0.11


def test_fused_adds_the_network_to_every_band_of_the_default(tmp_path):
    path = write_network(tmp_path / "net.onnx", **THREE_D)
    fused, default = load_conf("fused", [f"onnx.model={path}"]), load_conf("default")
    *classical, network = fused.subsystems
    assert [(each.front_end, each.options, each.min_bandwidth) for each in classical] == [
        (each.front_end, each.options, each.min_bandwidth) for each in default.subsystems
    ]
    assert network.front_end == subsystem(path).front_end == load_conf("fused").front_end("network")
    rules = zip(Fusion.mean(fused.subsystems).rules, Fusion.mean(classical).rules, strict=True)
    for rule, without in rules:
        assert rule.weights.keys() == {*without.weights, "network"}
        assert 0.5 < rule.weights["network"] < 0.9
        assert sum(rule.weights.values()) == pytest.approx(1)
