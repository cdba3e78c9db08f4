"""What is done again after a change, and what a failure leaves."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from pipeline import TWO_AT_A_TIME, read_table, rebuilt, results, score_values, stages, stored, tool

TECHILA = ("--config", "techila")
SCORING = {"scores", "final", "report"}


@pytest.fixture
def exp(voices, tmp_path):
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    return stages(tmp_path / "work", ["--corpus", corpus], *TECHILA)


def again(exp, *assignments, **more):
    before = stored(exp)
    words = [word for each in assignments for word in ("--set", each)]
    stages(exp.parent, [], *TECHILA, *words, **more)
    return rebuilt(exp, before)


def first_file(exp, name):
    return next(iter(read_table(exp.parent / f"data/{name}/wav.scp").values()))


def test_a_setting_redoes_only_what_reads_it(exp):
    assert again(exp) == set()
    assert again(exp, "scoring.top_n=2") == SCORING | {"fusion"}
    assert again(exp, "map.relevance=4") == SCORING | {"fusion", "models"}
    assert again(exp, "ubm.num_gauss=2") == SCORING | {"fusion", "models", "background"}
    assert not again(exp, "postprocess.deltas=1") & {"features", "vad"}
    assert again(exp) == {"final", "report"}  # Going back computes nothing again.


def test_a_recording_counts_by_its_content(exp):
    os.utime(first_file(exp, "train"))
    assert again(exp) == {"features"}
    file, before = first_file(exp, "test"), score_values(exp)
    times, (samples, rate) = os.stat(file), soundfile.read(file)  # noqa: PTH116
    soundfile.write(file, samples[::-1], rate)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert again(exp) == {"features", "vad", "models"} | SCORING
    assert 0 < np.mean(score_values(exp) != before) < 0.2


def test_a_deleted_output_is_made_again(exp):
    scores = (exp / "scores.txt").read_bytes()
    for path in (
        "scores.txt",
        "report/index.html",
        "../data/test/feats.scp",
        "background/main/male.dubm",
    ):
        (exp / path).unlink()
        assert again(exp) <= {"report"}
        assert (exp / path).exists()
    shutil.rmtree(exp / "cache")
    stages(exp.parent, [], *TECHILA)
    assert (exp / "scores.txt").read_bytes() == scores


def test_clean_keeps_the_current_results(exp):
    again(exp, "ubm.num_gauss=2")
    before = set(stored(exp))
    tool("clean", exp.parent)
    assert len([name for name in before - set(stored(exp)) if name.startswith("background")]) == 1
    assert again(exp, "ubm.num_gauss=2") == set()


def test_a_step_refuses_inputs_that_do_not_belong_together(exp, monkeypatch, capfd):
    monkeypatch.chdir(exp.parent)

    def refusal(*words):
        tool("step", *words, status=1)
        return capfd.readouterr().err

    other = "--set", "ubm.num_gauss=2"
    assert "ubm.num_gauss: null -> 2" in refusal(
        "enrol", *other, "exp/background", "data/enrol", "x"
    )
    assert "give that of steps/compute_vad.sh" in refusal(
        "enrol", "exp/background", "exp/final", "x"
    )
    assert "holds other files" in refusal("enrol", "exp/background", "data/enrol", "../corpus")
    assert "is the out-dir of" in refusal("enrol", "exp/background", "data/enrol", "data/enrol")
    tool("step", "train_background", *other, "data/train", "exp/background")
    stale = refusal("calibrate", *other, "exp/raw_scores/eval", "exp/final")
    assert "exp/background has changed since exp/models/eval" in stale


@pytest.mark.parametrize("nj", [1, 40])
def test_unusable_files_are_left_out_and_named(voices, tmp_path, nj):
    corpus = tmp_path / "corpus"
    for speaker in ("f01", "f02", "f03", "f04"):
        shutil.copytree(voices / speaker, corpus / speaker)
    soundfile.write(corpus / "f01/zeros.wav", np.zeros(48000), 16000)
    soundfile.write(corpus / "f02/short.wav", np.hanning(160), 16000)
    soundfile.write(corpus / "f03/nan.wav", np.full(16000, np.nan), 16000, "FLOAT")
    (corpus / "f04/corrupt.wav").write_bytes(b"RIFF" + bytes(100))
    (corpus / "f04/empty.wav").touch()
    found = results(
        stages(tmp_path / "work", ["--corpus", corpus], *TECHILA, *TWO_AT_A_TIME, nj=nj)
    )
    names = sorted(each["path"].rpartition("/")[2] for each in found["excluded"])
    assert names == ["corrupt.wav", "empty.wav", "nan.wav", "short.wav", "zeros.wav"]
    assert all(each["reason"] for each in found["excluded"])
    assert found["skipped_trials"] > 0


def test_identical_audio_on_two_sides_stops_the_run(exp, capfd):
    scores = (exp / "scores.txt").read_bytes()
    samples, rate = soundfile.read(first_file(exp, "test"), dtype="int16")
    soundfile.write(first_file(exp, "train"), samples, rate, format="FLAC")
    again(exp, status=1)
    message = capfd.readouterr().err
    assert "identical to training recordings" in message
    assert first_file(exp, "test") in message
    assert (exp / "scores.txt").read_bytes() == scores
