"""An EM pass and top-5 scoring against Kaldi, with 512 Gaussians on `techila`'s 49 values.

Both sides read the same archives. svkit is timed in a process that has started, as it is in a
recipe's later iterations and batches; Kaldi's programs start in a few milliseconds.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import SPEECH, Row, best_of, run

from svkit.arrays import Array, prefixed
from svkit.audio.reader import AudioSource, read_audio
from svkit.families.gmm_ubm import GmmUbm, GmmUbmOptions
from svkit.gmm.adaptation import adapt
from svkit.gmm.estimation import maximise
from svkit.gmm.model import DiagGmm
from svkit.io.archive import open_table, read_table
from svkit.io.kaldi_models import write_dubm
from svkit.system.lookup import load_conf
from svkit.training.dataset import MemorySet, Recording
from svkit.training.ubm import UbmOptions, read_ubm, train_ubm

NUM_FILES = 160
NUM_MODELS = 500
KALDI_MODELS = 10


def speech_frames() -> list[Array]:
    (subsystem,) = load_conf("techila", []).subsystems
    front_end = subsystem.front_end
    recordings = []
    for path in sorted((SPEECH / "librispeech" / "background").rglob("*.mp3"))[::4][:NUM_FILES]:
        audio = read_audio(AudioSource(str(path)), max_rate=front_end.features.sample_rate)
        static, vad_inputs = front_end.analyse(audio.samples, None)
        recordings.append(front_end.finish(static, front_end.detect(vad_inputs)[0]))
    return recordings


def write_archive(path: Path, recordings: list[Array]) -> None:
    with open_table(f"ark:{path}") as table:
        for index, frames in enumerate(recordings):
            table.write(f"u{index:04d}", frames)


def read_archive(path: Path) -> Iterator[Array]:
    return (array for _, array in read_table(f"ark:{path}"))


def em_rows(scratch: Path, ubm: DiagGmm, recordings: list[Array]) -> Iterator[Row]:
    write_archive(scratch / "train.ark", recordings)

    def em_pass() -> Array:
        moments = ubm.zero_moments()
        for frames in read_archive(scratch / "train.ark"):
            ubm.add_moments(frames, moments, compiled=True)
        return moments

    weights, means, variances = maximise(em_pass(), np.zeros(1))
    ours = best_of(em_pass)
    kaldi = run("gmm-global-acc-stats", "ubm", "ark:train.ark", "acc", cwd=scratch).wall
    run("gmm-global-est", "--remove-low-count-gaussians=false", "ubm", "acc", "next", cwd=scratch)
    theirs = read_ubm(scratch / "next")
    num_frames = sum(map(len, recordings))
    updated = weights * num_frames > 11  # Kaldi leaves a Gaussian with under 10 frames as it is.
    np.testing.assert_allclose((means + ubm.centre)[updated], theirs.means[updated], atol=1e-3)
    np.testing.assert_allclose(variances[updated], theirs.variances[updated], atol=2e-3)
    note = f"{num_frames / ours:,.0f} frames/s"
    yield Row("EM pass", ours, "gmm-global-acc-stats", kaldi, 10, note)

    square = np.ones((2048, 2048), np.float32)
    rate = 2 * 2048**3 / best_of(lambda: square @ square)
    dense = 4 * ubm.coefficients.size * num_frames / rate
    note = f"sgemm: {rate / 1e9:.0f} GFLOP/s; the second product is sparse in svkit"
    yield Row("EM pass", ours, "its two dense products at the sgemm rate", dense, 0.75, note)


def select_gaussians(scratch: Path) -> float:
    """Have Kaldi write each frame's five best Gaussians, and return its time.

    They are then sorted: Kaldi takes any five whose last is its first plus four for a range, and
    so would evaluate the wrong Gaussians for one frame in 500.
    """
    selection = run("gmm-gselect", "--n=5", "ubm", "ark:test.ark", "ark,t:-", cwd=scratch)
    with (scratch / "top.txt").open("w") as file:
        for line in selection.stdout.splitlines():
            key, *words = line.replace(";", "").split()
            best = np.sort(np.array(words, int).reshape(-1, 5)).tolist()
            print(key, *(word for frame in best for word in (*frame, ";")), file=file)
    run("copy-gselect", "ark:top.txt", "ark:top", cwd=scratch)
    return selection.wall


def scoring_row(scratch: Path, ubm: DiagGmm, recordings: list[Array]) -> Row:
    family = GmmUbm(GmmUbmOptions(), prefixed("final", ubm.to_arrays()))
    statistics = family.accumulate(np.array_split(np.concatenate(recordings), NUM_MODELS))
    models = family.enrol([[each] for each in statistics], [None] * NUM_MODELS)
    write_archive(scratch / "test.ark", recordings)

    def score() -> Array:
        tests = list(read_archive(scratch / "test.ark"))
        return np.array(family.scorer(models)(tests, [np.arange(NUM_MODELS)] * len(tests)))

    def kaldi_likelihoods(model: str) -> tuple[float, Array]:
        command = (
            "gmm-global-get-frame-likes",
            "--gselect=ark:top",
            model,
            "ark:test.ark",
            "ark:out",
        )
        seconds = run(*command, cwd=scratch).wall
        return seconds, np.array([each.mean() for each in read_archive(scratch / "out")])

    scores = score()
    ours = best_of(score)
    kaldi = select_gaussians(scratch)
    seconds, background = kaldi_likelihoods("ubm")
    times = [seconds]
    for index in range(KALDI_MODELS):
        own = {name: value[0] for name, value in statistics[index].items()}
        speaker = adapt(ubm, own, family.options.map.relevance, ["means"])
        write_dubm(scratch / "speaker", speaker.weights, speaker.means, speaker.variances)
        seconds, likelihoods = kaldi_likelihoods("speaker")
        np.testing.assert_allclose(scores[:, index], likelihoods - background, atol=1e-3)
        times.append(seconds)
    kaldi += (NUM_MODELS + 1) * min(times)
    rate = sum(map(len, recordings)) * NUM_MODELS / ours / 1e6
    note = f"{rate:.0f} M frame-models/s; Kaldi's is scaled from the best of {len(times)} models"
    work = f"top-5 scoring, {NUM_MODELS} models"
    return Row(work, ours, "gmm-global-get-frame-likes --gselect", kaldi, 100, note)


def rows(scratch: Path) -> Iterator[Row]:
    recordings = speech_frames()
    known = [Recording(str(i), str(i), "", None, len(each)) for i, each in enumerate(recordings)]
    data = MemorySet(known, [{"frames": frames} for frames in recordings])
    ubm = train_ubm(UbmOptions(num_gauss=512), data, seed=0)
    write_dubm(scratch / "ubm", ubm.weights, ubm.means, ubm.variances)
    yield from em_rows(scratch, ubm, recordings)
    yield scoring_row(scratch, ubm, recordings)
