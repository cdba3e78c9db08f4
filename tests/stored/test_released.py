"""Files that a release wrote must open in every later one, and give the scores that it gave.

Never change a `v<N>` folder. For a new format version, add one with
`PYTHONPATH=tests python tests/stored/test_released.py tests/stored/v<N>`.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from pipeline import stages

from svkit import SpeakerStore, Verifier
from svkit.corpora.demo import write_demo_corpus

CONF = """
features: {sample_rate: 8000, num_ceps: 3}
ubm: {num_gauss: 2}
norm: {method: s, cohort_size: 6, max_frames: 20}
calibration: {fusion: equal}
subsystems:
  a: {family: gmm_ubm, norm: {method: zt}}
  b: {family: cohort_gmm, gmm: {num_gauss: 2, pool_frames: 20}, cohort: {size: 2}}
  c: {family: supervector, norm: {method: as}}
  d: {family: ivector, ivector: {rank: 4}, backend: {scoring: plda, lda_dim: 3}}
  e: {family: isv, isv: {session_rank: 2}}
  f: {family: jfa, jfa: {session_rank: 2, speaker_rank: 2}, features: {sample_rate: 16000}}
"""


def hum(pitch):
    """Return two seconds of a swelling, gliding tone with all its harmonics."""
    time = np.arange(32000) / 16000
    phase = 2 * np.pi * pitch * (time + 0.05 * time**2)
    tone = sum(np.sin(k * phase) / k for k in range(1, int(6500 / pitch)))
    hiss = np.random.RandomState(pitch).normal(0, 0.01, len(time))  # NumPy never changes this one.
    return 0.1 * tone * (1.02 + np.sin(9 * time)) + hiss, 16000


def answers(folder):
    verifier = Verifier(folder / "model.svkit")
    store = SpeakerStore(folder / "speakers.db", verifier)
    before = [store.verify(name, hum(130)).score for name in ("low", "high")]
    store.enrol("low", hum(115))
    return [*before, store.verify("low", hum(130)).score, verifier.compare(hum(99), hum(130)).score]


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("v*/")), ids=lambda f: f.name)
def test_a_released_model_and_store_still_work(folder, tmp_path):
    expected = json.loads((folder / "scores.json").read_text())
    assert answers(shutil.copytree(folder, tmp_path / "copy")) == pytest.approx(expected, abs=1e-3)


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir()
    with tempfile.TemporaryDirectory() as name:
        write_demo_corpus(corpus := Path(name, "corpus"), speakers=20, sessions=2, seconds=1.5)
        (conf := Path(name, "conf.yaml")).write_text(CONF)
        exp = stages(Path(name, "work"), ["--corpus", corpus], "--config", conf)
        people = SpeakerStore(out / "speakers.db", Verifier(shutil.copy(exp / "model.svkit", out)))
        people.enrol("low", hum(100), hum(110), force=True)
        people.enrol("high", hum(220))
        scores = answers(shutil.copytree(out, Path(name, "copy")))
    (out / "scores.json").write_text(json.dumps(scores) + "\n")
