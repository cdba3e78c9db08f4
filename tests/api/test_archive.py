"""Searching and embedding an archive, and checking a corpus's labels."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pipeline import tool
from support import ROOT

from svkit import SvkitError, Verifier, check_labels, embed_all, search
from svkit.calibration.labels import find_doubts
from svkit.corpora.demo import write_demo_corpus
from svkit.io.archive import read_table


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Eight voices that the model has not heard, with six files each."""
    folder = tmp_path_factory.mktemp("unheard") / "corpus"
    write_demo_corpus(folder, seed=11, speakers=8, sessions=2, takes=3, seconds=2.5)
    return folder


@pytest.fixture
def real(verifier):
    """The demo's model, taken for one that may judge any file."""
    verifier.synthetic = False
    return verifier


def test_the_manual(model, corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("svkit.jobs.runner.available_cores", lambda: 1)
    Path("exp").symlink_to(model.parent)
    voice, *others = sorted(corpus.rglob("*.wav"))
    shutil.copy(voice, "voice.wav")
    Path("archive/deep/er").mkdir(parents=True)
    shutil.copy(others[0], "archive/deep/er/hit.wav")
    shutil.copy(others[-1], "archive/miss.wav")
    Path("archive/bad.wav").write_text("not audio")
    for folder in sorted(corpus.glob("*/"))[:4]:
        shutil.copytree(folder, Path("corpus", folder.name))
    first, *_, last = sorted(Path("corpus").iterdir())
    moved = next(first.rglob("*.wav")).rename(min(last.iterdir()) / "moved.wav").resolve()

    page, printed = (ROOT / "docs/search.md").read_text(), []
    for line in "".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL)).splitlines():
        words = shlex.split(line.partition(">")[0])[1:]
        if words[0] == "embed":
            tool(*words, status=1)
            assert "bad.wav" in capsys.readouterr().err
            Path("archive/bad.wav").unlink()
        tool(*words)
        printed.append(capsys.readouterr())
    table, ranking, _, audit = printed
    assert "hit.wav" in table.out.splitlines()[1] and "bad.wav: the file is corrupt" in table.err
    assert [Path(each["path"]).name for each in json.loads(ranking.out)] == ["hit.wav", "miss.wav"]
    assert f"{moved}: unlike {last.name}, and more like {first.name}" in audit.out

    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert capsys.readouterr().out.endswith(f"2 {[str(moved)]}\n")
    written = dict(read_table("scp:vectors.scp"))
    assert written.keys() == names["vectors"].keys()
    [hit] = (vector for key, vector in written.items() if "hit" in key)
    assert hit == pytest.approx(names["verifier"].embed(others[0]), abs=1e-6)


def test_scores_are_compares_and_the_archive_is_the_reference(real, corpus, tmp_path):
    voice, *others = sorted(corpus.rglob("*.wav"))
    archive = shutil.copytree(corpus, tmp_path / "archive")
    soundfile.write(archive / "narrow.wav", soundfile.read(others[9])[0][::2], 8000)
    soundfile.write(archive / "short.wav", soundfile.read(others[0])[0][:12000], 16000)
    soundfile.write(archive / "silent.wav", np.zeros(16000), 16000)
    found = search(real, voice, archive, nj=1)
    assert [Path(each["path"]).name for each in found.excluded] == ["silent.wav"]
    scores = [match.score for match in found.matches]
    assert scores == sorted(scores, reverse=True) and len(scores) == 50
    by_name = {Path(match.path).name: match for match in found.matches}
    for match in (*found.matches[1:3], by_name["narrow.wav"]):
        assert match.score == pytest.approx(real.compare(voice, match.path).score, abs=1e-3)

    itself, *rest = (m for m in found.matches if Path(m.path).parent != archive)
    assert itself.llr is None and "same audio" in itself.reason
    assert by_name["short.wav"].llr is None and "1 s of speech" in by_name["short.wav"].reason
    is_own = np.array([Path(m.path).parents[1].name == voice.parents[1].name for m in rest])
    is_claimed = np.array([(match.llr or 0) > 0 for match in rest])
    assert is_claimed[is_own].sum() >= 2 and is_claimed[~is_own].mean() < 0.1
    assert np.median([m.llr or 0 for m in rest]) < -1 and not found.warnings


def test_an_archive_of_one_voice_is_no_reference(real, tmp_path):
    write_demo_corpus(tmp_path, seed=5, speakers=1, sessions=1, takes=11, seconds=4)
    found = search(real, min(tmp_path.rglob("*.wav")), tmp_path, nj=1)
    assert "no reference" in found.warnings[0]
    assert all((match.llr or 0) >= 0 for match in found.matches)


def test_both_sides_of_a_call_are_searched(verifier, corpus, tmp_path):
    voice, same, *_, other = sorted(corpus.rglob("*.wav"))
    left, right = (soundfile.read(path)[0] for path in (other, same))
    call = np.c_[np.r_[left, 0 * right], np.r_[0 * left, right]]
    soundfile.write(tmp_path / "call.wav", call, 16000)
    found = search(verifier, voice, tmp_path, nj=1)
    assert [match.channel for match in found.matches] == ["B", "A"]


def test_jobs_change_nothing(verifier, corpus):
    one, two = (embed_all(verifier, corpus, nj=nj).vectors for nj in (1, 2))
    assert list(one) == list(two) and len(one) == 48
    assert np.allclose(list(one.values()), list(two.values()), atol=1e-5)


def test_a_model_that_scores_frames_checks_labels_too(corpus, tmp_path):
    for folder in sorted(corpus.glob("*/"))[:3]:
        shutil.copytree(folder, tmp_path / folder.name)
    found = check_labels(Verifier(ROOT / "tests/stored/v1/model.svkit"), tmp_path, nj=1)
    assert (found.num_checked, found.excluded) == (18, [])


def test_what_cannot_be_done_is_refused(verifier, corpus, tmp_path):
    voice = min(corpus.rglob("*.wav"))
    (tmp_path / "wav.scp").write_text(f"a touch {tmp_path}/ran; cat {voice} |\n")
    with pytest.raises(SvkitError, match="--allow-commands"):
        search(verifier, voice, tmp_path)
    assert not (tmp_path / "ran").exists()
    assert len(search(verifier, voice, tmp_path, allow_commands=True).matches) == 1
    shutil.copytree(voice.parent, tmp_path / "few/ann")
    shutil.copytree(voice.parent, tmp_path / "few/bob", ignore=lambda _, names: names[1:])
    with pytest.raises(SvkitError, match="too small to check"):
        check_labels(verifier, tmp_path / "few")


def test_doubts_are_the_planted_ones():
    rng = np.random.default_rng(0)
    label = np.repeat(np.arange(30), 10)
    person = np.where(label == 21, 20, label)  # Speakers 20 and 21 are one person.
    person[[5, 77]] = 9, 99  # One file is speaker 9's, and one is nobody's.
    matches = person[:, None] == np.where(np.arange(30) == 21, 20, np.arange(30))
    # Every model and every recording has an offset of its own, larger than a match's lead.
    scores = (
        rng.normal(size=(300, 30)) + 8 * matches + rng.normal(0, 9, 30) + rng.normal(0, 9, (300, 1))
    )
    scores[77, 7] -= 2  # With no other speaker to point to, it takes a clearly low score.
    doubts = find_doubts(scores, label)
    assert [doubt[:2] for doubt in doubts.recordings] == [(5, 9), (77, None)]
    assert [pair[:2] for pair in doubts.pairs] == [(20, 21)]
