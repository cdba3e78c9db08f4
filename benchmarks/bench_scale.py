"""How whole runs scale: with two jobs, with 100 hours of audio, and with nothing left to do."""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, Usage, fresh, librispeech, recipe, svkit, wav_copy

MEMORY_LIMIT_MB = 2000
COPIES = 35  # Of 2.9 hours.


def repeated(scratch: Path, copies: int) -> Path:
    """Return a corpus in which each background speaker appears under `copies` names."""
    source, corpus = wav_copy("librispeech/background", scratch), fresh(scratch / "repeated")
    corpus.mkdir()
    for copy in range(copies):
        for speaker in source.glob("*/"):
            (corpus / f"{speaker.name}x{copy}").symlink_to(speaker)
    genders = [line.split() for line in (source / "spk2gender").read_text().splitlines()]
    lines = (f"{name}x{copy} {gender}\n" for name, gender in genders for copy in range(copies))
    (corpus / "spk2gender").write_text("".join(lines))
    return corpus


def background(work: Path, corpus: Path, conf: str, nj: int) -> list[Usage]:
    """Return what each of stages 1 to 3 takes."""
    work.mkdir()
    svkit("make-data-dir", corpus, "data", cwd=work)
    steps = ("make_features", "data"), ("compute_vad", "data"), ("train_background", "data", "out")
    options = "--config", conf, "--nj", nj
    return [svkit("step", name, *options, *paths, cwd=work) for name, *paths in steps]


def rows(scratch: Path) -> Iterator[Row]:
    options, work = librispeech(scratch), scratch / "work"
    for name in ("default", "techila", "ivector"):
        one, two = (recipe(fresh(work), *options, "--config", name, nj=nj) for nj in (1, 2))
        yield Row(f"`{name}`, stages 0 to 7, `--nj 2`", two.wall, "`--nj 1`", one.wall, 1.7)
        again = min(recipe(work, nj=2).wall for _ in range(3))
        yield Row(f"`{name}`, nothing to do", again, "the first run", two.wall)

    usual, large = wav_copy("librispeech/background", scratch), repeated(scratch, COPIES)
    for name in ("default", "ivector"):
        small, big = (background(fresh(work), corpus, name, 2) for corpus in (usual, large))
        if (peak := max(part.peak_mb for part in big)) > MEMORY_LIMIT_MB:
            raise RuntimeError(f"a job took {peak:.0f} MB, more than {MEMORY_LIMIT_MB}")
        ours, peer = (sum(part.wall for part in parts) for parts in (big, small))
        note = f"largest job {peak:.0f} MB, against {max(part.peak_mb for part in small):.0f} MB"
        what = f"`{name}`, stages 1 to 3 on 100 hours, `--nj 2`"
        yield Row(what, ours, f"{COPIES} runs on 2.9 hours", COPIES * peer, 1, note)
    fresh(work)
