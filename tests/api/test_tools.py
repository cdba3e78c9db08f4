"""svkit enrol, verify, identify, compare, speakers and remove-speaker, and the Python API."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from pipeline import stages, tool

import svkit


@pytest.fixture
def ask(capfd):
    """Return a function that runs a tool and returns its JSON."""

    def ask(name, *words):
        capfd.readouterr()
        tool(name, "--json", *words)
        return json.loads(capfd.readouterr().out)

    return ask


@pytest.fixture
def store(model, people, tmp_path):
    for name in ("f01", "m01", "f02"):
        tool("enrol", model, tmp_path / "store", name, *people[name][:3])
    return tmp_path / "store"


def test_a_speaker_is_verified_and_identified(model, store, people, ask, capfd):
    test = people["m01"][3]
    claim = "--same-setting", model, store
    right, wrong = (ask("verify", *claim, name, test) for name in ("m01", "f01"))
    assert (right["accept"], wrong["accept"]) == (True, False)
    safe = ask("verify", model, store, "m01", test)
    assert right["llr"] == right["score"] == pytest.approx(safe["score"], abs=1e-3)
    assert 0 <= (safe["llr"] or 0) < safe["score"]
    for name, status in (("m01", 0), ("f01", 3)):
        tool("verify", *claim, name, test, status=status)
    tool("verify", model, store, "m01", people["m01"][0], status=4)
    assert "is the same audio as is in the enrolment of 'm01'" in capfd.readouterr().out
    assert right["probability"] == pytest.approx(1 / (1 + math.exp(-right["llr"])))
    strict = ask("verify", "--p-target", 0.001, "--c-fa", 1e6, model, store, "m01", test)
    assert (strict["accept"], strict["threshold"]) == (False, pytest.approx(math.log(999e6)))

    found = ask("identify", *claim, test)
    assert (found["name"], found["score"]) == ("m01", pytest.approx(right["score"], abs=1e-4))
    assert len(found["candidates"]) == 3
    tool("remove-speaker", store, "m01")
    assert [each["name"] for each in ask("speakers", store)] == ["f01", "f02"]
    assert ask("identify", model, store, test)["accept"] is False
    tool("identify", model, store, test, status=3)
    assert capfd.readouterr().out.startswith("It is none of them.\nLog-likelihood ratio -")


@pytest.mark.parametrize("kind", ["zeros", "noise", "click", "brief"])
def test_too_little_speech_is_not_judged(kind, model, store, people, ask, tmp_path):
    speech, rate = soundfile.read(people["f01"][3])
    noise = np.random.default_rng(0).normal(0, 0.001, 3 * rate)
    brief = np.r_[noise, speech[rate : rate + 6000], noise]
    samples = {"zeros": 0 * noise, "noise": noise, "click": speech[:160], "brief": brief}[kind]
    soundfile.write(file := tmp_path / "x.wav", samples, rate)
    for found in (
        ask("verify", model, store, "f01", file),
        ask("identify", "--threshold", -99, model, store, file),
        ask("compare", model, file, people["f01"][0]),
    ):
        assert (found["accept"], found["llr"], found["probability"]) == (None, None, None)
        assert str(file) in found["reason"]
        assert "score" in found
    tool("enrol", model, store, "new", file, status=1)
    assert len(ask("speakers", store)) == 3


def test_bad_input_is_named(model, store, people, tmp_path, capfd):
    file, broken = people["f01"][3], tmp_path / "broken.wav"
    broken.write_text("not audio")
    (tmp_path / "cut.svkit").write_bytes(model.read_bytes()[:100_000])
    before = store.read_bytes()
    for words, status, message in (
        (["verify", model, store, "F01", file], 1, "did you mean 'f01'"),
        (["verify", model, tmp_path / "none", "f01", file], 1, "there is no speaker store"),
        (["verify", model, store, "f01", tmp_path / "none.wav"], 1, "none.wav: the file does not"),
        (["verify", tmp_path / "cut.svkit", store, "f01", file], 1, "cut.svkit is damaged"),
        (["verify", store, model, "f01", file], 1, "is damaged"),
        (["verify", "--threshold", 1, "--c-fa", 2, model, store, "f01", file], 2, "either"),
        (["enrol", model, store, "f01", file, broken], 1, "broken.wav"),
        (["enrol", model, store, "a\nb", file], 1, "one line"),
        (["enrol", model, broken, "f01", file], 1, "is no speaker store"),
        (["remove-speaker", store, "f01", "nobody"], 1, "no speaker 'nobody'"),
    ):
        tool(*words, status=status)
        assert message in capfd.readouterr().err
    assert (store.read_bytes(), broken.read_text()) == (before, "not audio")
    assert not (tmp_path / "none").exists()


def test_an_uncalibrated_model_claims_no_probability(voices, store, people, tmp_path, ask, capfd):
    conf = "--config", "techila", "--set", "calibration.method=none"
    other = stages(tmp_path / "work", ["--corpus", voices], *conf) / "model.svkit"
    found = ask("compare", other, *people["f01"][:2])
    assert (found["llr"], found["probability"], found["accept"]) == (None, None, None)
    assert ask("compare", "--threshold", found["score"], other, *people["f01"][:2])["accept"]
    for name in ("enrol", "verify"):
        tool(name, other, store, "f01", people["f01"][0], status=1)
        assert "was made with another model" in capfd.readouterr().err


def test_arrays_and_channels_give_the_score_of_the_file(verifier, people, tmp_path):
    first, second = people["f01"][0], people["f01"][2]
    expected = verifier.compare(first, second).score
    (a, rate), (b, _) = soundfile.read(first, dtype="int16"), soundfile.read(second)
    assert verifier.compare((a, rate), (b, rate)).score == pytest.approx(expected, abs=1e-4)
    soundfile.write(tmp_path / "call.wav", np.c_[b[::-1], b], rate)
    side = svkit.AudioSource(str(tmp_path / "call.wav"), channel=1)
    assert verifier.compare(first, side).score == pytest.approx(expected, abs=1e-2)
    assert "the same audio" in verifier.compare(first, (a, rate)).warnings[0]
    with pytest.raises(svkit.SvkitError, match="sample rate"):
        verifier.compare(a, b)


def test_features_follow_the_conf(people):
    file = people["m01"][0]
    count = 1 + (soundfile.info(file).frames // 2 - 200) // 80
    assert svkit.extract_features(file, "techila", static=True).shape == (count, 17)
    frames = svkit.extract_features(file, "techila", {"postprocess.deltas": 1})
    assert frames.shape[1] == 33
    assert 100 < len(frames) < count
    assert all(getattr(svkit, name) for name in dir(svkit))


def test_each_file_gets_its_own_channel_and_stretch(model, verifier, people, tmp_path, ask, capfd):
    (a, rate), (b, _) = (soundfile.read(people[name][0]) for name in ("f01", "m01"))
    soundfile.write(call := tmp_path / "call.wav", np.c_[np.r_[a, 0 * b], np.r_[0 * a, b]], rate)
    tool("compare", model, call, call, status=1)
    assert "--channel" in capfd.readouterr().err
    middle = len(a) / rate
    words = "--channel", "A", "--channel", "B", "--start", 0, "--start", middle
    found = ask("compare", *words, "--end", middle, "--end", -1, model, call, call)
    expected = verifier.compare(people["f01"][0], people["m01"][0])
    assert found["score"] == pytest.approx(expected.score, abs=1e-3)
    assert found["basis"]["test_digest"] == expected.basis.test_digest
    assert found["basis"]["model_digest"] == verifier.model.file.fingerprint
    assert 1 < found["basis"]["enrolment_seconds"] < middle
    tool("compare", *words, "--channel", "A", model, call, call, status=2)


def test_a_list_of_claims_is_answered_line_by_line(model, store, people, ask, tmp_path, capfd):
    own, other = people["f01"][3], people["m01"][3]
    (claims := tmp_path / "claims").write_text(
        f"\ufeffname;file\r\nf01;{own}\r\n\r\nnobody;{own}\r\nf01;{other}\r\n", newline=""
    )
    capfd.readouterr()
    tool("verify", model, store, "--claims", claims, status=1)
    first, second, third = map(json.loads, capfd.readouterr().out.splitlines())
    assert first == {"line": 2, "name": "f01", "audio": str(own)} | ask(
        "verify", model, store, "f01", own
    )
    assert ("no speaker 'nobody'" in second["error"], third["accept"]) == (True, False)

    command = [sys.executable, "-m", "svkit", "compare", "--same-setting", model, "--claims", "-"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as process:
        for line, answer in ((f"1 {people['m01'][2]} {other}", True), (f"{own}\t{other}", False)):
            print(line, file=process.stdin)
            assert json.loads(process.stdout.readline())["accept"] is answer
    assert process.returncode == 0
    tool("compare", model, own, status=2)


def test_the_cosine_of_embeddings_tells_voices_apart(verifier, people):
    first, second, other = map(verifier.embed, [*people["f01"][:2], people["f02"][0]])
    assert (first.dtype, first.ndim) == (np.float32, 1)
    assert first @ second > first @ other
