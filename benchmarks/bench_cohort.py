"""Sanderson's training, enrolment and scoring on the NTIMIT protocol, against scikit-learn.

168 generated speakers have ten sentences of 16 cepstra each. scikit-learn scores all frames in one
call. The first row times both sides in a running process; the second has svkit's three steps as
users call them, with their start-up and files, and adds only its import to scikit-learn's time.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Row, best_of, fresh, run, svkit
from sklearn.mixture import GaussianMixture

from svkit.arrays import Array
from svkit.families.cohort_gmm import CohortGmm, CohortGmmOptions
from svkit.gmm.cohort import background_set, cohort_scores, distances
from svkit.io.archive import open_table
from svkit.training.dataset import MemorySet, Recording

SPEAKERS, CLIENTS, DIM, PHONES = 168, 148, 16, 40


@dataclass(frozen=True)
class Speech:
    """Six sentences of each client, and four tests of everybody with the clients they claim."""

    clients: list[list[Array]]
    tests: list[Array]
    claims: list[Array]


def generate() -> Speech:
    rng = np.random.default_rng(0)
    phones = rng.normal(0, 0.7, (PHONES, DIM))

    def sentences(voice: Array, count: int) -> list[Array]:
        spoken = [voice[rng.integers(PHONES, size=rng.integers(250, 400))] for _ in range(count)]
        return [rng.normal(each, 1).astype(np.float32) for each in spoken]

    voices = phones + rng.normal(0, 0.3, (SPEAKERS, 1, DIM))
    claims = [np.array([i]) if i < CLIENTS else np.arange(CLIENTS) for i in range(SPEAKERS)]
    return Speech(
        [sentences(voice, 6) for voice in voices[:CLIENTS]],
        [each for voice in voices for each in sentences(voice, 4)],
        [each for each in claims for _ in range(4)],
    )


def with_svkit(speech: Speech) -> Array:
    options = CohortGmmOptions()
    spoken = [(i, frames) for i, own in enumerate(speech.clients) for frames in own]
    known = [Recording(str(n), str(i), "", None, len(f)) for n, (i, f) in enumerate(spoken)]
    data = MemorySet(known, [{"frames": frames} for _, frames in spoken])
    family = CohortGmm(options, CohortGmm.train(options, data, seed=0))
    models = family.enrol(list(map(family.accumulate, speech.clients)), [None] * CLIENTS)
    return np.concatenate(family.scorer(models)(speech.tests, speech.claims))


def with_steps(speech: Speech, work: Path) -> tuple[float, Array]:
    enrol = {f"s{s:03}-{n}": f for s, own in enumerate(speech.clients) for n, f in enumerate(own)}
    tests = {f"s{n // 4:03}-t{n}": frames for n, frames in enumerate(speech.tests)}
    conf = "--config", "sanderson", "--set", "vad.method=none", "--nj", 1
    for name, frames in (("enrol", enrol), ("test", tests)):
        (work / name).mkdir(parents=True)
        with open_table(f"ark,scp:{work / name}/feats.ark,{work / name}/feats.scp") as table:
            for key, each in frames.items():
                table.write(key, each)
        (work / name / "utt2spk").write_text("".join(f"{key} {key[:4]}\n" for key in frames))
        svkit("step", "make_features", *conf, name, f"{name}.1", cwd=work)
        svkit("step", "compute_vad", *conf, f"{name}.1", f"{name}.2", cwd=work)
    claims = zip(tests, speech.claims, strict=True)
    (work / "trials").write_text("".join(f"s{c:03} {key}\n" for key, own in claims for c in own))
    (work / "protocol.json").write_text(json.dumps({"shared_speakers": True}))
    steps = "train_background enrol.2 3", "enrol 3 enrol.2 4", "score 4 test.2 trials 5"
    seconds = sum(svkit("step", *step.split(), *conf, cwd=work).wall for step in steps)
    return seconds, np.loadtxt(work / "5/main.txt", usecols=2)


def with_scikit_learn(speech: Speech) -> Array:
    def table(mixture: GaussianMixture, parts: list[Array]) -> Array:
        lengths = np.array([len(part) for part in parts])
        values = mixture.score_samples(np.concatenate(parts))
        return np.add.reduceat(values, np.cumsum(lengths) - lengths) / lengths

    warnings.simplefilter("ignore")  # Ten iterations are not convergence.
    clients = [np.concatenate(own) for own in speech.clients]
    mixtures = [
        GaussianMixture(8, covariance_type="diag", max_iter=10, tol=0, random_state=0).fit(frames)
        for frames in clients
    ]
    pairs = np.array([table(mixture, clients) for mixture in mixtures]).T
    between = distances(pairs.diagonal(), pairs.diagonal(), pairs, pairs)
    others = ~np.eye(CLIENTS, dtype=bool)
    sets = np.array(
        [background_set(between[i], between, others[i], 10, 20) for i in range(CLIENTS)]
    )
    tests, claims = speech.tests, speech.claims
    values = np.zeros((len(tests), CLIENTS))
    needed = [{*each, *sets[each].ravel()} for each in claims]
    for index, mixture in enumerate(mixtures):
        rows = [row for row, models in enumerate(needed) if index in models]
        values[rows, index] = table(mixture, [tests[row] for row in rows])
    scores = [cohort_scores(v[own], v, sets[own]) for v, own in zip(values, claims, strict=True)]
    return np.concatenate(scores)


def rows(scratch: Path) -> Iterator[Row]:
    speech, expected = generate(), []
    peer = best_of(lambda: expected.append(with_scikit_learn(speech)), 2)
    # k-means starts differently on the two sides, so the mixtures are alike but not equal.
    agreement = np.corrcoef(scores := with_svkit(speech), expected[0])[0, 1]
    assert agreement > 0.9, f"the scores' correlation is only {agreement}"
    note = f"{len(scores):,} scores, correlation {agreement:.3f}"
    ours = best_of(lambda: with_svkit(speech))
    yield Row(
        "Sanderson's training, enrolment and scoring", ours, "GaussianMixture", peer, 10, note
    )
    runs = [with_steps(speech, fresh(scratch / "work")) for _ in range(2)]
    np.testing.assert_allclose(runs[0][1], scores, atol=1e-3)
    peer += run(sys.executable, "-c", "import sklearn.mixture").wall
    yield Row("the same as three steps", min(s for s, _ in runs), "GaussianMixture", peer, 10)
