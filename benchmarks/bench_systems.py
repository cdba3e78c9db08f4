"""Every system from WAV files to final scores, on both LibriSpeech lists, beside Kaldi's i-vectors.

Times are CPU seconds of stages 0 to 6 with one job, from an empty work directory. Kaldi takes five
minutes for each list.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import SPEECH, Row, fresh, librispeech, recipe, run, svkit

TARGETS = {"default": 12, "ivector": 25}
OTHERS = ("ivector_speed", "techila", "sanderson", "isv", "jfa")


def accuracy(trials: Path, scores: Path) -> str:
    found = json.loads(svkit("evaluate", "--json", trials, scores).stdout)
    costs = ", ".join(f"{key} {found[key]:.3f}" for key in ("min_dcf", "cllr", "min_cllr"))
    low, high = found["intervals"]["eer"]
    return f"EER {100 * found['eer']:.2f}% ({100 * low:.1f} to {100 * high:.1f}), {costs}"


def kaldi(work: Path, train: Path, corpus: Path, trials: Path) -> float:
    """Run the baseline, whose utterance ids are the names in the trial list."""
    work.mkdir()
    speakers = defaultdict(list)
    for name, root in (("train", train), ("eval", corpus)):
        keys = sorted(str(path.relative_to(root)) for path in root.rglob("*.wav"))
        (work / f"{name}.scp").write_text("".join(f"{key} {root / key}\n" for key in keys))
        for key in keys if name == "train" else ():
            speakers[key.partition("/")[0]].append(key)
    (work / "spk2utt").write_text("".join(f"{s} {' '.join(k)}\n" for s, k in speakers.items()))
    lines = map(str.split, trials.read_text().splitlines())
    pairs = (words[1:] if words[0] in "01" else words[:2] for words in lines)
    (work / "pairs").write_text("".join(f"{enrol} {test}\n" for enrol, test in pairs))
    return run("bash", SPEECH.parent / "kaldi_baseline.sh", work).cpu


def rows(scratch: Path) -> Iterator[Row]:
    for suffix in ("", "-lowpass"):
        options, work = librispeech(scratch, suffix), scratch / "work"
        train, corpus, trials = (Path(str(path)) for path in options[1::2])
        peer = kaldi(fresh(work), train, corpus, trials)
        theirs = accuracy(trials, work / "scores.plda")
        for name in (*TARGETS, *OTHERS):
            ours = recipe(fresh(work), *options, "--config", name, "--stop-stage", 6).cpu
            note = accuracy(trials, work / "exp/scores.txt")
            label = f"`{name}` on `trials{suffix}`"
            yield Row(label, ours, "Kaldi i-vectors", peer, TARGETS.get(name), note)
        yield Row(f"(Kaldi's own result on `trials{suffix}`)", peer, note=theirs)
    fresh(scratch / "work")
