"""What a model file reveals, and what happens to it when a later run replaces it."""

import json
import re
import shutil
from pathlib import Path

import pytest
import soundfile
from pipeline import results, stages, tool
from support import ROOT

from svkit import SpeakerStore, SvkitError, Verifier, adapt_model
from svkit.corpora.demo import write_demo_corpus
from svkit.io.bundle import read_bundle, write_bundle

SMALL = ("--config", "techila", "--set", "ubm.per_gender=false", "--set", "ubm.num_gauss=4")


@pytest.fixture(scope="module")
def finished(voices, tmp_path_factory):
    return stages(tmp_path_factory.mktemp("finished"), ["--corpus", voices], *SMALL).parent


@pytest.fixture
def work(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "work")


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    directory = tmp_path_factory.mktemp("unlabelled")
    write_demo_corpus(directory, seed=3, speakers=24, sessions=1, takes=1, seconds=2.5)
    return directory


def read_info(model, capsys):
    capsys.readouterr()
    tool("info", "--json", model)
    return json.loads(capsys.readouterr().out)


def test_a_replaced_model_is_kept_and_the_store_error_names_it(work, voices, tmp_path):
    model, store = work / "exp/model.svkit", tmp_path / "speakers.db"
    enrolment, test, *_ = sorted(voices.glob("f01/*/*.wav"))
    SpeakerStore(store, Verifier(model)).enrol("Alice", enrolment)
    expected = SpeakerStore(store, Verifier(model)).verify("Alice", test).score
    for path in (model, work / "exp/final/model.svkit"):
        path.chmod(0o600)
    smaller = shutil.copytree(voices, tmp_path / "corpus", ignore=shutil.ignore_patterns("m0[12]"))
    stages(work, ["--corpus", smaller], *SMALL)
    assert model.stat().st_mode & 0o777 == 0o600
    stages(work, [], *SMALL, "--set", "ubm.num_gauss=2")
    tool("clean", work)
    tool("clean", "--models", "--dry-run", work)
    assert len(list(work.glob("exp/previous_models/*"))) == 2

    with pytest.raises(SvkitError, match="made with another model") as error:
        SpeakerStore(store, Verifier(model)).verify("Alice", test)
    previous = Path(re.search(r"use (\S+\.svkit),", str(error.value))[1])
    assert SpeakerStore(store, Verifier(previous)).verify("Alice", test).score == expected
    assert previous.stat().st_mode & 0o777 == 0o600

    elsewhere = shutil.copy(model, tmp_path / "copy.svkit")
    with pytest.raises(SvkitError, match=f"as exp/previous_models/{previous.name}"):
        SpeakerStore(store, Verifier(elsewhere)).verify("Alice", test)
    tool("clean", "--models", work)
    assert not list(work.glob("exp/previous_models/*"))


def test_the_model_is_kept_when_its_step_output_was_deleted(work):
    content = (work / "exp/model.svkit").read_bytes()
    stages(work, [], *SMALL, "--stage", 6)
    assert not (work / "exp/previous_models").exists()
    shutil.rmtree(work / "exp/final")
    stages(work, [], *SMALL, "--set", "ubm.num_gauss=2")
    assert [path.read_bytes() for path in work.glob("exp/previous_models/*")] == [content]


def test_clean_keeps_the_model_that_the_saved_options_name(work):
    stages(work, [], "--stop-stage", 0, model=work / "exp/model.svkit")
    tool("clean", "--models", work)
    assert len(list(work.glob("exp/previous_models/*"))) == 1


def test_copy_to_does_not_replace_the_users_files(work, monkeypatch, capsys):
    monkeypatch.chdir(work)
    Path("results").mkdir()
    Path("results/scores.txt").write_text("notes")
    tool("step", "calibrate", "--copy-to", "results", "exp/raw_scores/eval", "exp/final", status=1)
    assert "--copy-to would replace it" in capsys.readouterr().err
    assert Path("results/scores.txt").read_text() == "notes"


def test_adapt_replaces_only_an_adapted_model(finished, unlabelled, tmp_path, capsys):
    model, output = finished / "exp/model.svkit", tmp_path / "output"
    for name in ("speakers.db", "model.svkit"):
        content = (ROOT / "tests/stored/v2" / name).read_bytes()
        output.write_bytes(content)
        tool("adapt", model, unlabelled, output, status=1)
        assert "is not an adapted model" in capsys.readouterr().err
        assert output.read_bytes() == content
    output.chmod(0o600)
    tool("adapt", "--overwrite", model, unlabelled, output)
    assert adapt_model(model, unlabelled, output)["recordings"] == 24
    assert output.stat().st_mode & 0o777 == 0o600


def test_a_model_holds_no_speaker_names_file_names_or_paths(finished, voices, tmp_path, capsys):
    private = tmp_path / "private_directory"
    for number, speaker in enumerate(sorted(voices.glob("*/"))):
        for path in speaker.glob("session1/*.wav" if number % 3 == 0 else "*/*.wav"):
            copy = private / f"corpus/private_{speaker.name}/{path.parent.name}/private_{path.name}"
            copy.parent.mkdir(parents=True, exist_ok=True)
            samples, rate = soundfile.read(path)
            step = 2 if number % 7 == 0 else 1
            soundfile.write(copy, samples[::step], rate // step)
    ubm = shutil.copy(finished / "exp/background/main/final.dubm", private / "private.dubm")
    noise = f"{{noise: file, noise_file: {copy}}}"
    assignments = f"ubm.start={ubm}", f"calibration.copies=[{noise}]", "band.needs=3000"
    assignments += (f"augment=[{{distortion: {noise}}}]", "features.sample_rate=16000")
    conf = *SMALL, *(word for text in assignments for word in ("--set", text))
    exp = stages(tmp_path / "work", ["--corpus", private / "corpus"], *conf)

    report_warnings = " ".join(results(exp)["warnings"])
    assert "non-target trials: private_" in report_warnings and ".wav" in report_warnings
    content = (exp / "model.svkit").read_bytes()
    assert b"private" not in content and bytes(tmp_path) not in content
    info = read_info(exp / "model.svkit", capsys)
    assert info["training"]["corpus"] == "corpus"
    test_speakers = {
        path.split("-")[0] for path in (exp.parent / "data/test/utt2spk").read_text().split()
    }
    expected = sum(len(list((private / "corpus" / name).iterdir())) == 1 for name in test_speakers)
    assert {"code": "single_session", "counts": {"speakers": expected}} in info["warning_codes"]
    assert f"who serve only in non-target trials: {expected}." in " ".join(info["warnings"])

    # Cached results keep their codes, and the model applies without its training files.
    stages(tmp_path / "work", [], *conf, "--stage", 6)
    assert read_info(exp / "model.svkit", capsys)["warning_codes"] == info["warning_codes"]
    for options in ((), conf):
        stages(
            tmp_path / "applied",
            ["--corpus", voices],
            *options,
            "--set",
            "protocol.shared_speakers=allow",
            "--stop-stage",
            3,
            model=exp / "model.svkit",
        )


def test_adapting_a_released_model_drops_its_names_and_paths(
    finished, unlabelled, tmp_path, capsys
):
    tree = read_bundle(finished / "exp/model.svkit")
    del tree["history"]["warning_codes"]
    tree["history"]["warnings"] = ["Speakers with one session: private_name."]
    tree["conf"]["subsystems"]["main"]["ubm"]["start"] = "/private_directory/final.dubm"
    write_bundle(tmp_path / "released", tree)
    assert read_info(tmp_path / "released", capsys)["warnings"] == tree["history"]["warnings"]
    adapt_model(tmp_path / "released", unlabelled, tmp_path / "adapted")
    assert b"private" not in (tmp_path / "adapted").read_bytes()
    assert len(read_info(tmp_path / "adapted", capsys)["warnings"]) == 1
