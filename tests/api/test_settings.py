"""Decisions on audio unlike the calibration data: shared noise, music, and no speech."""

import json
import math
import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pipeline import tool
from support import ROOT

from svkit import DecisionRule, SpeakerStore, SvkitError, Verifier, adapt_model
from svkit.corpora.demo import write_demo_corpus
from svkit.io.bundle import read_bundle, write_bundle

TRUSTING = DecisionRule(same_setting=True)
TIME = np.arange(3 * 16000) / 16000
V1 = Path(__file__).parents[1] / "stored/v1"


def tones(*hertz):
    return sum(np.sin(2 * np.pi * each * TIME) for each in hertz)


def notes(seconds, pitches):
    pitch = np.array(pitches, float)[(TIME // seconds).astype(int) % len(pitches)]
    return sum(tones(k * pitch) / k for k in range(1, 12)) * np.exp(-4 * (TIME % seconds))


HISS = np.random.default_rng(0).normal(size=len(TIME))
SOUNDS = {
    "brown noise": np.convolve(HISS, 0.998 ** np.arange(3000), "same"),
    "busy tone": tones(480, 620) * (TIME % 1 < 0.5),
    "dtmf": tones(697 + 155 * (TIME // 0.2 % 2), 1209 + 134 * (TIME // 0.2 % 3))
    * (TIME % 0.2 < 0.1),
    "typing": HISS * np.exp(-60 * (TIME % 0.17)),
    "tune": notes(0.25, [220, 277, 330, 440, 392, 247]),
}


@pytest.fixture(scope="module")
def hissy(tmp_path_factory):
    """Twenty other voices, all with the same loud hiss, as `{name: four files}`."""
    corpus = tmp_path_factory.mktemp("hissy")
    write_demo_corpus(corpus, seed=3, speakers=20, sessions=1, takes=4, seconds=2.5)
    for number, path in enumerate(sorted(corpus.rglob("*.wav"))):
        speech, rate = soundfile.read(path)
        hiss = np.random.default_rng(number).normal(0, 0.15 * speech.std(), len(speech))
        soundfile.write(path, speech + hiss, rate)
    return {folder.name: sorted(folder.glob("*/*.wav")) for folder in sorted(corpus.glob("*/"))}


def accepted(verdicts):
    return np.mean([each.accept is True for each in verdicts])


def changed(model, path, **history):
    tree = read_bundle(model)
    write_bundle(path, tree | {"history": tree["history"] | history})
    return Verifier(path)


def test_shared_hiss_is_no_evidence(verifier, hissy):
    women = [verifier.analyse(files[0]) for name, files in hissy.items() if name[0] == "f"]
    safe = [verifier.compare(*pair) for pair in permutations(women, 2)]
    trusting = [verifier.compare(*pair, TRUSTING) for pair in permutations(women, 2)]
    assert [each.score for each in safe] == pytest.approx([each.llr for each in trusting], abs=1e-3)
    assert accepted(trusting) > 0.5
    assert accepted(safe) <= 0.1
    assert all(abs(each.llr or 0) <= abs(each.score) for each in safe)
    assert all("--same-setting" in each.reason for each in safe if each.accept is None)


def test_eight_other_people_measure_the_setting(verifier, hissy, tmp_path):
    store, names = SpeakerStore(tmp_path / "db", verifier), list(hissy)
    for count, name in enumerate(enrolled := names[:5] + names[10:14]):
        store.enrol(name, hissy[name][0])
        basis = store.verify("f01", hissy["f01"][1]).basis
        assert (basis.reference, basis.reference_size) == (("twins", 0), ("store", 8))[count == 8]
    strangers = [verifier.analyse(hissy[name][0]) for name in names[5:10]]
    assert accepted(store.verify(name, test) for name in names[:5] for test in strangers) <= 0.12
    assert accepted(store.verify(name, hissy[name][1]) for name in enrolled) > 0.6
    found = store.identify(hissy["f01"][1])
    assert found.llr == pytest.approx(store.verify("f01", hissy["f01"][1]).llr, abs=1e-3)
    assert store.path.stat().st_size < 9 * 150_000


def test_adapting_brings_scores_into_line_and_keeps_enrolments(model, hissy, tmp_path, capfd):
    names, sample = list(hissy), tmp_path / "sample"
    for name in names[5:10] + names[15:]:
        shutil.copytree(hissy[name][0].parent, sample / f"x{name}/deep")
    (sample / "broken.wav").write_text("no audio")
    old = SpeakerStore(tmp_path / "db", Verifier(model))
    for name in names[:5]:
        old.enrol(name, hissy[name][0])
    tool("adapt", model, sample, tmp_path / "new.svkit")
    assert "broken.wav" in capfd.readouterr().err
    new = Verifier(tmp_path / "new.svkit")
    store, tests = SpeakerStore(old.path, new), {n: new.analyse(hissy[n][1]) for n in names[:5]}
    strangers = [store.verify(a, tests[b]) for a, b in permutations(names[:5], 2)]
    assert np.mean([each.score > 0 for each in strangers]) <= 0.2
    assert accepted(store.verify(name, tests[name]) for name in names[:5]) >= 0.6
    assert strangers[0].basis.reference == "adaptation"

    before = old.verify("f01", hissy["f01"][1]).score
    expected = new.compare(hissy["f01"][0], tests["f01"]).score
    store.enrol("m01", hissy["m01"][0])
    for each, score in ((new, expected), (Verifier(model), before)):
        found = SpeakerStore(old.path, each).verify("f01", hissy["f01"][1])
        assert found.score == pytest.approx(score, abs=1e-3)
    tool("info", new.path)
    assert "Adapted to sample" in capfd.readouterr().out


def test_adapting_refuses_too_few_recordings_or_people(model, hissy, tmp_path):
    with pytest.raises(SvkitError, match="too few different recordings of speech: 4"):
        adapt_model(model, hissy["f01"][0].parent, tmp_path / "new")
    write_demo_corpus(tmp_path / "two", seed=5, speakers=2, sessions=1, takes=10)
    with pytest.raises(SvkitError, match=r"20, which seem to be of about [1-4] people"):
        adapt_model(model, tmp_path / "two", tmp_path / "new")
    with pytest.raises(SvkitError, match="both read and written"):
        adapt_model(model, tmp_path / "two", model)
    assert not (tmp_path / "new").exists()


def test_a_version_1_store_survives_adaptation_and_recalibration(hissy, tmp_path):
    """That model has every family. The recalibrated file does not say where it came from."""
    test, tree = hissy["f01"][0], read_bundle(V1 / "model.svkit")
    path = shutil.copy(V1 / "speakers.db", tmp_path)
    before = SpeakerStore(path, Verifier(V1 / "model.svkit")).verify("low", test).score
    for rule in tree["fusion"]["rules"]:
        rule["offset"] += 1
    write_bundle(tmp_path / "recalibrated", tree)
    after = SpeakerStore(path, Verifier(tmp_path / "recalibrated")).verify("low", test).score
    assert after == pytest.approx(before + 1, abs=1e-3)

    for name, files in hissy.items():
        shutil.copy(files[1], tmp_path / f"{name}.wav")
    adapt_model(V1 / "model.svkit", tmp_path, new := tmp_path / "adapted")
    assert math.isfinite(SpeakerStore(path, Verifier(new)).verify("low", test).score)
    old, adapted = (
        read_bundle(each)["subsystems"]["d"]["arrays"] for each in (V1 / "model.svkit", new)
    )
    assert not np.allclose(old["backend/plda/mean"], adapted["backend/plda/mean"])

    arrays = tree["subsystems"]["c"]["arrays"]
    arrays["centre"] = arrays["centre"] + 0.1
    write_bundle(tmp_path / "retrained", tree)
    with pytest.raises(SvkitError, match="another model"):
        SpeakerStore(path, Verifier(tmp_path / "retrained")).verify("low", test)


@pytest.mark.parametrize("kind", SOUNDS)
def test_no_speech_gets_no_decision(kind, verifier, people, tmp_path):
    sound = 0.3 * SOUNDS[kind] / np.abs(SOUNDS[kind]).max() + 1e-4 * HISS[::-1]
    first, second, speech = (sound, 16000), (np.roll(sound, 999), 16000), people["f01"][0]
    for pair in ((first, second), (first, speech), (speech, second)):
        found = verifier.compare(*pair, TRUSTING)
        assert (found.accept, found.llr) == (None, None)
        assert "no speech" in found.reason
    with pytest.raises(SvkitError, match="no speech"):
        SpeakerStore(tmp_path / "db", verifier).enrol("x", first, force=True)


def test_a_shared_jingle_is_no_evidence(verifier, people, tmp_path):
    files = [people[name][0] for name in ("f02", "m01")]
    first, second = ((np.r_[0.05 * SOUNDS["tune"], soundfile.read(f)[0]], 16000) for f in files)
    store = SpeakerStore(tmp_path / "db", verifier)
    store.enrol("f01", first)
    assert store.recordings("f01")[0].has_other_sounds
    for found in (verifier.compare(first, second, TRUSTING), store.verify("f01", second, TRUSTING)):
        assert found.score > 0 > found.llr
        assert "count as no evidence" in found.warnings[-1]


def test_a_recoded_enrolment_is_no_test(verifier, people, tmp_path):
    samples, rate = soundfile.read(file := people["m01"][0])
    soundfile.write(copy := tmp_path / "copy.ogg", 0.5 * samples[3200:], rate)
    (store := SpeakerStore(tmp_path / "db", verifier)).enrol("Al", *people["m01"][:2])
    for found in (store.verify("Al", copy, TRUSTING), verifier.compare(file, copy, TRUSTING)):
        assert (found.accept, found.llr) == (None, None)
        assert "the same audio" in found.reason


def test_a_model_of_synthetic_voices_judges_no_real_ones(verifier, people):
    assert verifier.compare(people["m01"][0], soundfile.read(people["m01"][1])).accept
    if not (files := sorted((ROOT.parent / "shared/speech/speechocean").glob("*/*1.mp3"))[:12]):
        pytest.skip("there is no real speech in ../shared/speech")
    for pair in pairwise(map(verifier.analyse, files)):
        found = verifier.compare(*pair)
        assert (found.accept, found.llr) == (None, None)
        assert "synthetic" in found.reason


def test_a_model_claims_no_more_than_its_run_supports(model, people, tmp_path, capfd):
    pair, trials = people["m01"][:2], {"source": "development", "corpus": "x", "speakers": 9}
    trials |= {"target_trials": 9, "nontarget_trials": 2}
    limited = changed(model, tmp_path / "small", calibration=trials)
    assert limited.bounded(np.array([-9, 1, 9])) == pytest.approx([-math.log(10), 1, math.log(3)])
    assert (small := limited.compare(*pair)).score > math.log(3) >= small.llr

    run = read_bundle(model)["history"]["evaluation"] | {"cllr": 1.4, "over_99": 0.15}
    found = changed(model, tmp_path / "bad", evaluation=run, warnings=["Beware"]).compare(*pair)
    assert (found.accept, found.llr, found.score) == (None, None, pytest.approx(small.score))
    tool("info", tmp_path / "bad")
    out = capfd.readouterr().out
    assert all(text in out for text in (found.reason, "15% of strangers", "Beware", "Trained on"))
    tool("info", "--json", V1 / "model.svkit")
    assert json.loads(capfd.readouterr().out)["calibrated"]


def test_mistaken_enrolments_are_refused_unless_forced(verifier, people, tmp_path):
    store, (own, more, *_) = SpeakerStore(tmp_path / "db", verifier), people["m01"]
    other = people["f03"]
    store.enrol("Al", own)
    for arguments, message in (
        (["Bea", own], "already enrolled for 'Al'"),
        (["Al", other[1]], "plainly is not the voice that 'Al'"),
        (["Cy", *people["m01"][2:], other[1]], f"{other[1]} plainly is not the voice in"),
        (["x.WAV", other[3]], "is an audio file's"),
    ):
        before = store.speakers()
        with pytest.raises(SvkitError, match=message):
            store.enrol(*arguments)
        assert store.speakers() == before
        store.enrol(*arguments, force=True)
    tool("remove-speaker", store.path, "Al", "--recording", other[1])
    assert [each.label for each in store.recordings("Al")] == [str(own)]
    assert store.verify("Al", more).score == pytest.approx(verifier.compare(own, more).score, 1e-4)
    with pytest.raises(SvkitError, match="only recording"):
        store.remove_recording("Al", store.recordings("Al")[0].digest)


@pytest.mark.parametrize(
    "index", ["sqlite_autoindex_speakers_1", "sqlite_autoindex_recordings_1", "measures"]
)
def test_a_damaged_index_is_no_missing_speaker(index, verifier, people, tmp_path):
    (store := SpeakerStore(tmp_path / "db", verifier)).enrol("Al", people["f01"][0])
    with closing(sqlite3.connect(store.path)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [index])
    with store.path.open("r+b") as file:
        file.seek((page - 1) * 4096 + 3)
        file.write(b"\0\0")  # The page's count of entries.
    for ask in (lambda test: store.verify("Al", test), store.identify):
        with pytest.raises(SvkitError, match="is damaged"):
            ask(people["f01"][1])
