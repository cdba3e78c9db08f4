"""`svkit evaluate` on five million trials, beside scikit-learn behind a line-by-line join."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, run, svkit

from svkit.io.trials import Trials, write_scores, write_trials

MODELS, TESTS = 1_000, 5_000
MEMORY_LIMIT_MB = 1_500

PEER = """
import sys
import numpy as np
from sklearn.metrics import det_curve

table = {}
for line in open(sys.argv[2]):
    enrol, test, score = line.split()
    table[enrol, test] = float(score)
labels, scores = [], []
for line in open(sys.argv[1]):
    enrol, test, label = line.split()
    labels.append(label == "target")
    scores.append(table[enrol, test])
false_accept, miss, _ = det_curve(labels, scores)
nearest = np.abs(miss - false_accept).argmin()
print((miss[nearest] + false_accept[nearest]) / 2)
"""


def _write_lists(directory: Path) -> None:
    """Write every model against every test, and the scores in that order and in a random one."""
    rng = np.random.default_rng(0)
    enrol, test = np.divmod(np.arange(MODELS * TESTS, dtype=np.int32), TESTS)
    target = enrol == test % MODELS
    models = [f"spk{number:04}" for number in range(MODELS)]
    tests = [f"spk{number % MODELS:04}-utt{number:05}" for number in range(TESTS)]
    trials = Trials(models, tests, enrol, test, target)
    scores = (rng.normal(size=len(trials)) + target * rng.normal(3, 0.5, MODELS)[enrol]).round(6)
    write_trials(directory / "trials", trials)
    write_scores(directory / "in-order", trials, scores)
    order = rng.permutation(len(trials))
    write_scores(directory / "shuffled", trials.subset(order), scores[order])


def rows(scratch: Path) -> Iterator[Row]:
    directory = scratch / "evaluate"
    _write_lists(directory)
    for order in ("in-order", "shuffled"):
        files = directory / "trials", directory / order
        ours = svkit("evaluate", "--json", *files)
        peer = run(sys.executable, "-c", PEER, *files)
        results = json.loads(ours.stdout)
        if abs(results["eer"] - float(peer.stdout)) > 1 / results["num_target"]:
            raise RuntimeError(f"the EERs differ: {results['eer']} and {peer.stdout}")
        if ours.peak_mb > MEMORY_LIMIT_MB:
            raise RuntimeError(f"svkit evaluate took {ours.peak_mb:.0f} MB")
        yield Row(
            f"evaluate 5 million trials, with intervals; scores {order}",
            ours.wall,
            "Python join and det_curve",
            peer.wall,
            target=5,
            note=f"{ours.peak_mb:.0f} MB against {peer.peak_mb:.0f} MB",
        )
