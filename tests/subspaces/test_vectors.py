"""The vector back end and its tools, against formulas, scikit-learn and Kaldi."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import KALDI, kaldi, needs_kaldi

from svkit.cli import main
from svkit.config.schema import build
from svkit.errors import SvkitError
from svkit.families.embedding import Embedding, EmbeddingOptions
from svkit.io.archive import open_table, read_table
from svkit.io.kaldi_models import read_plda
from svkit.subspace.plda import Plda
from svkit.system.background_files import write_arrays
from svkit.training.dataset import MemorySet, Recording

DIM = 8


def draw(sizes, seed=0, dim=DIM):
    """Return vectors and their speakers' numbers."""
    between, within = np.random.default_rng(0).normal(size=(2, dim, dim)) + 2 * np.eye(dim)
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    speakers = rng.normal(size=(len(sizes), dim)) @ between
    return (5 + speakers[labels] + rng.normal(size=(len(labels), dim)) @ within).astype("f"), labels


def items(vectors):
    return [{"vector": vector} for vector in vectors]


def fitted(vectors, labels, **settings):
    family = Embedding(build(EmbeddingOptions, {"backend": settings}), {})
    recordings = [Recording(f"u{n}", f"s{label}", "", None, 1) for n, label in enumerate(labels)]
    return family.with_arrays(family.fit(MemorySet(recordings, items(vectors)), 0))


def scores_of(family, enrolments, tests):
    models = family.enrol([items(each) for each in enrolments], [None] * len(enrolments))
    wanted = [np.arange(len(enrolments))] * len(tests)
    return np.array(family.scorer(models)(items(tests), wanted)).T


def covariances(plda):
    inverse = np.linalg.inv(plda.transform)
    return inverse * plda.psi @ inverse.T, inverse @ inverse.T


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Write 40 speakers' vectors, their spk2utt and some trials into the working directory."""
    monkeypatch.chdir(tmp_path)
    vectors, labels = draw([1, 2, 3, 6] * 10)
    with open_table("ark:v.ark") as table:
        for number, vector in enumerate(vectors):
            table.write(f"u{number}", vector)
    lines = [f"s{s} " + " ".join(f"u{n}" for n in np.flatnonzero(labels == s)) for s in range(40)]
    (tmp_path / "spk2utt").write_text("\n".join(lines) + "\n")
    (tmp_path / "utt2spk").write_text("".join(f"u{n} s{s}\n" for n, s in enumerate(labels)))
    trials = [f"s{s} u{n}\n" for s in range(8) for n in range(100, 120)]
    (tmp_path / "trials").write_text("".join(trials))
    return vectors, labels


def tool(command, status=0):
    assert main(command.split()) == status


def table(name):
    return np.array([vector for _, vector in read_table(f"ark:{name}")])


def column(name):
    return np.loadtxt(name, usecols=2)


@pytest.mark.parametrize("count", [1, 3])
def test_plda_scores_are_ratios_of_joint_gaussians(count):
    family = fitted(*draw([3] * 30), scoring="plda", length_norm=False, centre=False)
    plda = Plda(*(family.arrays[f"backend/plda/{name}"] for name in ("mean", "transform", "psi")))
    between, within = covariances(plda)

    def density(rows):
        size = len(rows)
        covariance = np.kron(np.ones((size, size)), between) + np.kron(np.eye(size), within)
        return multivariate_normal(np.tile(plda.mean, size), covariance).logpdf(rows.ravel())

    rows = draw([count + 1], seed=1)[0]
    expected = density(rows) - density(rows[1:]) - density(rows[:1])
    assert scores_of(family, [rows[1:]], rows[:1]).item() == pytest.approx(expected, abs=1e-4)


def test_lda_spans_scikit_learns_directions_and_wccn_whitens():
    vectors, labels = draw([2, 5, 9] * 20)
    transform = fitted(vectors, labels, lda_dim=3, wccn=True, within_prior=0).arrays[
        "backend/transform"
    ]
    peer = LinearDiscriminantAnalysis(solver="eigen").fit(vectors.astype(float), labels)
    assert subspace_angles(transform.T, peer.scalings_[:, :3]).max() < 1e-3
    within = peer.covariance_ * len(labels) / (len(labels) - 60)
    np.testing.assert_allclose(transform @ within @ transform.T, np.eye(3), atol=1e-3)


def test_cosine_needs_no_training_data(caplog):
    family = fitted([], [])
    assert not Embedding.needs_training_data(family.options)
    assert "without centring" in caplog.text
    enrolment, tests = np.array([[3.0, 0], [0, 100]]), np.array([[2.0, 2], [0, -1]])
    np.testing.assert_allclose(scores_of(family, [enrolment], tests), [[1, -(0.5**0.5)]])


@pytest.mark.parametrize("settings", [{}, {"lda_dim": 30, "wccn": True}, {"within_prior": 0}])
def test_fewer_vectors_than_dimensions_are_regularised(settings, caplog):
    family = fitted(*draw([2] * 10, dim=60), scoring="plda", **settings)
    vectors = draw([2] * 30, seed=2, dim=60)[0]
    scores = scores_of(family, vectors[::2, None], vectors[1::2])
    assert "regularised" in caplog.text
    assert np.isfinite(scores).all()
    assert settings or np.mean(np.diag(scores)[:, None] > scores.ravel()) > 0.9


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_scores_ignore_the_vectors_scale(scale):
    vectors, labels = draw([3] * 10)
    settings = {"scoring": "plda", "length_norm": False}
    expected = scores_of(fitted(vectors, labels, **settings), [vectors[:2]], vectors)
    vectors *= scale
    found = scores_of(fitted(vectors, labels, **settings), [vectors[:2]], vectors)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_unusable_vectors_are_named():
    vectors, labels = draw([2] * 3)
    family = fitted(vectors, labels)
    for frames, cause in [
        (vectors, "found 6 frames"),
        (vectors[:1] * np.nan, "NaN"),
        (vectors[:1] * 0, "postprocess.normalise"),
        (np.ones((1, 5000)), "the limit"),
    ]:
        with pytest.raises(SvkitError, match=cause):
            family.accumulate([frames])
    for each in family, fitted([], []):
        with pytest.raises(SvkitError, match=r"has 5 dimensions, but the \w+ \w+ have 8"):
            scores_of(each, [vectors], vectors[:, :5])
    with pytest.raises(SvkitError, match="at least 2 training speakers"):
        fitted(vectors[:2], labels[:2], scoring="plda")


@needs_kaldi
def test_unregularised_training_gives_kaldis_model(files):
    kaldi("ivector-compute-plda", "--num-em-iters=200", "ark:spk2utt", "ark:v.ark", "theirs")
    tool(
        "plda-train --plda-iterations 200 --within-prior 0 --between-prior 0 spk2utt ark:v.ark ours"
    )
    ours, theirs = (Plda(*read_plda(name)) for name in ("ours", "theirs"))
    np.testing.assert_allclose(ours.mean, theirs.mean, atol=1e-5)
    np.testing.assert_allclose(covariances(ours), covariances(theirs), atol=0.02)


@needs_kaldi
@pytest.mark.parametrize("normalise", [True, False])
def test_plda_score_gives_kaldis_scores(files, normalise):
    kaldi("ivector-compute-plda", "ark:spk2utt", "ark:v.ark", "plda")
    kaldi("ivector-mean", "ark:spk2utt", "ark:v.ark", "ark:means.ark", "ark,t:counts")
    flags = ["--num-utts=ark:counts", f"--normalize-length={str(normalise).lower()}"]
    kaldi("ivector-plda-scoring", *flags, "plda", "ark:means.ark", "ark:v.ark", "trials", "theirs")
    start = "plda-score" if normalise else "plda-score --no-length-norm"
    tool(f"{start} --num-utts ark:counts plda ark:means.ark ark:v.ark trials a")
    tool(f"{start} --spk2utt spk2utt plda ark:v.ark ark:v.ark trials b")
    np.testing.assert_allclose([column("a"), column("b")], [column("theirs")] * 2, 1e-5, 1e-4)


@needs_kaldi
def test_kaldi_gets_the_familys_scores_from_its_exported_files(files, tmp_path):
    vectors, labels = files
    family = fitted(vectors, labels, scoring="plda", lda_dim=5, wccn=True)
    write_arrays(tmp_path, type(family), family.arrays)
    kaldi("ivector-subtract-global-mean", "mean.vec", "ark:v.ark", "ark:1.ark")
    kaldi("transform-vec", "transform.mat", "ark:1.ark", "ark:2.ark")
    kaldi("ivector-normalize-length", "ark:2.ark", "ark:test.ark")
    kaldi("ivector-mean", "ark:spk2utt", "ark:test.ark", "ark:3.ark", "ark:counts")
    kaldi("ivector-normalize-length", "ark:3.ark", "ark:enrol.ark")
    tables = ["ark:enrol.ark", "ark:test.ark"]
    kaldi("ivector-plda-scoring", "--num-utts=ark:counts", "plda", *tables, "trials", "theirs")
    ours = scores_of(family, [vectors[labels == s] for s in range(8)], vectors[100:])
    np.testing.assert_allclose(ours.ravel(), column("theirs"), atol=1e-4)


@needs_kaldi
def test_a_piped_model(files, capsys):
    kaldi("ivector-compute-plda", "ark:spk2utt", "ark:v.ark", "plda")
    kaldi("ivector-mean", "ark:spk2utt", "ark:v.ark", "ark:means.ark")
    piped, tables = f"{KALDI}/ivector-copy-plda --smoothing=0.1 plda - |", "ark:means.ark ark:v.ark"
    kaldi("ivector-plda-scoring", piped, *tables.split(), "trials", "theirs")
    rest = f"{tables} trials ours".split()
    assert main(["plda-score", piped, *rest]) == 1
    assert main(["plda-score", "--allow-commands", "cat gone |", *rest]) == 1
    assert re.search("--allow-commands.*No such file", capsys.readouterr().err, re.DOTALL)
    assert main(["plda-score", "--allow-commands", piped, *rest]) == 0
    np.testing.assert_allclose(column("ours"), column("theirs"), 1e-5, 1e-4)


@needs_kaldi
def test_the_vector_tools_give_kaldis_results(files):
    kaldi("ivector-compute-lda", "--dim=5", "ark:v.ark", "ark:utt2spk", "their.mat")
    kaldi("ivector-mean", "ark:v.ark", "their.vec")
    kaldi("ivector-subtract-global-mean", "their.vec", "ark:v.ark", "ark:1")
    kaldi("transform-vec", "their.mat", "ark:1", "ark:2")
    kaldi("ivector-normalize-length", "ark:2", "ark:3")
    kaldi("ivector-mean", "ark:spk2utt", "ark:3", "ark:4", "ark,t:their_counts")
    kaldi("ivector-normalize-length", "ark:4", "ark:theirs")
    tool("vector-mean ark:v.ark our.vec")
    start = "transform-vectors --mean our.vec --transform their.mat --length-norm"
    tool(f"{start} --spk2utt spk2utt --num-utts our_counts ark:v.ark ark:ours")
    np.testing.assert_allclose(table("ours"), table("theirs"), atol=1e-4)
    assert Path("our_counts").read_text().split() == Path("their_counts").read_text().split()

    # Either LDA is free to rotate its directions, and they divide by different counts.
    tool("lda-train --lda-dim 5 --within-prior 0 spk2utt ark:v.ark our.mat")
    cosines = []
    for name in ("our", "their"):
        kaldi("transform-vec", f"{name}.mat", "ark:v.ark", "ark:5")
        tool("transform-vectors --length-norm ark:5 ark:6")
        cosines.append(table("6") @ table("6").T / 5)
    np.testing.assert_allclose(*cosines, atol=1e-3)


def test_cosine_score_keeps_the_lists_order(files, tmp_path):
    (tmp_path / "trials").write_text("0 u9 u2\r\n1 u1 u2\r\n0 u9 u0\r\n")
    tool("cosine-score ark:v.ark ark:v.ark trials scores")
    unit = files[0] / np.linalg.norm(files[0], axis=1, keepdims=True)
    np.testing.assert_allclose(column("scores"), (unit @ unit.T)[[9, 1, 9], [2, 2, 0]], 1e-5)


@pytest.mark.parametrize(
    ("text", "command", "cause"),
    [
        ("", "cosine-score ark:v.ark ark:v.ark trials out", "s0, s1, s2, s3, s4 and 3 more"),
        ("", "cosine-score ark:x ark:v.ark trials out", "no readable records"),
        ("a [ 1 2 ]\n", "cosine-score ark:x ark:v.ark trials out", "8 dimensions, but ark:x has 2"),
        ("a [ 1 2 ]\nb [ 1 ]\n", "cosine-score ark:x ark:x trials out", "b has 1 dimensions"),
        ("a [ 1 2 ]\na [ 1 2 ]\n", "cosine-score ark:x ark:x trials out", "a is there twice"),
        ("a [ 1 nan ]\n", "cosine-score ark:x ark:x trials out", "NaN"),
        ("a [\n 1 2\n 3 4 ]\n", "cosine-score ark:x ark:x trials out", "matrix of 2 rows"),
        ("s0 u0 u1\n", "plda-train x ark:v.ark out", "fewer than 2 speakers"),
        ("s0 u0\ns0 u1\n", "plda-train x ark:v.ark out", "line 2"),
        ("u0 s0\nu1 s1\n", "plda-train x ark:v.ark out", "names s0"),
        ("[ 1 2 ]", "transform-vectors --mean x ark:v.ark ark:out", "8 dimensions, but"),
        ("[\n1 2\n3 4 ]", "transform-vectors --transform x ark:v.ark ark:out", "rows have 2"),
        ("[\n1 2\n3 4 ]", "transform-vectors --mean x ark:v.ark ark:out", "not a vector"),
        ("s0 u0 gone\n", "transform-vectors --spk2utt x ark:v.ark ark:out", "names gone"),
        ("", "plda-score v.ark ark:v.ark ark:v.ark trials out", "not a Kaldi PLDA"),
    ],
)
def test_tools_name_what_is_wrong_and_write_nothing(files, tmp_path, capsys, text, command, cause):
    (tmp_path / "x").write_text(text)
    tool(command, status=1)
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
