"""Reading and joining trial lists and scores, and preparing a large corpus."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, best_of, run

from svkit.corpora.folder import prepare_folder
from svkit.io.trials import Trials, write_scores, write_trials

_OURS = """
import sys
from pathlib import Path
from svkit.io.trials import read_scores, read_trials
trials = read_trials(Path(sys.argv[1]))
scores = read_scores(Path(sys.argv[2]), trials)
print(scores[trials.target].sum(), scores[::7].sum())
"""
_LINE_BY_LINE = """
import sys
import numpy as np
table = {}
for line in open(sys.argv[2]):
    enrol, test, score = line.split()
    table[enrol, test] = float(score)
scores, target = [], []
for line in open(sys.argv[1]):
    enrol, test, label = line.split()
    scores.append(table[enrol, test])
    target.append(label == "target")
scores = np.array(scores)
print(scores[np.array(target)].sum(), scores[::7].sum())
"""


def write_lists(scratch: Path, count: int) -> tuple[Path, Path]:
    """Write `count` trials of 5,000 models and 20,000 tests, and their scores in another order."""
    rng = np.random.default_rng(0)
    enrol, test = np.divmod(np.sort(rng.choice(10**8, count, replace=False)), 20_000)
    names = [f"model{n:05}" for n in range(5000)], [f"segment{n:06}" for n in range(20_000)]
    target = rng.random(count) < 0.02
    trials = Trials(*names, enrol.astype(np.int32), test.astype(np.int32), target)
    order = rng.permutation(count)
    paths = scratch / f"trials{count}", scratch / f"scores{count}"
    write_trials(paths[0], trials)
    write_scores(paths[1], trials.subset(order), rng.normal(3.0 * target[order]).round(6))
    return paths


def _join(scratch: Path, count: int, target: float | None) -> Row:
    paths = write_lists(scratch, count)
    one_core = {"POLARS_MAX_THREADS": "1"}
    ours = run(sys.executable, "-c", _OURS, *paths, env=one_core)
    peer = run(sys.executable, "-c", _LINE_BY_LINE, *paths)
    if ours.stdout != peer.stdout:
        raise RuntimeError(f"the joins differ: {ours.stdout} against {peer.stdout}")
    note = f"{ours.peak_mb:.0f} MB against {peer.peak_mb:.0f} MB; start-up included"
    work = f"read {count:,} trials and join shuffled scores"
    return Row(work, ours.wall, "line-by-line Python", peer.wall, target, note)


def _prepare(scratch: Path, speakers: int = 1000, files: int = 30) -> Row:
    corpus = scratch / "empty-files"
    for speaker in range(speakers):
        for take in range(files):
            path = corpus / f"speaker{speaker}" / f"session{take % 3}" / f"{take}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    seconds = best_of(lambda: prepare_folder(scratch / "handover", corpus=corpus), 2)
    return Row(f"stage 0 on {speakers * files:,} files, with generated trials", seconds)


def rows(scratch: Path) -> Iterator[Row]:
    yield _join(scratch, 10_000, None)
    yield _join(scratch, 5_000_000, 5.0)
    yield _prepare(scratch)
