"""The tools that use a model, with the default system, as commands and from Python."""

import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from os.path import getsize
from pathlib import Path

import soundfile
from harness import Row, best_of, fresh, librispeech, recipe, run, svkit, wav_copy

from svkit import SpeakerStore, Verifier, compute_metrics, extract_features

ENROLLED, COPIES = 100, 100


def multiply(path: Path) -> None:
    """Copy each speaker under other names, which is quicker than enrolling so many."""
    with closing(sqlite3.connect(path)) as db, db:
        for copy in range(1, COPIES):
            given = {"shift": copy * ENROLLED, "last": ENROLLED}
            for table, columns in (
                ("speakers", "id + :shift, name || '+' || :shift, gender"),
                ("recordings", "speaker + :shift, digest, bandwidth, speech_seconds, crc, data"),
                ("models", "speaker + :shift, subsystem, crc, data"),
            ):
                key = columns.partition(" ")[0]
                query = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE {key} <= :last"
                db.execute(query, given)


def on_many_files(model: Path, scratch: Path) -> Iterator[Row]:
    """Time the tools that take many recordings on 1,340 of them, and on a tenth of those."""
    speakers = sorted(wav_copy("speechocean", scratch).glob("*/"))
    times = defaultdict(list)
    for part in (speakers[::10], speakers):
        (corpus := fresh(scratch / "many") / "corpus").mkdir(parents=True)
        for speaker in part:
            (corpus / speaker.name).symlink_to(speaker)
        files = [file for speaker in part for file in sorted(speaker.rglob("*.wav"))]
        (corpus.parent / "pairs").write_text("".join(f"{a}\t{b}\n" for a, b in pairwise(files)))
        for tool, words in {
            "adapt": (model, corpus, "adapted"),
            "embed": ("--nj", 1, model, corpus, "ark:vectors"),
            "check --model": (model, "--nj", 1, corpus),
            "compare --claims": ("pairs", model),
        }.items():
            times[tool].append(svkit(*tool.split(), *words, cwd=corpus.parent).cpu)
    fresh(scratch / "many")
    for tool, (small, large) in times.items():
        yield Row(f"`svkit {tool}`, {len(files):,} files", large, note=f"a tenth: {small:.2f} s")


def rows(scratch: Path) -> Iterator[Row]:
    recipe(fresh(scratch / "work"), *librispeech(scratch), "--stop-stage", 6, nj=2)
    model, path = (scratch / "work/exp/model.svkit").rename(scratch / "model"), scratch / "store"
    fresh(scratch / "work")
    path.unlink(missing_ok=True)
    speakers = sorted(wav_copy("librispeech/background", scratch).glob("*/"))
    # The claim is true, since an acceptance takes the most checks.
    claimed = min(wav_copy("librispeech/eval", scratch).glob("*/"))
    *_, first, longest = sorted(claimed.rglob("*.wav"), key=getsize)
    files = [first, *(max(speaker.rglob("*.wav"), key=getsize) for speaker in speakers)]
    clip, (samples, rate) = scratch / "clip.wav", soundfile.read(longest)
    soundfile.write(clip, samples[: 5 * rate], rate)
    other = scratch / "other.wav"
    soundfile.write(other, soundfile.read(first, 5 * rate)[0], rate)

    def command(*words: object) -> float:
        return min(svkit(*words).wall for _ in range(5))

    verifier = Verifier(model)
    store = SpeakerStore(path, verifier)
    seconds = (
        best_of(lambda: [store.enrol(f.stem, f, min_speech=0) for f in files[:ENROLLED]], 1)
        / ENROLLED
    )
    yield Row("`SpeakerStore.enrol`, one file", seconds)
    imports = sys.executable, "-c", "import numpy, scipy.fft, soundfile"
    bare, peer = (
        min(run(*imports).wall for _ in range(5)),
        "3 x `import numpy, scipy.fft, soundfile`",
    )
    name = first.stem
    yield Row(
        "`svkit verify`, 5 s",
        command("verify", "--json", model, path, name, clip),
        peer,
        3 * bare,
        1,
    )
    yield Row("`svkit compare`, 5 s", command("compare", "--json", model, other, clip))
    yield Row("`svkit enrol`", command("enrol", "--replace", model, scratch / "few", name, first))
    yield Row("`SpeakerStore.verify`, 5 s", best_of(lambda: store.verify(name, clip)))
    yield Row("`Verifier.compare`, 5 s", best_of(lambda: verifier.compare(other, clip)))
    yield Row("`extract_features`, 5 s", best_of(lambda: extract_features(clip)))
    labels = samples[:100_000] > 0.1
    yield Row(
        "`compute_metrics`, 100,000 scores",
        best_of(lambda: compute_metrics(samples[1:100_001], labels)),
    )
    yield Row(
        f"`svkit identify`, {ENROLLED} speakers", command("identify", "--json", model, path, clip)
    )
    multiply(path)
    runs = (svkit("identify", "--json", model, path, clip) for _ in range(3))
    usage = min(runs, key=lambda each: each.wall)
    yield Row(
        f"`svkit identify`, {ENROLLED * COPIES:,} speakers",
        usage.wall,
        note=f"{usage.peak_mb:.0f} MB",
    )
    yield Row("`svkit verify` in that store", command("verify", "--json", model, path, name, clip))
    path.unlink()
    (scratch / "few").unlink()
    yield Row("`svkit info`", command("info", model))
    yield from on_many_files(model, scratch)
