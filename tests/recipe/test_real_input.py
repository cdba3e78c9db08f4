"""Corpora as people really have them, from the folder to the report."""

import shutil
import subprocess
import sys

import numpy as np
import soundfile
from pipeline import QUICK, TWO_AT_A_TIME, raw_scores, results, run_sh, stages
from support import SHARED, needs_shared, slow

from svkit.audio.reader import resample

TECHILA = ("--config", "techila")


def test_mixed_rates_and_formats_give_the_scores_of_a_clean_corpus(voices, tmp_path):
    clean = stages(tmp_path / "clean", ["--corpus", voices], *TECHILA)
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    forms = [(8000, "WAV", "PCM_16"), (44100, "FLAC", "PCM_24"), (48000, "WAVEX", "FLOAT")]
    forms += [(16000, "NIST", "PCM_16"), (22050, "AIFF", "PCM_16")]
    for number, file in enumerate(sorted(corpus.rglob("*.wav"))):
        rate, kind, coding = forms[number % len(forms)]
        samples = resample(soundfile.read(file)[0], 16000, rate)
        samples = np.c_[samples, -samples] if number % 3 else samples
        soundfile.write(file.with_suffix(".WAV"), samples, rate, coding, format=kind)
        file.unlink()
    (corpus / "f01/._take1.wav").write_bytes(b"\0\5\26\7")
    (corpus / "f01/loop").symlink_to(corpus)
    mixed = stages(tmp_path / "mixed", ["--corpus", corpus], *TECHILA)
    first, second = (raw_scores(exp) for exp in (clean, mixed))
    assert list(first) == list(second)
    assert np.corrcoef(list(first.values()), list(second.values()))[0, 1] > 0.85
    assert results(mixed)["excluded"] == []


def test_three_speakers_on_forty_jobs_with_only_target_trials(voices, tmp_path):
    corpus = tmp_path / "corpus"
    for speaker in ("f01", "f02"):
        shutil.copytree(voices / speaker, corpus / speaker)
    (corpus / "one file").mkdir()
    shutil.copy(next(voices.glob("m01/*/*.wav")), corpus / "one file")
    found = results(stages(tmp_path / "a", ["--corpus", corpus], *TWO_AT_A_TIME, nj=40))
    assert (found["num_target"], found["num_nontarget"], found["calibrated"]) == (8, 16, False)

    assert not results(stages(tmp_path / "a", [], "--config", "jfa"))["calibrated"]

    (tmp_path / "trials").write_text("f01 f01/session2/take1.wav Target\r\n")
    found = results(stages(tmp_path / "b", ["--corpus", corpus, "--trials", tmp_path / "trials"]))
    assert found["eer"] is None
    assert "only target trials" in " ".join(found["warnings"])


@slow
def test_a_three_hour_recording_takes_bounded_memory(voices, tmp_path):
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    speech = np.concatenate([soundfile.read(f, dtype="int16")[0] for f in voices.glob("f01/*/*")])
    soundfile.write(corpus / "f01/session1/long.wav", np.resize(speech, 3 * 3600 * 16000), 16000)
    script = """if True:
        import resource, subprocess, sys
        subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    """
    command = sys.executable, "-m", "svkit", "compute-feats", *TECHILA, "--finish"
    peak = subprocess.check_output(
        [sys.executable, "-c", script, *command, corpus, "ark:/dev/null"]
    )
    assert int(peak) / (2**20 if sys.platform == "darwin" else 2**10) < 1500


@slow
@needs_shared
def test_the_default_system_on_real_speech(tmp_path):
    speech = SHARED / "speech/librispeech"
    given = "--train-corpus", speech / "background", "--corpus", speech / "eval"
    run_sh(tmp_path, *given, "--trials", speech / "trials", *QUICK)
    found = results(tmp_path / "exp")
    assert found["eer"] <= 0.07
    assert found["cllr"] - found["min_cllr"] <= 0.1
    shutil.rmtree(tmp_path / "exp")
