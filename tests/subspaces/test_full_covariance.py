"""Full-covariance UBMs and Kaldi's extractors, against scikit-learn and Kaldi."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pipeline import tool
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm
from sklearn.mixture import GaussianMixture
from support import kaldi, needs_kaldi

from svkit.arrays import under
from svkit.config.schema import build
from svkit.errors import SvkitError
from svkit.families.ivector import Ivector, IvectorOptions
from svkit.gmm import full
from svkit.io.archive import open_table, read_table
from svkit.io.kaldi_models import read_model, write_model
from svkit.system.background_files import read_arrays, write_arrays
from svkit.training import subspaces
from svkit.training.dataset import MemorySet, Recording

GAUSS, DIM = 6, 4
RNG = np.random.default_rng(0)
MEANS, ROOTS = RNG.normal(3, 2, (GAUSS, DIM)), RNG.normal(0, 0.4, (GAUSS, DIM, DIM)) + np.eye(DIM)
UBM = np.full(GAUSS, 1 / GAUSS), MEANS, ROOTS @ ROOTS.mT
LOADINGS = RNG.normal(0, 0.2, (GAUSS, DIM, 3))


def speak(count):
    which, noise = RNG.integers(GAUSS, size=count), RNG.normal(size=(count, 1, DIM))
    means = MEANS + LOADINGS @ RNG.normal(size=3)
    return (means[which] + np.vecdot(ROOTS[which], noise)).astype("f")


FEATS = {f"u{n:02}": speak(50 + 7 * n) for n in range(30)}
DATA = MemorySet(
    [Recording(key, key, "", None, len(frames)) for key, frames in FEATS.items()],
    [{"frames": frames} for frames in FEATS.values()],
)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(full, "_BLOCK", 200)  # So that blocks both join and cut recordings.
    write_model("final.ubm", "ubm", *UBM)
    with open_table("ark:feats") as table:
        for key, frames in FEATS.items():
            table.write(key, frames)


def vectors(name):
    return np.array([vector for _, vector in read_table(f"ark:{name}")])


def write_posteriors(select, least):
    """Write what fgmm-global-gselect-to-post would, which conda-forge's Kaldi lacks."""
    with Path("post").open("w") as file:
        for key, frames in FEATS.items():
            deviations, gaussians = np.sqrt(UBM[2].diagonal(0, 1, 2)), zip(*UBM[1:], strict=True)
            rough = norm.logpdf(frames[:, None], MEANS, deviations).sum(axis=2)
            exact = np.array([multivariate_normal(*g).logpdf(frames) for g in gaussians]).T
            exact[rough < np.sort(rough)[:, [-select]]] = -np.inf
            shares = softmax(exact, axis=1)
            shares[shares < least] = 0
            shares /= shares.sum(axis=1, keepdims=True)
            rows = (" ".join(f"{g} {p}" for g, p in enumerate(row) if p) for row in shares)
            print(key, *(f"[ {row} ]" for row in rows), file=file)


def train_in_kaldi(ubm="final.ubm"):
    kaldi("ivector-extractor-init", "--ivector-dim=4", "--use-weights=false", ubm, "final.ie")
    for _ in range(3):
        kaldi("ivector-extractor-acc-stats", "final.ie", "ark:feats", "ark:post", "acc")
        kaldi("ivector-extractor-est", "final.ie", "acc", "final.ie")
    kaldi("ivector-extract", "final.ie", "ark:feats", "ark:post", "ark:theirs")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_follows_scikit_learn():
    exact = "--min-posterior", 0, "--full-prior", 0, "--variance-floor", 1e-5
    tool("gmm-train", "--covariance", "full", "--start", "final.ubm", *exact, "ark:feats", "out")
    start = {"weights_init": UBM[0], "means_init": MEANS, "precisions_init": np.linalg.inv(UBM[2])}
    frames = np.concatenate(list(FEATS.values())).astype(float)
    theirs = GaussianMixture(GAUSS, max_iter=2, tol=0, reg_covar=0, **start).fit(frames)
    expected = theirs.weights_, theirs.means_, theirs.covariances_
    for found, wanted in zip(read_model("out", "ubm")[1], expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)
    tool("gmm-likes", "out", "ark:feats", "ark:likes")
    found = np.concatenate([each for _, each in read_table("ark:likes")])
    np.testing.assert_allclose(found, theirs.score_samples(frames), rtol=3e-3)


@needs_kaldi
def test_kaldis_extractor_gives_kaldis_ivectors(capsys):
    write_posteriors(3, 0.025)
    train_in_kaldi()
    kaldi("ivector-extractor-copy", "--binary=false", "final.ie", "text.ie")
    tool("copy-model", "--text", "final.ie", "copy.ie")
    kaldi("ivector-extractor-copy", "copy.ie", "back.ie")
    for extractor in (".", "final.ie", "text.ie", "back.ie"):
        tool("ivector-extract", "--num-select", 3, extractor, "ark:feats", "ark:ours")
        np.testing.assert_allclose(vectors("ours"), vectors("theirs"), atol=2e-3)

    # As a background directory, and as the conf's extractor, which stage 3 writes again.
    settings = {"ubm": {"num_select": 3}, "ivector": {"extractor": "."}}
    options = build(IvectorOptions, settings | {"backend": {"scoring": "plda"}})
    Path("again").mkdir()
    write_arrays(Path("again"), Ivector, Ivector.train(options, MemorySet([], []), 0))
    for place in (".", "again"):
        family = Ivector(options, read_arrays([Path(place)], Ivector))
        items = family.accumulate(list(FEATS.values()))
        np.testing.assert_allclose([i["vector"] for i in items], vectors("theirs"), atol=2e-3)
    with pytest.raises(SvkitError, match="has no plda"):
        family.enrol([items], [None])

    write_model("final.ubm", "ubm", *(each[::-1] for each in UBM))
    tool("ivector-extract", "final.ie", "ark:feats", "ark:ours", status=1)
    Path("final.ubm").unlink()
    tool("ivector-extract", "final.ie", "ark:feats", "ark:ours", status=1)
    kaldi("ivector-extractor-init", "--ivector-dim=4", "again/final.ubm", "weighted.ie")
    tool("ivector-extract", "weighted.ie", "ark:feats", "ark:ours", status=1)
    said = capsys.readouterr().err
    assert all(each in said for each in ("not trained with", "needs the UBM", "--use-weights"))


@needs_kaldi
def test_kaldis_extractor_on_a_diagonal_ubm():
    tool("copy-model", "--diagonal", "final.ubm", "final.dubm")
    Path("final.ubm").unlink()
    kaldi("gmm-global-to-fgmm", "--binary=false", "final.dubm", "full.txt")
    kaldi("gmm-global-get-post", "--n=3", "final.dubm", "ark:feats", "ark:post")
    train_in_kaldi("full.txt")
    for ubm in ([], ["--ubm", "full.txt"]):
        selection = "--num-select", 3, "--min-posterior", 0
        tool("ivector-extract", *ubm, *selection, "final.ie", "ark:feats", "ark:ours")
        np.testing.assert_allclose(vectors("ours"), vectors("theirs"), atol=2e-3)


@needs_kaldi
@pytest.mark.parametrize("ubm", ["final.ubm", "final.dubm"])
def test_kaldi_gets_our_ivectors_from_our_extractor(ubm):
    tool("copy-model", "--diagonal", "final.ubm", "final.dubm")
    write_posteriors(GAUSS, 0.025)
    if ubm == "final.dubm":
        kaldi("gmm-global-get-post", f"--n={GAUSS}", ubm, "ark:feats", "ark:post")
    tool("ivector-train", "--rank", 3, ubm, "ark:feats", "alone/our.ie")
    tool("ivector-extract", "alone/our.ie", "ark:feats", "ark:ours")
    kaldi("ivector-extract", "alone/our.ie", "ark:feats", "ark:post", "ark:theirs")
    np.testing.assert_allclose(np.c_[np.zeros(30), vectors("ours")], vectors("theirs"), atol=2e-3)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_a_background_directory_holds_the_whole_extractor(covariance):
    settings = {"ubm": {"num_gauss": GAUSS, "covariance": covariance}, "ivector": {"rank": 3}}
    options, place = build(IvectorOptions, settings), Path("background")
    arrays, trained = Ivector.train_and_accumulate(options, DATA, 0)
    assert ("covariances" in under("ubm", arrays)) == (covariance == "full")
    place.mkdir()
    write_arrays(place, Ivector, arrays)
    ubm = "final.ubm" if covariance == "full" else "final.dubm"
    assert {path.name for path in place.iterdir()} == {"final.ie", ubm}
    items = Ivector(options, read_arrays([place], Ivector)).accumulate(list(FEATS.values()))
    for number, item in enumerate(items):
        np.testing.assert_allclose(item["vector"], trained.read(number)["vector"], atol=1e-3)
    shutil.copy("final.ubm", place)
    with pytest.raises(SvkitError, match="not trained with"):
        read_arrays([place], Ivector)


def test_a_model_too_large_for_memory_is_refused_before_training(monkeypatch):
    monkeypatch.setattr(subspaces, "available_memory", lambda: 2e9)
    options = build(IvectorOptions, {"ubm": {"num_gauss": 2048}, "ivector": {"rank": 600}})
    # The recordings claim more frames than they have, so training on them would fail otherwise.
    recordings = [Recording(f"u{n}", "", "", None, 1000) for n in range(800)]
    with pytest.raises(SvkitError, match=r"2\.0 GB is available; lower ubm.num_gauss or ivector"):
        Ivector.train(options, MemorySet(recordings, [{"frames": np.ones((1, 72))}]), 0)
