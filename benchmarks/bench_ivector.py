"""I-vector training, extraction and PLDA scoring beside Kaldi's, at the sizes of conf/ivector.yaml.

Both sides use the same features and UBM, from every second background recording. Kaldi's recipe
times posteriors as a stage of their own, so each comparison is given without and with them.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
from harness import KALDI_FRONT_END, Row, best_of, run, svkit, wav_copy, write_wav_scp

from svkit.arrays import Array, Arrays, prefixed
from svkit.families.ivector import ExtractorOptions, train_extractor
from svkit.gmm.model import DiagGmm
from svkit.io.archive import open_table, read_table
from svkit.io.kaldi_models import read_dubm, write_dubm, write_plda
from svkit.subspace.subspace import Subspace, maximise
from svkit.training.dataset import MemorySet, Recording
from svkit.training.extractor import write_extractor
from svkit.training.subspaces import batches, whitened_statistics
from svkit.training.ubm import UbmOptions, train_ubm

KALDI_ITERATIONS = 5


def shell(script: str, scratch: Path) -> float:
    return harness.shell(script, scratch, "feats").cpu


def data_set(items: list[Arrays], frames: list[Array]) -> MemorySet:
    recordings = [Recording(str(n), str(n), "", None, len(f)) for n, f in enumerate(frames)]
    return MemorySet(recordings, items)


def prepare(scratch: Path) -> tuple[list[Array], DiagGmm]:
    """Return the features and the UBM, which are made once."""
    ubm_path = scratch / "ubm"
    if not ubm_path.exists():
        paths = sorted(wav_copy("librispeech/background", scratch).rglob("*.wav"))[::2]
        write_wav_scp(scratch / "feats.scp", paths)
        shell(KALDI_FRONT_END, scratch)
    frames = [array for _, array in read_table(f"ark:{scratch / 'feats.ark'}")]
    if not ubm_path.exists():
        ubm = train_ubm(UbmOptions(512), data_set([{"frames": f} for f in frames], frames), 0)
        write_dubm(ubm_path, ubm.weights, ubm.means, ubm.variances)
    return frames, DiagGmm(*read_dubm(ubm_path))


def extractor_rows(scratch: Path) -> Iterator[Row]:
    frames, ubm = prepare(scratch)
    options, size = ExtractorOptions(), f"{len(frames)} recordings"
    statistics = list(whitened_statistics(ubm, frames, compiled=True))
    posteriors = best_of(lambda: list(whitened_statistics(ubm, frames, compiled=True)), 1)
    their_posteriors = shell(
        "gmm-global-get-post --n=20 --min-post=0.025 ubm ark:feats.ark ark:post.ark", scratch
    )

    trained: list[Array] = []
    data = data_set(statistics, frames)
    training = best_of(lambda: trained.append(train_extractor(options, data, 0)), 1)
    (loadings,) = trained

    def iterate() -> Array:
        return maximise(Subspace(loadings).expectations(batches(statistics)), options.prior_frames)

    their_start = shell(
        "gmm-global-to-fgmm ubm full\n"
        f"ivector-extractor-init --ivector-dim={options.rank} --use-weights=false full 0.ie",
        scratch,
    )
    their_iteration = shell(
        "ivector-extractor-acc-stats --num-threads=1 0.ie ark:feats.ark ark:post.ark acc\n"
        "ivector-extractor-est --num-threads=1 0.ie acc 1.ie",
        scratch,
    )
    peer = "ivector-extractor-acc-stats, -est"
    note = "Kaldi also updates full covariances"
    yield Row(f"one EM iteration, {size}", best_of(iterate, 2), peer, their_iteration, 10, note)
    theirs = their_start + KALDI_ITERATIONS * their_iteration
    note = f"each side's recipe; Kaldi's one iteration is counted {KALDI_ITERATIONS} times"
    yield Row("extractor training", training, peer, theirs, 10, note)
    yield Row("the same, with posteriors", training + posteriors, peer, theirs + their_posteriors)

    def extract() -> Array:
        subspace = Subspace(loadings)
        return np.concatenate([subspace.factors(*batch) for batch in batches(statistics)])

    write_extractor(scratch / "ours.ie", prefixed("ubm", ubm.to_arrays()) | {"loadings": loadings})
    peer = "ivector-extract"
    theirs = shell(f"{peer} ours.ie ark:feats.ark ark:post.ark ark:ivectors.ark", scratch)
    expected = np.array([vector[1:] for _, vector in read_table(f"ark:{scratch / 'ivectors.ark'}")])
    error = np.linalg.norm(extract() - expected) / np.linalg.norm(expected)
    assert error < 0.05, error
    ours, note = best_of(extract), f"i-vectors differ by {error:.1%}, as Kaldi prunes posteriors"
    yield Row(f"extraction, {size}", ours, peer, theirs, 10, note)
    yield Row("the same, with posteriors", ours + posteriors, peer, theirs + their_posteriors)


def plda_row(scratch: Path, count: int = 700, dim: int = 200) -> Row:
    rng = np.random.default_rng(0)
    with open_table(f"ark:{scratch / 'vectors.ark'}") as table:
        for number in range(count):
            table.write(f"u{number}", rng.standard_normal(dim, np.float32))
    pairs = (f"u{enrol} u{test}\n" for enrol in range(count) for test in range(count))
    (scratch / "pairs").write_text("".join(pairs))
    psi = np.sort(rng.random(dim))[::-1]
    write_plda(scratch / "plda", np.zeros(dim), rng.standard_normal((dim, dim)), psi)
    words = ("plda", "ark:vectors.ark", "ark:vectors.ark", "pairs")
    ours = svkit("plda-score", *words, "ours", cwd=scratch)
    theirs = run("ivector-plda-scoring", *words, "theirs", cwd=scratch)
    found, expected = (np.loadtxt(scratch / name, usecols=2) for name in ("ours", "theirs"))
    np.testing.assert_allclose(found, expected, atol=1e-3)
    return Row(
        f"svkit plda-score, {count**2:,} trials", ours.cpu, "ivector-plda-scoring", theirs.cpu, 2
    )


def rows(scratch: Path) -> Iterator[Row]:
    logging.disable(logging.WARNING)
    yield from extractor_rows(scratch)
    yield plda_row(scratch)
