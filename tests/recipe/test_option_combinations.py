"""Options that combine must all take effect, and one without effect is a usage error."""

import json
import shutil
from pathlib import Path

import pytest
from pipeline import QUICK, read_scores, read_table, run_sh, score_values, stages, tool

from svkit.corpora.demo import write_demo_corpus

SMALL = ("--config", "techila", "--set", "ubm.per_gender=false", "--set", "ubm.num_gauss=4")


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """Corpora with disjoint speakers and audio."""
    root = tmp_path_factory.mktemp("corpora")
    for seed, (name, speaker_count, session_count) in enumerate(
        [("dev", 10, 2), ("adapt", 24, 1), ("eval", 4, 2)], start=1
    ):
        write_demo_corpus(
            root / name,
            seed=seed,
            speakers=speaker_count,
            sessions=session_count,
            takes=1,
            seconds=2.5,
        )
        (root / name / "spk2gender").unlink()
        for speaker in list((root / name).glob("*/")):
            speaker.rename(speaker.with_name(f"{name}_{speaker.name}"))
    return root


@pytest.fixture(scope="module")
def finished(voices, corpora, tmp_path_factory):
    options = "--corpus", corpora / "eval", "--train-corpus", voices
    return stages(tmp_path_factory.mktemp("finished"), options, *SMALL).parent


@pytest.fixture
def work(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "work"))
    return tmp_path / "work"


@pytest.mark.parametrize("is_given", [True, False], ids=["given model", "trained model"])
def test_a_run_adapts_and_then_calibrates(is_given, work, finished, corpora, tmp_path, capsys):
    model, dev = finished / "exp/model.svkit", ("--dev-corpus", corpora / "dev")
    tool("adapt", model, corpora / "adapt", tmp_path / "adapted.svkit")
    options = "--corpus", corpora / "eval", *dev
    expected = stages(tmp_path / "in_turn", options, model=tmp_path / "adapted.svkit")

    conf = ("--model", model) if is_given else SMALL
    exp = stages(work, [*dev, "--adapt-corpus", corpora / "adapt"], *conf)
    assert score_values(exp) == pytest.approx(score_values(expected), abs=1e-3)
    assert score_values(exp) != pytest.approx(score_values(exp / "final"), abs=1e-2)
    capsys.readouterr()
    tool("info", "--json", exp / "model.svkit")
    info = json.loads(capsys.readouterr().out)
    assert info["calibration"]["source"] == "development"
    assert info["cohort_adaptation"]["recordings"] == 24


def test_development_audio_in_the_adaptation_corpus_is_still_a_leak(work, corpora, tmp_path, capfd):
    adaptation = shutil.copytree(corpora / "adapt", tmp_path / "adapt")
    shutil.copytree(min((corpora / "dev").glob("*/")), adaptation / "leaked")
    stages(work, ["--dev-corpus", corpora / "dev", "--adapt-corpus", adaptation], *SMALL, status=1)
    assert "identical to training recordings" in capfd.readouterr().err


def test_train_corpus_with_a_model_is_a_usage_error(finished, voices, corpora, tmp_path, capfd):
    options = "--corpus", corpora / "eval", "--train-corpus", voices
    stages(tmp_path, options, model=finished / "exp/model.svkit", status=2)
    assert "--train-corpus has no effect with --model" in capfd.readouterr().err
    assert not (tmp_path / "exp").exists()


def test_a_saved_train_corpus_is_unused_with_a_model_and_stays_saved(work, finished, capfd):
    stages(work, [], *SMALL, "--stage", 3, "--stop-stage", 3, model=finished / "exp/model.svkit")
    stages(work, [], "--stop-stage", 0, model=finished / "exp/model.svkit")
    stderr = capfd.readouterr().err
    assert "Training" not in stderr and "--train-corpus" not in stderr
    stages(work, [], *SMALL, "--stop-stage", 0)
    assert read_table("data/train/wav.scp") == read_table(finished / "data/train/wav.scp")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--device", "cpu"), "--device applies only to a network"),
        (("--threads", 2), "--threads applies only to a network"),
        (("--set", "protocol.train_share=0.3"), "no effect with --train-corpus"),
    ],
)
def test_an_option_without_effect_is_a_usage_error(options, message, work, capfd):
    stages(work, [], *SMALL, *options, status=2)
    assert message in capfd.readouterr().err


def test_a_corpus_option_with_user_made_data_is_a_usage_error(finished, tmp_path, capfd):
    (tmp_path / "data").mkdir()
    trials = shutil.copy(finished / "data/trials", tmp_path / "data")
    stages(tmp_path, ["--trials", trials], status=2)
    assert "--trials has no effect" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (("--set", "norm.method=s"), 2),
        (("--set", "ubm.num_gauss=2"), 2),
        (("--cohort", "data/train"), 2),
        (("--config", "normalised.yaml"), 2),
        (("--config", "default"), 0),
        (("--set", "norm.method=none", "--set", "calibration.prior=0.2"), 0),
    ],
)
def test_options_for_imported_scores(options, status, work, capsys):
    Path("normalised.yaml").write_text("extends: techila\nnorm.method: s\n")
    Path("imported").mkdir()
    for name in ("main.txt", "trials"):
        shutil.copy(f"exp/raw_scores/eval/{name}", "imported")
    tool("step", "calibrate", *options, "imported", "out", status=status)
    assert ("no effect on the imported scores" in capsys.readouterr().err) == bool(status)


@pytest.mark.parametrize(
    "remedy", [("--set", "map.relevance=4"), ("--config", "exp/conf.yaml")], ids=["set", "config"]
)
def test_an_edit_to_the_conf_record_is_a_usage_error(remedy, work):
    record = work / "exp/conf.yaml"
    record.write_text(edited := record.read_text().replace("relevance: 16.0", "relevance: 4"))
    stderr = run_sh(work, *QUICK, status=2).stderr
    assert "map.relevance: 16.0 -> 4" in stderr and "--set KEY=VALUE" in stderr
    assert record.read_text() == edited
    run_sh(work, *remedy, "--stop-stage", 0, cwd=work)
    assert "relevance: 4.0" in record.read_text()


@pytest.mark.parametrize("stage", [(), ("--stage", 2), ("--stage", 5)])
def test_the_remedy_for_swapped_features_works(stage, work, capfd):
    expected = read_scores("exp/scores.txt")
    (first, first_location), *rest, (last, last_location) = read_table(
        "data/test/feats.scp"
    ).items()
    rows = [(first, last_location), *rest, (last, first_location)]
    Path("data/test/feats.scp").write_text("".join(f"{key} {value}\n" for key, value in rows))
    stages(work, [], *SMALL, *stage, status=1)
    stderr = capfd.readouterr().err
    assert f"{first}, {last}; delete data/test/feats.scp and run again from stage 1" in stderr
    Path("data/test/feats.scp").unlink()
    assert read_scores(stages(work, [], *SMALL) / "scores.txt") == expected
