"""Every other tool and step, as a command on 29 hours of speech.

Times are CPU seconds, with start-up and files. The note has the time on a thirtieth of the input.
"""

import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench_scale import repeated
from harness import KALDI_FINISH, KALDI_MFCC, KALDI_VAD, Row, fresh, shell, svkit, write_wav_scp

from svkit.io.archive import open_table, read_table

# Each tool's arguments, and Kaldi's lines for the same work.
TOOLS = {
    "make-data-dir corpus data": "",
    "validate-data-dir data": "",
    "fix-data-dir data": "",
    "split-data-dir data 4": "",
    "subset-data-dir data 20 part": "",
    "combine-data-dirs data part joined": "",
    "make-trials data trials": "",
    "check --nj 1 corpus": "",
    "compute-feats --config ivector scp:x.scp ark:ours.raw": KALDI_MFCC,
    "compute-vad --config ivector --energy-column 0 ark:ours.raw ark:ours.vad": KALDI_VAD,
    "finish-feats --config ivector --vad ark:ours.vad ark:ours.raw ark:ours.ark": KALDI_FINISH,
    "gmm-train --num-gauss 256 --iterations 0 ark:x.ark ubm": "",
    "gmm-likes ubm ark:x.ark ark:likes": "gmm-global-get-frame-likes ubm ark:x.ark ark:likes",
    "copy-model ubm copy": "gmm-global-copy ubm copy",
    "plda-train data/spk2utt ark:v plda": "ivector-compute-plda ark:data/spk2utt ark:v plda",
    "cosine-score ark:v ark:v pairs scores": "ivector-compute-dot-products pairs ark:v ark:v s",
    "map-adapt ubm x.spk2utt ark:x.ark ark:models": "",
    "gmm-score ubm ark:models ark:x.ark x.trials gmm_scores": "",
    "ivector-train --rank 100 --iterations 1 ubm ark:x.ark ie": "",
    "ivector-extract ie ark:x.ark ark:ivectors": "",
    "vector-mean ark:v mean": "ivector-mean ark:v mean",
    "lda-train --lda-dim 5 data/spk2utt ark:v lda": "ivector-compute-lda --dim=5 ark:v "
    "ark:data/utt2spk their_lda",
    "transform-vectors --transform lda ark:v ark:w": "transform-vec lda ark:v ark:w",
    "normalise-scores --method z --enrol-cohort gmm_scores gmm_scores --out normalised": "",
    "fuse-scores scores scores --out fused": "",
    "calibrate-scores --dev-trials trials --dev scores scores --out calibrated": "",
    "evaluate trials scores": "",
    "evaluate --report report trials scores": "",
    "prepare-folder --config techila --set protocol.shared_speakers=allow --corpus corpus d": "",
    "step make_features --config techila --nj 1 d/train e/train.1": "",
    "step compute_vad --nj 1 e/train.1 e/train.2": "",
    "step train_background --nj 1 e/train.2 e/3": "",
}


def write_vectors(directory: Path) -> None:
    rng = np.random.default_rng(0)
    with open_table(f"ark:{directory}/v") as table:
        for line in (directory / "data/utt2spk").read_text().splitlines():
            table.write(line.split()[0], rng.standard_normal(150, np.float32))
    lines = (directory / "trials").read_text().splitlines()
    (directory / "pairs").write_text("".join(line.rpartition(" ")[0] + "\n" for line in lines))
    # Speakers of ten recordings each, and every recording against twenty of them.
    keys = (directory / "x.scp").read_text().splitlines()
    keys = [line.split()[0] for line in keys]
    speakers = {f"s{n}": keys[n : n + 10] for n in range(0, len(keys), 10)}
    (directory / "x.spk2utt").write_text(
        "".join(f"{s} {' '.join(speakers[s])}\n" for s in speakers)
    )
    chosen = ((s, key) for key in keys for s in rng.permutation(list(speakers))[:20])
    (directory / "x.trials").write_text("".join(f"{s} {key}\n" for s, key in chosen))


def measure(directory: Path, speakers: list[Path]) -> dict[str, tuple[float, float | None]]:
    (fresh(directory) / "corpus").mkdir(parents=True)
    for speaker in speakers:
        (directory / "corpus" / speaker.name).symlink_to(speaker)
    write_wav_scp(directory / "x.scp", (f for s in speakers for f in sorted(s.rglob("*.wav"))))
    times = {}
    for line, theirs in TOOLS.items():
        if line.startswith("plda-train"):
            write_vectors(directory)
        ours = svkit(*shlex.split(line), cwd=directory).cpu
        times[line] = ours, shell(theirs, directory, "x").cpu if theirs else None
    decisions = (read_table(f"ark:{directory}/{name}.vad") for name in ("ours", "x"))
    assert np.mean([(a == b).mean() for (_, a), (_, b) in zip(*decisions, strict=True)]) > 0.999
    fresh(directory)
    return times


def rows(scratch: Path) -> Iterator[Row]:
    speakers = sorted(repeated(scratch, 10).glob("*/"))
    small, large = (measure(scratch / "work", part) for part in (speakers[::30], speakers))
    for line, (ours, peer) in large.items():
        name = " ".join(line.split()[: 1 + (line.startswith("step") or "--report" in line)])
        note = f"small input: {small[line][0]:.2f} s"
        note += f", against {small[line][1]:.2f} s" if peer else ""
        yield Row(f"`svkit {name}`", ours, "Kaldi" if peer else "", peer, peer and 2, note)
