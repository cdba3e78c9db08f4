"""Each stage reads the files of the one before it, whoever wrote them."""

import shutil

import numpy as np
import pytest
from pipeline import raw_scores, read_scores, read_table, results, score_values, stages, tool
from support import kaldi, needs_kaldi

from svkit import Verifier
from svkit.corpora.demo import write_demo_corpus
from svkit.io.archive import open_table
from svkit.io.archive import read_table as read_archive
from svkit.io.kaldi_models import read_dubm, write_dubm

POOLED = ("--config", "techila", "--set", "ubm.per_gender=false", "--set", "ubm.num_gauss=4")


@pytest.fixture(scope="module")
def finished(voices, tmp_path_factory):
    return stages(tmp_path_factory.mktemp("finished"), ["--corpus", voices], *POOLED).parent


@pytest.fixture
def work(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "work"))
    return tmp_path / "work"


def rewrite(scp, change):
    """Replace a table by `change` of each of its arrays, in an archive of the user's own."""
    items = list(read_archive(f"scp:{scp}"))
    with open_table(f"ark,scp:{scp.absolute()}.ark,{scp}") as table:
        for key, array in items:
            table.write(key, change(array))


def first_half(speech):
    return np.where(np.arange(len(speech)) < len(speech) // 2, speech, 0)


def rerun(work, *options, **more):
    return stages(work, [], *POOLED, *options, **more)


@pytest.mark.parametrize("stage", [("--stage", 3), ("--stage", 2), ()])
def test_a_replaced_vad_is_used_and_kept(work, stage):
    before = raw_scores(work / "exp")
    rewrite(work / "data/test/vad.scp", first_half)
    mine = (work / "data/test/vad.scp").read_text()
    after = raw_scores(rerun(work, *stage))
    assert np.mean([abs(after[trial] - before[trial]) > 1e-3 for trial in before]) > 0.9
    assert (work / "data/test/vad.scp").read_text() == mine


def test_one_vad_of_the_users_serves_every_front_end(voices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    conf = "--set", "calibration.method=none"
    before = score_values(stages(tmp_path, ["--corpus", voices], *conf))
    rewrite(tmp_path / "data/test/vad.scp", first_half)
    assert np.mean(score_values(stages(tmp_path, [], *conf, "--stage", 3)) != before) > 0.9


def test_the_vad_of_another_setting_counts_as_the_users(work):
    tool("step", "make_features", *POOLED, "data/test", "exp/other")
    shutil.copy("data/test/vad.scp", "first.scp")
    tool("step", "compute_vad", "--set", "vad.method=none", "exp/other", "exp/all_frames")
    expected = raw_scores(rerun(work))
    shutil.copy("exp/all_frames/vad.scp", "data/test/vad.scp")
    assert raw_scores(rerun(work, "--stage", 3)) != expected
    shutil.copy("first.scp", "data/test/vad.scp")
    assert raw_scores(rerun(work, "--stage", 3)) == expected


def test_own_features_beside_the_audio_are_used(work):
    before = raw_scores(work / "exp")
    for name in ("train", "enrol", "test"):
        rewrite(work / f"data/{name}/feats.scp", lambda features: features)
    assert raw_scores(rerun(work)) == pytest.approx(before, abs=1e-4)
    assert not (work / "exp/model.svkit").exists()
    rewrite(work / "data/test/feats.scp", lambda features: features[::-1])
    assert raw_scores(rerun(work)) != pytest.approx(before, abs=1e-2)


def test_scoring_uses_the_models_that_it_is_given(work, capfd):
    tool("step", "enrol", "--set", "map.relevance=1", "exp/background", "data/enrol", "exp/m")
    tool("step", "score", *POOLED, "exp/m", "data/test", "data/trials", "exp/s")
    tool("step", "calibrate", *POOLED, "exp/s", "exp/f")
    assert "map.relevance: 16.0 -> 1.0" in capfd.readouterr().err
    exp = rerun(work, "--set", "map.relevance=1")
    assert read_scores("exp/s/main.txt") == raw_scores(exp)
    assert read_scores("exp/f/scores.txt") == read_scores(exp / "scores.txt")


def test_models_are_the_adapted_means_and_can_be_replaced(work):
    means = read_dubm(work / "exp/background/main/final.dubm")[1]
    rewrite(work / "exp/models/eval/models.scp", lambda model: means.astype(model.dtype))
    exp = rerun(work, "--stage", 5, "--set", "calibration.method=none")
    assert np.abs(score_values(exp)).max() < 1e-4  # A model that is the UBM has a ratio of 1.
    assert any("not all svkit's" in text for text in results(exp)["warnings"])


def test_an_edited_result_is_used_or_stops_the_run(work, capfd):
    raw = work / "exp/raw_scores/eval/main.txt"
    eer, scores = results(work / "exp")["eer"], read_scores(raw)
    raw.write_text("".join(f"{a} {b} {-score}\n" for (a, b), score in reversed(scores.items())))
    assert results(rerun(work))["eer"] == pytest.approx(1 - eer)
    mine = raw.read_text()
    rerun(work, "--set", "scoring.top_n=1", status=1)
    assert "main.txt is not as svkit wrote it" in capfd.readouterr().err
    assert raw.read_text() == mine
    raw.unlink()
    assert results(rerun(work))["eer"] == eer


def test_a_replaced_ubm_and_a_bare_dubm_give_the_same_scores(work):
    file, before = work / "exp/background/main/final.dubm", raw_scores(work / "exp")
    weights, means, variances = read_dubm(file)
    write_dubm(work / "mine.dubm", weights, means, 2 * variances)
    shutil.copy(work / "mine.dubm", file)
    after = raw_scores(rerun(work, "--stage", 4))
    assert after != pytest.approx(before, abs=1e-2)
    tool("step", "enrol", "mine.dubm", "data/enrol", "m")
    shutil.copy("m/models.scp", "bare.scp")
    tool("step", "score", "--background", "mine.dubm", "bare.scp", "data/test", "data/trials", "s")
    assert read_scores("s/main.txt") == pytest.approx(after, abs=1e-5)


def test_a_bare_dubm_is_refused_where_it_is_not_enough(work, capfd):
    conf = "--set", "family=supervector"
    tool("step", "enrol", *conf, "exp/background/main/final.dubm", "data/enrol", "m", status=1)
    assert "not a whole background" in capfd.readouterr().err


def test_a_background_from_another_directory(finished, voices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tool("prepare-folder", "--corpus", voices, "data")
    for name in ("enrol", "test"):
        tool("step", "make_features", *POOLED, f"data/{name}", f"exp/features/{name}")
        tool("step", "compute_vad", f"exp/features/{name}", f"exp/frames/{name}")
    tool("step", "enrol", finished / "exp/background", "data/enrol", "exp/models")
    shutil.rmtree("data/enrol")
    tool("step", "score", "exp/models", "exp/frames/test", "data/trials", "exp/raw")
    tool("step", "calibrate", "exp/raw", "exp/final")
    assert read_scores("exp/final/scores.txt") == read_scores(finished / "exp/scores.txt")


def test_scores_from_elsewhere_are_fused_and_calibrated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, values = np.random.default_rng(0), {}
    for name in ("dev", "eval"):
        (tmp_path / name).mkdir()
        pairs, target = [f"m{n % 50} {name}{n}" for n in range(6000)], rng.random(6000) < 0.4
        labels = np.where(target, "target", "nontarget")
        (tmp_path / name / "trials").write_text(
            "\n".join(map("{} {}".format, pairs, labels, strict=True))
        )
        for system, distance in (("a", 1.0), ("b", 2.0)):
            values[system] = rng.normal(distance * target)
            lines = map("{} {}".format, pairs, values[system], strict=True)
            (tmp_path / name / f"{system}.txt").write_text("\n".join(lines))
    tool("step", "calibrate", "--config", "techila", "--dev", "dev", "eval", "final")
    tool("step", "report", "--set", "report.plots=false", "final", "report")
    # Independent unit Gaussians d apart have the log-likelihood ratio d * score - d^2 / 2.
    expected = values["a"] - 0.5 + 2 * values["b"] - 2
    assert np.abs(score_values(tmp_path / "final") - expected).mean() < 0.25
    assert results(tmp_path)["calibrated"]


def test_several_evaluation_sets_in_one_work_directory(work):
    lines = (work / "data/trials").read_text().splitlines(keepends=True)
    (work / "data/half_trials").write_text("".join(lines[::2]))
    for side in ("enrol", "test"):
        shutil.copytree(f"data/{side}", f"data/own_{side}")
    (work / "data/own_trials").write_text("".join(lines[1::2]))
    exp = rerun(work)
    parts = [read_scores(exp / f"final_{name}/scores.txt") for name in ("half", "own")]
    assert parts[0] | parts[1] == pytest.approx(read_scores(exp / "scores.txt"), abs=1e-4)
    assert all((exp / f"report_{name}/index.html").exists() for name in ("half", "own"))


def test_the_em_log_is_in_a_file_and_not_on_screen(work, capfd):
    rerun(work, "--stage", 3, "--stop-stage", 3)
    assert "iteration" not in capfd.readouterr().err
    assert "log-likelihood" in (work / "exp/log/train_background.log").read_text()


@needs_kaldi
def test_kaldi_reads_the_models_and_the_vectors(voices, tmp_path):
    conf = "--config", "ivector", "--set", "ubm.num_gauss=4", "--set", "ivector.rank=6"
    stages(tmp_path, ["--corpus", voices], *conf, "--stop-stage", 5)
    models, fit = "exp/models/eval", "exp/background/main.fit"
    tests = f"ivector-subtract-global-mean {fit}/mean.vec scp:exp/raw_scores/eval/vectors.scp ark:a"
    kaldi(*tests.split(), cwd=tmp_path)
    kaldi("ivector-normalize-length", "ark:a", "ark:b", cwd=tmp_path)
    ours = raw_scores(tmp_path / "exp")
    (tmp_path / "pairs").write_text("".join(f"{a} {b}\n" for a, b in ours))
    words = f"{fit}/plda", f"scp:{models}/models.scp", "ark:b", "pairs", "theirs"
    kaldi("ivector-plda-scoring", *words, cwd=tmp_path)
    assert [*read_scores(tmp_path / "theirs").values()] == pytest.approx([*ours.values()], abs=1e-3)


def test_a_run_adapts_its_model_to_unlabelled_recordings(work, voices, tmp_path):
    write_demo_corpus(tmp_path / "others", speakers=24, sessions=1, takes=1, seconds=2.5)
    before = score_values(work / "exp")
    exp = rerun(work, "--adapt-corpus", tmp_path / "others")
    assert np.array_equal(score_values(exp / "final"), before)
    (first, second), score = next(iter(read_scores(exp / "scores.txt").items()))
    files = read_table(work / "data/test/wav.scp")
    verdict = Verifier(exp / "model.svkit").compare(files[first], files[second])
    assert verdict.score == pytest.approx(score, abs=1e-3)
    assert score != pytest.approx(before[0], abs=1e-2)
    assert results(exp)["num_target"]
