"""Archive tools against Kaldi's, as whole processes, and audio decoding against bare libsndfile."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from harness import SPEECH, Row, best_of, least_cpu, run, svkit, wav_copy

from svkit.audio.reader import AudioSource, read_audio
from svkit.io.archive import open_table, read_table

_DIM, _FRAMES = 60, 1000


def rows(scratch: Path) -> Iterator[Row]:
    yield from _archive_rows(scratch)
    yield from _audio_rows(scratch)


def _archive_rows(scratch: Path) -> Iterator[Row]:
    large, small = _features(scratch / "large.ark", 1500), _features(scratch / "small.ark", 150)
    ours, theirs = scratch / "ours.ark", scratch / "theirs.ark"

    def copy(work: str, source: Path, form: str = "ark", *options: str, atol: float = 1e-4) -> Row:
        words = (*options, f"ark:{source}")
        mine = least_cpu(lambda: svkit("copy-feats", *words, f"{form}:{ours}"))
        peer = least_cpu(lambda: run("copy-feats", *words, f"{form}:{theirs}"))
        tables = zip(read_table(f"ark:{ours}"), read_table(f"ark:{theirs}"), strict=True)
        for (key, matrix), (peer_key, peer_matrix) in tables:
            assert key == peer_key and np.abs(matrix - peer_matrix).mean() < atol
        return Row(f"copy-feats, {work}", mine, "Kaldi", peer, 2, "CPU time")

    yield copy("1.5 M frames, binary", large)
    yield copy("1.5 M frames, compressing", large, "ark", "--compress", atol=1e-3)
    yield copy("1.5 M frames, decompressing", theirs.rename(scratch / "compressed.ark"))
    yield copy("150 k frames, to text", small, "ark,t")
    yield copy("150 k frames, from text", theirs.rename(scratch / "text.ark"))

    mine = svkit("feat-to-shape", f"ark:{large}")
    peer = run("feat-to-len", f"ark:{large}", "ark,t:-")
    assert mine.stdout.split()[1::3] == peer.stdout.split()[1::2]
    yield Row("feat-to-shape, 1.5 M frames", mine.cpu, "feat-to-len", peer.cpu, 2, "CPU time")
    for path in scratch.glob("*.ark"):
        path.unlink()


def _features(path: Path, count: int) -> Path:
    rng = np.random.default_rng(0)
    with open_table(f"ark:{path}") as table:
        for index in range(count):
            table.write(f"utt{index:05}", 5 * rng.standard_normal((_FRAMES, _DIM), np.float32))
    return path


def _audio_rows(scratch: Path) -> Iterator[Row]:
    if SPEECH.is_dir():
        yield _decoding("MP3", sorted((SPEECH / "speechocean").rglob("*.mp3"))[:400])
        yield _decoding("WAV", sorted(wav_copy("speechocean", scratch).rglob("*.wav")))


def _decoding(coding: str, paths: list[Path]) -> Row:
    seconds = 0.0
    for path in paths:
        audio = read_audio(AudioSource(str(path)))
        assert np.abs(audio.samples - soundfile.read(path, dtype="float32")[0]).max() < 1e-6
        seconds += len(audio.samples) / audio.rate
    ours = best_of(lambda: [len(read_audio(AudioSource(str(path))).samples) for path in paths])
    peer = best_of(lambda: [len(soundfile.read(path, dtype="float32")) for path in paths])
    note = f"{seconds / ours:,.0f} x real time, with every check"
    return Row(
        f"read_audio, {len(paths):,} {coding} files", ours, "soundfile.read", peer, note=note
    )
