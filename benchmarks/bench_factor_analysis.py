"""ISV and JFA beside bob.learn.em, on generated statistics at the sizes of conf/isv.yaml.

bob.learn.em needs scikit-learn below 1.6, so it is installed into an environment in the scratch
directory, unless SVKIT_BOB_PYTHON names an interpreter that has it.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import Row, best_of, run

from svkit.arrays import Array, Arrays, prefixed
from svkit.families.factor_analysis import Isv, IsvOptions, Jfa, JfaOptions, SessionOptions
from svkit.gmm.model import DiagGmm
from svkit.training.dataset import MemorySet, Recording
from svkit.training.family import Family

GAUSS, DIM, SPEAKERS, SESSIONS, FRAMES = 256, 48, 100, 4, 500
MODELS, TESTS = 10, 20


def bob_python(scratch: Path) -> Path:
    if given := os.environ.get("SVKIT_BOB_PYTHON"):
        return Path(given)
    python = scratch / "bob" / "bin" / "python"
    run(sys.executable, "-m", "venv", scratch / "bob")
    run(python, "-m", "pip", "install", "bob.learn.em", "scikit-learn<1.6", "setuptools<80")
    return python


def generate() -> Arrays:
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(SPEAKERS), SESSIONS)
    sessions = rng.standard_normal((len(labels), 40)) @ rng.standard_normal((40, GAUSS * DIM))
    offsets = 0.3 * rng.standard_normal((SPEAKERS, GAUSS * DIM))[labels] + 0.03 * sessions
    counts = FRAMES * rng.dirichlet(np.ones(GAUSS), len(labels))[:, :, None]
    noise = np.sqrt(counts) * rng.standard_normal((len(labels), GAUSS, DIM))
    sums = counts * offsets.reshape(noise.shape) + noise
    return {"counts": counts[:, :, 0].astype("f"), "sums": sums.astype("f"), "labels": labels}


def compare(
    name: str, family: Family[Any], data: Arrays, python: Path, scratch: Path
) -> Iterator[Row]:
    items = [{"counts": n, "sums": f} for n, f in zip(data["counts"], data["sums"], strict=True)]
    recordings = [Recording(str(n), str(s), "", None, FRAMES) for n, s in enumerate(data["labels"])]
    statistics = MemorySet(recordings, items)
    loadings = family.fit(statistics, 0)
    enrol = np.arange(MODELS * SESSIONS).reshape(MODELS, SESSIONS)[:, 1:]
    tests = np.arange(TESTS) * SESSIONS

    def score() -> Array:
        trained = family.with_arrays(loadings)
        models = trained.enrol([[items[i] for i in rows] for rows in enrol], [None] * MODELS)
        scorer = trained.scorer(models)
        return np.array(scorer([items[t] for t in tests], [np.arange(MODELS)] * TESTS))

    options, source, target = SessionOptions(), scratch / "input.npz", scratch / "output.npz"
    given: dict[str, Any] = data | loadings | {"enrol": enrol, "tests": tests}
    np.savez(source, relevance=options.relevance, iterations=options.iterations, **given)
    run(python, Path(__file__).with_name("peer_bob.py"), name.lower(), source, target)
    theirs = np.load(target)
    # bob's JFA adds D z where its own comment subtracts it, which moves a score by about 1%.
    np.testing.assert_allclose(score()[:, 0], theirs["scores"], atol=0.02 * theirs["scores"].max())
    yield Row(
        f"{name} training, {len(items)} recordings",
        best_of(lambda: family.fit(statistics, 0)),
        "bob.learn.em",
        float(theirs["training"]),
        2,
        f"{options.iterations} EM iterations each, and our start from principal directions",
    )
    work = f"{name} enrolment and scoring, {MODELS} models by {TESTS} tests"
    yield Row(work, best_of(score), "bob.learn.em", float(theirs["scoring"]), 2)


def rows(scratch: Path) -> Iterator[Row]:
    python, data = bob_python(scratch), generate()
    ubm = DiagGmm(np.full(GAUSS, 1 / GAUSS), np.zeros((GAUSS, DIM)), np.ones((GAUSS, DIM)))
    arrays = prefixed("ubm", ubm.to_arrays())
    yield from compare("ISV", Isv(IsvOptions(), arrays), data, python, scratch)
    yield from compare("JFA", Jfa(JfaOptions(), arrays), data, python, scratch)
