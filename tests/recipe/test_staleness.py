"""Changes that no setting shows must not give the old result."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from pipeline import QUICK, raw_scores, read_table, results, run_sh, score_values, stages
from support import ROOT, call

from svkit.errors import UnusableError
from svkit.steps import extraction

SMALL = ("--config", "techila", "--set", "ubm.num_gauss=4", "--set", "calibration.method=none")


@pytest.fixture
def corpus(voices, tmp_path):
    for speaker in sorted(voices.glob("f0[1-6]")):
        shutil.copytree(speaker, tmp_path / "corpus" / speaker.name)
    return tmp_path / "corpus"


@pytest.fixture
def work(corpus, tmp_path):
    return stages(tmp_path / "work", ["--corpus", corpus], *SMALL).parent


def test_an_overwritten_noise_file(work):
    rng, noise = np.random.default_rng(0), work / "noise.wav"
    conf = *SMALL, "--set", f"test_distortion={{noise: file, noise_file: {noise}}}"
    soundfile.write(noise, rng.normal(0, 0.1, 9000), 16000)
    first = score_values(stages(work, [], *conf))
    soundfile.write(noise, 0.5 * np.sin(np.arange(9000) * 0.3), 16000)
    assert np.all(score_values(stages(work, [], *conf)) != first)


def test_other_audio_behind_a_command(work, tmp_path):
    files = read_table(work / "data/test/wav.scp")
    (work / "data/test/wav.scp").write_text("".join(f"{k} cat {p} |\n" for k, p in files.items()))
    first = score_values(stages(work, [], *SMALL, "--allow-commands"))
    key, file = next(iter(files.items()))
    shutil.copy(file, changed := tmp_path / "changed.wav")
    (work / "data/test/wav.scp").write_text(
        "".join(f"{k} cat {changed if k == key else p} |\n" for k, p in files.items())
    )
    assert np.all(score_values(stages(work, [], *SMALL)) == first)
    soundfile.write(changed, soundfile.read(file)[0][::-1], 16000)
    assert np.any(score_values(stages(work, [], *SMALL)) != first)


def test_two_paths_swapped_whose_files_have_equal_sizes_and_times(work, monkeypatch):
    # No call sets a file's change time, so here all files have the same.
    monkeypatch.setattr(extraction, "stamp", lambda path: (1, 1, 1, os.lstat(path).st_ino))
    first = raw_scores(stages(work, [], *SMALL))
    (a, file_a), *rest, (b, file_b) = read_table(work / "data/test/wav.scp").items()
    lines = [(a, file_b), *rest, (b, file_a)]
    (work / "data/test/wav.scp").write_text("".join(f"{k} {p}\n" for k, p in lines))
    second = raw_scores(stages(work, [], *SMALL))
    assert any(second[trial] != first[trial] for trial in second)


def test_a_decoder_that_has_been_installed_since(corpus, tmp_path, monkeypatch):
    real = extraction.compute_features

    def without_decoder(source, *arguments, **options):
        if source.path.endswith("f01/session1/take1.wav"):
            raise UnusableError("needs a decoder")
        return real(source, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(extraction, "compute_features", without_decoder)
        assert (
            len(results(stages(tmp_path / "work", ["--corpus", corpus], *SMALL))["excluded"]) == 1
        )
    assert results(stages(tmp_path / "work", [], *SMALL))["excluded"] == []


def test_edited_source(corpus, tmp_path):
    source = shutil.copytree(ROOT / "src", tmp_path / "src")

    def scores_after(file, addition):
        with (source / "svkit" / file).open("a") as text:
            text.write(addition)
        options = "--corpus", corpus, "--nj", 1, *SMALL, *QUICK, "--stop-stage", 5
        run_sh(tmp_path / "work", *options, env={"PYTHONPATH": str(source)})
        return np.array(list(raw_scores(tmp_path / "work/exp").values()))

    first = scores_after("families/gmm_ubm.py", "")
    doubled = "\n_top = top_scores\ntop_scores = lambda *a: [2 * s for s in _top(*a)]\n"
    doubled += "_all = exact_scores\nexact_scores = lambda *a: [2 * s for s in _all(*a)]\n"
    assert scores_after("families/gmm_ubm.py", doubled) == pytest.approx(2 * first)
    other = "\n_mfcc = mfcc\nmfcc = lambda o: _mfcc(__import__('copy').copy(o)) and lfcc(o)\n"
    assert scores_after("frontend/spectral.py", other) != pytest.approx(2 * first, abs=1e-3)


def test_edited_trials_are_never_overwritten(work, corpus, capfd):
    trials = work / "data/trials"
    mine = "".join(trials.read_text().splitlines(keepends=True)[::2])
    trials.write_text(mine)
    assert len(score_values(stages(work, [], *SMALL, "--stage", 0))) == mine.count("\n")
    evaluated = next(iter(read_table(work / "data/test/wav.scp").values()))
    soundfile.write(evaluated + ".new.wav", soundfile.read(evaluated)[0][::-1], 16000)
    stages(work, [], *SMALL, status=1)
    assert "data/trials in" in capfd.readouterr().err
    assert trials.read_text() == mine


def test_a_model_knows_its_training_speakers(work, corpus, tmp_path, capfd):
    for speaker in read_table(work / "data/train/spk2utt"):
        for file in (corpus / speaker).rglob("*.wav"):
            copy = tmp_path / "later" / speaker.upper() / file.relative_to(corpus / speaker)
            copy.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(copy, soundfile.read(file)[0][::-1], 16000)
    options, model = ["--corpus", tmp_path / "later"], work / "exp/model.svkit"
    stages(tmp_path / "again", options, model=model, status=1)
    assert "was trained on 3 speakers (F0" in capfd.readouterr().err
    stages(tmp_path / "again", [], "--set", "protocol.shared_speakers=namesakes", model=model)


def test_a_conf_edited_after_a_set_wins_and_says_so(corpus, tmp_path):
    def relevance_after(text, *options):
        (tmp_path / "mine.yaml").write_text(f"extends: techila\n{text}\n")
        done = run_sh(tmp_path / "work", "--stop-stage", 0, *options)
        conf = (tmp_path / "work/exp/conf.yaml").read_text()
        return float(conf.split("relevance: ")[1].split()[0]), done.stderr

    given = "--corpus", corpus, "--config", tmp_path / "mine.yaml", "--set", "map.relevance=4"
    assert relevance_after("", *given)[0] == 4
    assert relevance_after("seed: 1")[0] == 4
    value, said = relevance_after("map: {relevance: 30}")
    assert value == 30
    assert "--set map.relevance=4" in said


def test_a_recipe_replaces_and_inserts_stages_which_its_sweeps_run_too(corpus, tmp_path):
    recipe = tmp_path / "recipe"
    (recipe / "conf").mkdir(parents=True)
    (recipe / "utils").symlink_to(ROOT / "utils")
    (recipe / "conf/mfcc.conf").write_text("--num-ceps=20\n")
    (recipe / "conf/sizes.yaml").write_text("vary: {ubm.num_gauss: [4, 2]}\n")
    (recipe / "prepare.sh").write_text(
        f'#!/bin/bash\nset -e\necho prepared >>"{tmp_path}/calls"\n'
        'svkit prepare-folder "$@"\nutils/validate_data_dir.sh "${@: -1}/train"\n'
    )
    (recipe / "run.sh").write_text(
        f"""#!/usr/bin/env bash
prepare=prepare.sh
stage_4() {{
  step enrol.sh --set map.relevance=1 exp/background data/enrol exp/models/eval >/dev/null
}}
after_stage_2() {{ echo inserted >>"{tmp_path}/calls"; }}
. "{ROOT}/run.sh"
if in_stage 8 "Sizes"; then step sweep.sh sizes data exp/sizes; fi
"""
    )
    for script in recipe.glob("*.sh"):
        script.chmod(0o755)
    options = "--corpus", corpus, "--nj", 1, *SMALL, *QUICK
    done = run_sh(tmp_path / "work", *options, script=recipe / "run.sh")
    assert "mfcc.conf is not read" in done.stderr
    assert (tmp_path / "calls").read_text().split() == ["prepared", *["inserted"] * 3]
    expected = stages(tmp_path / "plain", ["--corpus", corpus], *SMALL, "--set", "map.relevance=1")
    (point,) = tmp_path.glob("work/exp/sizes/points/001*/final")
    assert score_values(point) == pytest.approx(score_values(expected))
    assert score_values(tmp_path / "work/exp") == pytest.approx(score_values(expected))

    run_sh(tmp_path / "work", "--stage", 5, "--stop-stage", 7, script=recipe / "run.sh")
    assert len((tmp_path / "calls").read_text().split()) == 4
    late = run_sh(tmp_path / "work", "--stage", 12, script=recipe / "run.sh", status=2)
    assert "there is no stage 12; this recipe's last is 8" in late.stderr
    assert "8  Sizes" in call(recipe / "run.sh", "--help").stdout
