"""The sweep step."""

import json

import numpy as np
import pytest
import soundfile
from pipeline import QUICK, read_scores, rebuilt, stages, stored, tool

TECHILA = ("--config", "techila", "--set", "calibration.method=none")


@pytest.fixture
def sweep(voices, tmp_path, monkeypatch):
    """Return a function that runs a sweep, given as text, after a finished run."""
    stages(tmp_path, ["--corpus", voices], *TECHILA)
    monkeypatch.chdir(tmp_path)

    def sweep(text, *more, status=0):
        (tmp_path / "sweep.yaml").write_text(text)
        words = *TECHILA, *QUICK, *more, "--nj", 1, "sweep.yaml", "data", "out"
        tool("sweep", *words, status=status)
        return status or json.loads((tmp_path / "out/results.json").read_text())["points"]

    return sweep


def test_a_point_is_the_run_with_that_setting(sweep, tmp_path):
    before = stored(tmp_path / "exp")
    points = sweep("vary: {map.relevance: [2, 16]}", "--set", "report.plots=true")
    assert not rebuilt(tmp_path / "exp", before) & {"features", "vad", "background"}
    assert (tmp_path / "out/eer.png").stat().st_size
    exp = stages(tmp_path, [], *TECHILA, "--set", "map.relevance=2")
    scores = [read_scores(tmp_path / "out" / point["scores"]) for point in points]
    assert scores[0] == read_scores(exp / "scores.txt") != scores[1]


def test_every_kind_of_noise_reaches_only_the_tests(sweep, tmp_path):
    soundfile.write("hum.wav", 0.5 * np.sin(np.arange(9000) ** 1.3), 16000)
    before, kept = stored(tmp_path / "exp"), set(tmp_path.glob("exp/cache/features-*"))
    clean, *noisy = sweep(
        "set: {test_distortion.snr_db: -5}\n"
        "points: [{}, {test_distortion.noise: babble}, {test_distortion.noise: car},\n"
        "  {test_distortion: {noise: file, noise_file: hum.wav}}]"
    )
    assert not rebuilt(tmp_path / "exp", before) & {"background", "models"}
    assert set(tmp_path.glob("exp/cache/features-*")) == kept
    assert all(point["eer"] > clean["eer"] for point in noisy)


def test_a_faulty_sweep_is_refused_before_any_point_runs(sweep, tmp_path, capfd):
    before = stored(tmp_path / "exp")
    for text, message in (
        ("vary: {ubm.num_gauss: [2, 0]}", "point `0`: conf key ubm.num_gauss is 0"),
        ("vary: {ubm.gauss: [2]}", "unknown conf key ubm.gauss"),
        ("very: {seed: [1]}", "did you mean vary"),
        ("vary: {protocol.train_share: [0.3]}", "only stage 0"),
        ("vary: {seed: [1, 2]}\npublished: {them: [1]}", "a list of 2 numbers"),
        ("vary: {seed: [1], map.relevance: [2, 0]}", "point `map.relevance=0: 1`"),
        ("vary: {seed: [1, 2]}\nbaseline: 3", "`baseline` has 3, but seed is one of 1, 2"),
        ("vary: {seed: [1, 2]}\nbaseline: {sead: 1}", "the sweep varies seed"),
        ("vary: {seed: [1]}\nmetrics: [err]", "each metric must be"),
    ):
        sweep(text, status=1)
        assert message in capfd.readouterr().err
    assert stored(tmp_path / "exp") == before


def test_a_points_scores_are_calibrated_and_outlast_a_clean(sweep, tmp_path):
    (point, _) = sweep(
        "vary: {seed: [0, 1]}\nmetrics: [eer]", "--set", "calibration.method=logistic"
    )
    tool("clean", tmp_path)
    exp = stages(tmp_path, [], "--config", "techila")
    assert point["calibrated"]
    assert read_scores(tmp_path / "out" / point["scores"]) == read_scores(exp / "scores.txt")
