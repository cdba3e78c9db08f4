"""Whole systems, from audio to final scores."""

import shutil

import numpy as np
import onnx
import pytest
import soundfile
from onnx import numpy_helper, parser
from pipeline import raw_scores, read_scores, read_table, results, score_values, stages, tool
from support import ROOT, needs_onnxruntime

from svkit import SpeakerStore, Verifier
from svkit.audio.reader import resample
from svkit.io.archive import open_table

# Embeddings come without audio, so that conf has no model file; it is tested below.
CONFS = sorted(path.stem for path in ROOT.glob("conf/*.yaml") if path.stem != "embedding")
SMALL = {
    "ivector": ["ubm.num_gauss=16", "ivector.rank=12"],
    "onnx": ["onnx.model=../net.onnx", "onnx.framework=wespeaker"],
}
SMALL["fused"] = SMALL["onnx"]
SMALL["ivector_speed"] = SMALL["ivector"]
GRAPH = """<ir_version: 8, opset_import: ["" : 13]>
net (float[batch, frames, 80] feats) => (float[batch, 16] embs) {
  projected = MatMul(feats, weights)
  sizes = Abs(projected)
  embs = ReduceMean <axes = [1], keepdims = 0> (sizes)
}"""


def settings(name, *assignments):
    return ["--config", name, *(word for each in assignments for word in ("--set", each))]


def from_model(exp, enrol_files, test_file):
    """Return the score that `svkit verify` gives, and for one file `svkit compare` too."""
    verifier = Verifier(exp / "model.svkit")
    store = SpeakerStore(exp / "speakers.db", verifier)
    store.enrol("someone", *enrol_files, replace=True, min_speech=0)
    score = store.verify("someone", test_file).score
    if len(enrol_files) == 1:
        assert verifier.compare(enrol_files[0], test_file).score == pytest.approx(score, abs=1e-5)
    return score


def assert_model_gives_the_scores(exp, every=97):
    data = exp.parent / "data"
    files = read_table(data / "test/wav.scp")
    aliases = data / "test/aliases"
    keys = read_table(aliases) if aliases.exists() else {}
    scores = list(read_scores(exp / "scores.txt").items())[::every]
    for names, expected in scores:
        first, second = (keys.get(name, name) for name in names)
        found = from_model(exp, [files[first]], files[second])
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)
    assert len(scores) >= 3


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[needs_onnxruntime] * (n in ("onnx", "fused"))) for n in CONFS],
)
def test_a_pair_alone_gets_its_score_in_the_list(name, voices, tmp_path):
    network = parser.parse_model(GRAPH)
    weights = np.random.default_rng(0).normal(size=(80, 16)).astype("f")
    network.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    onnx.save(network, tmp_path / "net.onnx")
    exp = stages(tmp_path / "work", ["--corpus", voices], *settings(name, *SMALL.get(name, ())))
    assert_model_gives_the_scores(exp)
    assert results(exp)["calibrated"]


@pytest.mark.parametrize(
    ("name", "method"), [("techila", "zt"), ("sanderson", "z"), ("isv", "t"), ("techila", "as")]
)
def test_the_model_file_normalises_as_the_recipe_does(name, method, voices, tmp_path):
    conf = settings(name, f"norm.method={method}", "calibration.method=none")
    exp = stages(tmp_path / "work", ["--corpus", voices], *conf)
    assert_model_gives_the_scores(exp, every=127)
    assert not np.allclose(score_values(exp), list(raw_scores(exp).values()))
    corpus = ["--corpus", voices, "--trials", exp / "trials"]
    given = stages(tmp_path / "again", corpus, *conf, model=exp / "model.svkit")
    assert score_values(given) == pytest.approx(score_values(exp), abs=1e-4)
    assert (given / "model.svkit").read_bytes() == (exp / "model.svkit").read_bytes()


@pytest.mark.parametrize("name", ["default", "techila", "ivector"])
def test_the_number_of_jobs_changes_nothing(name, voices, tmp_path):
    conf = settings(name, *SMALL.get(name, ()))
    one, three = (stages(tmp_path / str(nj), ["--corpus", voices], *conf, nj=nj) for nj in (1, 3))
    assert score_values(three) == pytest.approx(score_values(one), rel=1e-3, abs=1e-3)


def test_a_trial_uses_the_band_that_both_sides_have(voices, tmp_path):
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    files = sorted(corpus.glob("f01/*/*.wav"))
    samples, rate = soundfile.read(files[0], dtype="float32")
    soundfile.write(files[0], resample(resample(samples, rate, 8000), 8000, rate), rate)
    (tmp_path / "two.yaml").write_text(
        "calibration: {method: none}\n"
        "subsystems: {wide: {band: {needs: 5000}}, narrow: {features: {sample_rate: 8000}}}"
    )
    names = [str(file.relative_to(corpus)) for file in files]
    (tmp_path / "trials").write_text(f"{names[0]} {names[2]}\n{names[1]} {names[2]}\n")
    options = ["--corpus", corpus, "--trials", tmp_path / "trials"]
    exp = stages(tmp_path / "work", options, "--config", tmp_path / "two.yaml")
    narrow, wide = (list(raw_scores(exp, n).values()) for n in ("narrow", "wide"))
    assert score_values(exp) == pytest.approx([narrow[0], (narrow[1] + wide[0]) / 2], abs=1e-4)
    assert from_model(exp, files[:1], files[2]) == pytest.approx(narrow[0], abs=1e-3)
    assert any("narrow-band" in text and names[0] in text for text in results(exp)["warnings"])
    assert results(exp)["eer"] is None


def test_a_band_without_a_calibration_rule_falls_back_to_the_next(voices, tmp_path):
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    (tmp_path / "two.yaml").write_text(
        "subsystems:\n  wide: {band: {needs: 5000}}\n"
        "  narrow: {features: {sample_rate: 8000}, band: {only_fallback: true}}"
    )
    stages(tmp_path / "work", ["--corpus", corpus], "--stop-stage", 0)
    for file in list(read_table(tmp_path / "work/data/train/wav.scp").values())[:16]:
        soundfile.write(file, resample(soundfile.read(file, dtype="float32")[0], 16000, 8000), 8000)
    exp = stages(tmp_path / "work", [], "--config", tmp_path / "two.yaml")
    assert any("Too few calibration speakers" in text for text in results(exp)["warnings"])
    assert not (exp / "models/eval/narrow").exists()
    assert_model_gives_the_scores(exp)


def test_telephone_audio_trains_only_what_it_can(voices, tmp_path):
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    for file in corpus.rglob("*.wav"):
        samples, rate = soundfile.read(file, dtype="float32")
        soundfile.write(file, resample(samples, rate, 8000), 8000, "ULAW")
    exp = stages(tmp_path / "work", ["--corpus", corpus], "--config", "default")
    assert any("is not used" in text for text in results(exp)["warnings"])
    assert_model_gives_the_scores(exp)
    first, second = sorted(voices.glob("f01/*/*.wav"))[:2]
    assert np.isfinite(from_model(exp, [first], second))


def test_several_enrolment_files_and_a_development_set(voices, tmp_path):
    corpus, dev = shutil.copytree(voices, tmp_path / "corpus"), tmp_path / "dev"
    dev.mkdir()
    for speaker in sorted(corpus.glob("[fm]0[3-6]")):
        speaker.rename(dev / speaker.name)
    files = {s: sorted(corpus.glob(f"{s}/*/*.wav")) for s in ("f01", "f02")}
    names = {s: [str(file.relative_to(corpus)) for file in files[s]] for s in files}
    (tmp_path / "enrol").write_text(f"three {' '.join(names['f01'][:3])}\none {names['f01'][0]}\n")
    (tmp_path / "trials").write_text(
        "".join(
            f"{model} {names[s][3]} {'target' if s == 'f01' else 'nontarget'}\n"
            for model in ("three", "one")
            for s in names
        )
    )
    options = ["--corpus", corpus, "--dev-corpus", dev]
    options += ["--enrol", tmp_path / "enrol", "--trials", tmp_path / "trials"]
    exp = stages(tmp_path / "work", options, *settings("techila"))
    expected = read_scores(exp / "scores.txt")["three", names["f02"][3]]
    assert from_model(exp, files["f01"][:3], files["f02"][3]) == pytest.approx(expected, abs=1e-3)
    assert results(exp)["calibrated"]
    assert results(exp)["hter"] is not None
    # A regression fitted to the development trials leaves their two errors in balance.
    labels = [line.split()[2] for line in (exp / "dev_trials").read_text().splitlines()]
    target = np.array(labels) == "target"
    belief = 1 / (1 + np.exp(-np.array(list(read_scores(exp / "dev_scores.txt").values()))))
    assert (1 - belief[target]).mean() == pytest.approx(belief[~target].mean(), abs=0.03)


def test_calibration_says_what_it_rests_on(voices, tmp_path):
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    for session in corpus.glob("*/*/"):
        for file in session.iterdir():
            file.rename(session.parent / f"{session.name}{file.name}")
    exp = stages(tmp_path / "work", ["--corpus", corpus], *settings("techila"))
    assert any("optimistic" in text for text in results(exp)["warnings"])
    exp = stages(tmp_path / "work", [], *settings("techila", "calibration.min_speakers=11"))
    assert not results(exp)["calibrated"]
    assert read_scores(exp / "scores.txt") == raw_scores(exp)


def test_augmented_copies_join_the_training_data(voices, tmp_path):
    copies = (
        "[{distortion: {noise: babble, snr_db: 5}}, {distortion: {speed: 0.9}, new_speakers: on}]"
    )
    conf = settings("ivector", *SMALL["ivector"], f"augment={copies}")
    assert_model_gives_the_scores(stages(tmp_path, ["--corpus", voices], *conf))
    assert (
        "Training subsystem main on 120 recordings"
        in (tmp_path / "exp/log/train_background.log").read_text()
    )


def test_embeddings_from_another_tool(tmp_path):
    rng, corpus = np.random.default_rng(0), tmp_path / "corpus"
    corpus.mkdir()
    voices = rng.normal(size=(20, 10))
    vectors = {f"s{s}-{n}": rng.normal(voices[s], 0.6) for s in range(20) for n in range(4)}
    with open_table(f"ark,scp:{corpus}/x.ark,{corpus}/xvector.scp") as table:
        for key, vector in vectors.items():
            table.write(key, vector)
    (corpus / "utt2spk").write_text("".join(f"{key} {key.split('-')[0]}\n" for key in vectors))
    cosine = "backend={scoring: cosine, centre: false, lda_dim: null, wccn: false}"
    exp = stages(tmp_path / "work", ["--corpus", corpus], *settings("embedding", cosine))
    for (first, second), score in raw_scores(exp).items():
        a, b = vectors[first], vectors[second]
        assert score == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-4)
    assert not (exp / "model.svkit").exists()


def test_features_from_another_front_end_are_refused(voices, tmp_path, monkeypatch, capfd):
    exp = stages(tmp_path, ["--corpus", voices], *settings("techila"))
    monkeypatch.chdir(tmp_path)
    other = settings("techila", "features.preemphasis=0.5")
    tool("step", "make_features", *other, "data/enrol", "exp/other")
    tool("step", "compute_vad", "exp/other", "exp/other_frames")
    tool("step", "enrol", "exp/background", "exp/other_frames", "exp/x", status=1)
    assert "features.preemphasis: 0.5 -> 0.97" in capfd.readouterr().err

    bare = shutil.copytree(
        "exp/other_frames", "bare", ignore=shutil.ignore_patterns("wav.scp", "*.json")
    )
    tool("step", "train_background", "--model", exp / "model.svkit", "exp/m")
    tool("step", "enrol", "exp/m", bare, "exp/x", status=1)
    assert "features.preemphasis: 0.5 -> 0.97" in capfd.readouterr().err
