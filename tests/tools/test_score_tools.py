"""Normalising, calibrating and fusing score files, against the formulas and scikit-learn."""

from pathlib import Path

import numpy as np
import pytest
from pipeline import read_scores, tool
from sklearn.linear_model import LogisticRegression
from support import svkit

RNG = np.random.default_rng(0)
RAW, Z, T, COHORT = (RNG.normal(1, 2, shape) for shape in ((3, 4), (3, 40), (40, 4), (40, 40)))


def write(name, table, rows, columns, keep=lambda *_: True):
    lines = [f"{rows}{r} {columns}{c} {x}\n" for (r, c), x in np.ndenumerate(table) if keep(r, c)]
    Path(name).write_text("".join(lines if name == "raw" else RNG.permutation(lines)))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("raw", RAW, "e", "t")
    write("z", Z, "e", "c")
    write("t", T, "c", "t")
    write("turned", T.T, "t", "c")
    write("cohort", COHORT, "c", "c", keep=lambda r, c: r != c)


def values(name):
    return np.array(list(read_scores(name).values()))


def standard(scores, cohort, axis):
    return (scores - cohort.mean(axis, keepdims=True)) / cohort.std(axis, keepdims=True)


OTHERS = COHORT[~np.eye(40, dtype=bool)].reshape(40, 39)
METHODS = {
    "z --enrol-cohort z": standard(RAW, Z, 1),
    "t --cohort-test t": standard(RAW, T, 0),
    "s --enrol-cohort z --cohort-test turned": (standard(RAW, Z, 1) + standard(RAW, T, 0)) / 2,
    "as --top 0.5 --enrol-cohort z --cohort-test t": (
        standard(RAW, np.sort(Z, 1)[:, 20:], 1) / 2 + standard(RAW, np.sort(T, 0)[20:], 0) / 2
    ),
    "zt --enrol-cohort z --cohort-test t --cohort-cohort cohort": standard(
        standard(RAW, Z, 1), standard(T, OTHERS, 1), 0
    ),
}


@pytest.mark.parametrize("options", METHODS)
def test_normalisation_follows_its_formula(options):
    tool("normalise-scores", "--method", *options.split(), "raw", "--out", "out")
    np.testing.assert_allclose(values("out"), METHODS[options].ravel(), atol=1e-5)


def test_calibration_is_logistic_regression_and_its_weights_can_be_reused(capsys):
    target = np.eye(40, dtype=bool)
    similarity, distance = RNG.normal(2 * target), RNG.normal(-3.0 * target, 2)
    for name, dev, table in (("a", similarity, RAW), ("b", distance, RAW**2)):
        write(f"dev_{name}", dev, "d", "u")
        write(name, table, "e", "t")
    write("key", np.where(target, "target", "nontarget"), "d", "u")
    dev = "--dev-trials", "key", "--dev", "dev_a", "--dev", "dev_b"
    tool("calibrate-scores", *dev, "raw", "b", "--out", "llr")
    peer = LogisticRegression(alpha=0, class_weight="balanced", tol=1e-8)
    peer.fit(np.c_[similarity.ravel(), distance.ravel()], target.ravel())
    expected = peer.decision_function(np.c_[RAW.ravel(), RAW.ravel() ** 2])
    np.testing.assert_allclose(values("llr"), expected, rtol=0.01, atol=0.05)
    options = capsys.readouterr().err.splitlines()[0].split()
    tool("fuse-scores", *options, "raw", "b", "--out", "again")
    np.testing.assert_allclose(values("again"), values("llr"), atol=1e-4)


def test_fusion_joins_by_name_through_a_pipe():
    write("other", 3 * RAW, "e", "t")
    printed = svkit("fuse-scores", "raw", "-", input=Path("other").read_text()).stdout
    np.testing.assert_allclose(np.array(printed.split()[2::3], float), 2 * RAW.ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("fuse-scores raw z", 1, "missing"),
        ("fuse-scores - -", 2, "only one"),
        ("fuse-scores --weight 1 raw raw", 2, "1 weights"),
        ("fuse-scores --weight nan raw", 1, "finite"),
        ("calibrate-scores --dev raw raw", 1, "no labels"),
        ("calibrate-scores --dev raw raw z", 2, "--out"),
        ("calibrate-scores --prior 2 --dev raw raw", 2, "--prior is '2'"),
        ("normalise-scores --method s --enrol-cohort z raw", 2, "needs --cohort-test"),
        ("normalise-scores --method z --enrol-cohort t raw", 1, "e0, e1"),
    ],
)
def test_what_is_wrong_is_named(command, status, cause, capsys):
    tool(*command.split(), "--out", "out", status=status)
    assert cause in capsys.readouterr().err
    assert not Path("out").exists()
