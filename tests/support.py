"""What tests in every folder share: where things are, and how to call the programs."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from svkit.io.fields import as_key
from svkit.io.trials import Trials

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
KALDI = Path(os.environ.get("SVKIT_KALDI", ROOT / ".venv-kaldi" / "bin"))

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
needs_kaldi = pytest.mark.skipif(
    not (KALDI / "copy-feats").exists(), reason="Kaldi is absent; set SVKIT_KALDI to its bin"
)
needs_onnxruntime = pytest.mark.skipif(
    not find_spec("onnxruntime"), reason="onnxruntime is absent; it needs Python 3.14"
)
# Asked for by name, so that tests never submit to a real cluster that happens to be at hand.
needs_slurm = pytest.mark.skipif(
    not os.environ.get("SVKIT_TEST_SLURM"), reason="no test Slurm is running; see .ci/slurm.sh"
)
slow = pytest.mark.skipif(
    not os.environ.get("SVKIT_TEST_SLOW"), reason="takes a minute or more; set SVKIT_TEST_SLOW=1"
)


def call(*command, status=0, env=None, **options):
    """Run a program, check its exit status and that it shows no traceback, and return it."""
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | (env or {}),
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def svkit(*words, **options):
    return call(sys.executable, "-m", "svkit", *words, **options)


def kaldi(tool, *words, **options):
    return call(KALDI / tool, *words, **options)


def assert_kaldi_accepts(data_dir):
    """Check the rules of Kaldi's validate_data_dir.sh on order, ids and genders."""
    names = "utt2spk", "spk2utt", "wav.scp", "spk2gender"
    files = (data_dir / name for name in names if (data_dir / name).exists())
    pairs, groups, audio, *genders = (
        [*map(bytes.split, f.read_bytes().splitlines())] for f in files
    )
    assert pairs == sorted(pairs) == sorted(pairs, key=lambda row: row[::-1])
    assert pairs == [[key, speaker] for speaker, *keys in groups for key in keys]
    assert [row[0] for row in audio] == sorted({key for key, _ in pairs}) == [k for k, _ in pairs]
    assert all([row[0] for row in table] == [row[0] for row in groups] for table in genders)


def trials_of(enrol, test, target=None):
    """Return the trials given by one enrolment name, test name and label each."""
    names, rows = [], []
    for side in (enrol, test):
        codes = {}
        rows.append(np.array([codes.setdefault(name, len(codes)) for name in side], np.int32))
        names.append([as_key(name) for name in codes])
    return Trials(*names, *rows, None if target is None else np.array(target, bool))
