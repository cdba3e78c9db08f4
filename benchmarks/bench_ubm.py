"""UBM training against Kaldi's, to at least its held-out likelihood. This takes several minutes.

Features and Kaldi's commands are those of its i-vector baseline: 512 Gaussians on 72 values, from
LibriSpeech's 2.9 hours of background speech. Both sides are whole processes that read one archive.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import KALDI_FRONT_END, Row, run, shell, svkit, wav_copy, write_wav_scp

from svkit.io.archive import read_table

KALDI_UBM = """
gmm-global-init-from-feats --num-threads=1 --num-frames=500000 --num-gauss=512 \
  --num-gauss-init=256 --num-iters=20 ark:background.ark kaldi.dubm
subsample-feats --n=5 ark:background.ark ark:sub.ark
gmm-gselect --n=30 kaldi.dubm ark:sub.ark ark:gselect
for _ in 1 2 3 4; do
  gmm-global-acc-stats --gselect=ark:gselect kaldi.dubm ark:sub.ark acc
  gmm-global-est kaldi.dubm acc kaldi.dubm
done
"""


def held_out_likelihood(model: str, scratch: Path) -> float:
    """Return Kaldi's figure for either side's model, per frame of other speakers."""
    run("gmm-global-get-frame-likes", model, "ark:eval.ark", "ark:likes", cwd=scratch)
    values = [each for _, each in read_table(f"ark:{scratch / 'likes'}")]
    return float(np.concatenate(values).mean(dtype=np.float64))


def rows(scratch: Path) -> Iterator[Row]:
    for name, step in (("background", 1), ("eval", 4)):
        paths = sorted(wav_copy(f"librispeech/{name}", scratch).rglob("*.wav"))[::step]
        write_wav_scp(scratch / f"{name}.scp", paths)
        shell(KALDI_FRONT_END, scratch, name)
    kaldi = shell(KALDI_UBM, scratch).wall
    goal = held_out_likelihood("kaldi.dubm", scratch)
    command = "gmm-train", "ark:background.ark", "svkit.dubm"
    for iterations, target in ((1, 30), (2, None)):
        options = "--num-gauss", 512, "--iterations", iterations
        ours = min(svkit(*command, *options, cwd=scratch).wall for _ in range(2))
        reached = held_out_likelihood("svkit.dubm", scratch)
        assert reached >= goal, f"held-out likelihood {reached}, against Kaldi's {goal}"
        note = f"held-out log-likelihood {reached:.2f}, against {goal:.2f}"
        yield Row(f"UBM training, ubm.iterations {iterations}", ours, "Kaldi", kaldi, target, note)
