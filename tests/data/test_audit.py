"""`svkit check` on a corpus with one planted case of each fault."""

import json

import numpy as np
import pytest
import soundfile
import soxr

from svkit.cli import main


def bursts(seed, seconds=6):
    """Return tilted noise at 16 kHz that is on for half of each second."""
    noise = np.random.default_rng(seed).normal(0, 0.05, seconds * 16000)
    return (noise + 0.7 * np.roll(noise, 1)) * np.tile(np.repeat([1e-3, 1], 8000), seconds)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    telephone = soxr.resample(bursts(1), 16000, 8000)
    files = {
        "ann/1/good.wav": (bursts(0), 16000),
        "ann/2/upsampled.wav": (soxr.resample(telephone, 8000, 16000), 16000),
        "ann/2/telephone.wav": (telephone, 8000),
        "ann/2/clipped.wav": (np.clip(bursts(2) * 15, -1, 1), 16000),
        "bob/1/stereo.wav": (soxr.resample(bursts(3), 16000, 44100)[:, None] * [1, 1], 44100),
        "bob/1/short.wav": (bursts(4, 1), 16000),
        "bob/1/cut.wav": (bursts(5), 16000),
        "bob/1/zeros\x1b.wav": (np.zeros(48000), 16000),
        "cy/1/copy.wav": (bursts(0), 16000),
    }
    for name, (samples, rate) in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, samples, rate)
    (root / "bob/1/cut.wav").write_bytes((root / "bob/1/cut.wav").read_bytes()[:-1000])
    return root


@pytest.fixture
def check(capsys):
    def check(*words, status=0):
        assert main(["check", "--nj=1", *map(str, words)]) == status
        return capsys.readouterr()

    return check


def test_each_fault_is_found_and_nothing_else(corpus, check):
    audit = json.loads(check("--json", "--nj", 2, corpus).out)
    found = {
        finding["kind"]: [item.rpartition("/")[2].split()[0] for item in finding["items"]]
        for finding in audit["findings"]
    }
    assert found == {
        "duplicate_across_speakers": ["copy.wav"],
        "note": ["cut.wav"],
        "narrow_band": ["telephone.wav", "upsampled.wav"],
        "clipped": ["clipped.wav"],
        "little_speech": ["short.wav"],
        "one_file": ["cy"],
        "one_session": ["bob"],
    }
    assert [entry["path"] for entry in audit["excluded"]] == [str(corpus / "bob/1/zeros\x1b.wav")]
    assert audit["rates"] == {"16000": 6, "8000": 1, "44100": 1}
    assert audit["channels"] == {"1": 7, "2": 1}
    assert audit["files_per_speaker"] == {"min": 1, "median": 3, "max": 4}
    assert audit["speech_seconds"]["median"] == pytest.approx(3, abs=0.3)
    assert json.loads(check("--json", corpus).out) == audit


def test_speakers_are_not_needed(corpus, check):
    done = check("--json", corpus / "ann/2")
    audit = json.loads(done.out)
    assert (audit["num_recordings"], audit["num_speakers"]) == (3, 0)
    assert {finding["kind"] for finding in audit["findings"]} == {"narrow_band", "clipped"}
    assert "without speakers" in done.err
    assert "Speakers: unknown" in check(corpus / "ann/2").out


def test_the_text_names_files_harmlessly(corpus, check):
    text = check(corpus).out
    assert "zeros\\x1b.wav: the audio is silent" in text and "\x1b" not in text


def test_data_directories_with_segments_and_commands(corpus, tmp_path, check):
    (tmp_path / "wav.scp").write_text(f"rec cat '{corpus}/ann/1/good.wav' |\n")
    (tmp_path / "segments").write_text("a-1 rec 0 3\na-2 rec 3 6.004\na-3 rec 5 60\n")
    (tmp_path / "utt2spk").write_text("a-1 a\na-2 a\na-3 a\n")
    assert "--allow-commands" in check(tmp_path, status=1).err
    audit = json.loads(check("--json", "--allow-commands", tmp_path).out)
    assert [row["seconds"] for row in audit["recordings"]] == [3, 3]
    assert "past the end" in audit["excluded"][0]["reason"]
