"""Searching 20,000 clips: against stages 1 to 5 on the same clips, and against a tenth of them.

SVKIT_BENCH_CLIPS gives another number of clips, and SVKIT_BENCH_MODEL a model that is at hand.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from harness import Row, fresh, librispeech, recipe, svkit, wav_copy

CLIPS = int(os.environ.get("SVKIT_BENCH_CLIPS", "20000"))
SECONDS = 3
MEMORY_LIMIT_MB = 1000


def archive(scratch: Path) -> tuple[Path, list[Path]]:
    """Return a folder and its clips, each another stretch of real speech. A tenth are in `0/`."""
    sources = sorted(wav_copy("librispeech/eval", scratch).rglob("*.wav"))
    sources = [path for path in sources if soundfile.info(path).duration > SECONDS + 1]
    folder, rng, clips = fresh(scratch / "archive"), np.random.default_rng(0), []
    for number in range(CLIPS):
        with soundfile.SoundFile(sources[number % len(sources)]) as file:
            length = SECONDS * file.samplerate
            file.seek(int(rng.integers(file.frames - length)))
            clips.append(folder / str(10 * number // CLIPS) / f"{number:06}.wav")
            clips[-1].parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(clips[-1], file.read(length, "int16"), file.samplerate)
    return folder, clips


def rows(scratch: Path) -> Iterator[Row]:
    model = os.environ.get("SVKIT_BENCH_MODEL")
    if not model:
        recipe(fresh(scratch / "trained"), *librispeech(scratch), "--stop-stage", 6)
        model = scratch / "trained/exp/model.svkit"
    folder, (voice, *others) = archive(scratch)
    tenth, whole = (
        svkit("search", "--json", "--nj", 1, model, voice, where)
        for where in (folder / "0", folder)
    )
    if whole.peak_mb > MEMORY_LIMIT_MB or len(json.loads(whole.stdout)) < 0.99 * CLIPS:
        raise RuntimeError(f"the search took {whole.peak_mb:.0f} MB, or left out many clips")

    trials, work = scratch / "trials", fresh(scratch / "work")
    first = voice.relative_to(folder)
    trials.write_text("".join(f"{first} {clip.relative_to(folder)}\n" for clip in others))
    options = "--model", model, "--corpus", folder, "--trials", trials, "--skip-unusable"
    recipe(work, *options, "--stop-stage", 0)
    stages = recipe(work, "--stage", 1, "--stop-stage", 5)
    what = f"`svkit search`, {CLIPS:,} clips of {SECONDS} s, CPU time"
    note = f"{whole.peak_mb:.0f} MB, against {tenth.peak_mb:.0f} MB for a tenth"
    yield Row(what, whole.cpu, "stages 1 to 5", stages.cpu, 1, note)
    yield Row("the same", whole.cpu, "ten searches of a tenth", 10 * tenth.cpu, 1)
    for path in (folder, work):
        fresh(path)
