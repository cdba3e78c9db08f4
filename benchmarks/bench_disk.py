"""The disk space that a run, a model, an enrolled speaker and NTIMIT's noise sweeps take."""

from collections.abc import Iterator
from pathlib import Path

import soundfile
from harness import SPEECH, Row, fresh, librispeech, recipe, svkit


def megabytes(folder: Path) -> float:
    """Return the size of the files under `folder`; a file with several names counts once."""
    files = (path.lstat() for path in folder.rglob("*") if not path.is_dir())
    return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


def rows(scratch: Path) -> Iterator[Row]:
    options, work = librispeech(scratch), scratch / "work"
    files = [file for corpus in options[1:4:2] for file in Path(str(corpus)).rglob("*.wav")]
    hours = sum(soundfile.info(file).duration for file in files) / 3600
    usage, model = recipe(fresh(work), *options, nj=2), work / "exp/model.svkit"
    size = megabytes(work)
    note = f"{size:.0f} MB for {hours:.1f} h, {size / hours:.0f} MB an hour (target 120)"
    yield Row(
        "a default run", usage.wall, note=f"{note}; model {model.stat().st_size / 1e6:.1f} MB"
    )

    store, sizes = work / "speakers.db", []
    for number, file in enumerate({file.parents[1]: file for file in files[-400:]}.values()):
        usage = svkit("enrol", model, store, f"speaker{number}", file)
        sizes.append(store.stat().st_size)
    each = (sizes[-1] - sizes[0]) / (len(sizes) - 1) / 1e3
    yield Row("enrolling one recording", usage.wall, note=f"{each:.0f} kB a speaker (target 150)")

    corpus = "--corpus", SPEECH / "speechocean"
    recipe(fresh(work), *corpus, "--stop-stage", 8, nj=2, script="egs/ntimit/run.sh")
    before = megabytes(work)
    usage = recipe(work, "--stage", 9, nj=2, script="egs/ntimit/run.sh")
    note = f"{megabytes(work) - before:.0f} MB (target 500)"
    yield Row("NTIMIT's stages 9 and 10 on speechocean", usage.wall, note=note)
