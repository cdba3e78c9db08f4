"""Print each system's EER on three corpora, with 95% intervals, beside Kaldi's i-vectors.

Every system is trained once, on the LibriSpeech and Common Voice backgrounds together, and scores
WAV copies of the three lists. Kaldi's row takes over ten minutes. The rows `network` and `fused`
need the network's file in SVKIT_TEST_NETWORK.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from bench_systems import kaldi
from harness import SPEECH, Row, fresh, recipe, svkit, wav_copy

BACKGROUNDS = ("librispeech", "commonvoice")
LISTS = ("librispeech", "commonvoice", "emodb")
NETWORK = os.environ.get("SVKIT_TEST_NETWORK")
WITH_NETWORK = ("--set", f"onnx.model={NETWORK}")
SYSTEMS = {
    "kaldi": ("Kaldi i-vectors", ()),
    "default": ("`default`", ("--config", "default")),
    "network": ("the test network, by cosine", ("--config", "onnx", *WITH_NETWORK)),
    "fused": ("`fused`", ("--config", "fused", *WITH_NETWORK)),
}
AVAILABLE = [name for name in SYSTEMS if NETWORK or name in ("kaldi", "default")]


def joined(corpora: Sequence[str], part: str, scratch: Path) -> Path:
    """Return one folder with the speakers of each corpus's `part`, since Kaldi's row needs one."""
    folder = scratch / part
    if not folder.exists():
        partial, genders = fresh(scratch / f"{part}.partial"), ""
        for corpus in corpora:
            source = wav_copy(f"{corpus}/{part}", scratch)
            genders += (source / "spk2gender").read_text()
            for path in source.rglob("*.wav"):
                link = partial / path.relative_to(source)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.hardlink_to(path)
        (partial / "spk2gender").write_text(genders)
        partial.rename(folder)
    return folder


def trial_list(corpus: str) -> str:
    return (SPEECH / corpus / "trials").read_text().replace(".mp3", ".wav")


def scores_of(system: str, scratch: Path, redo: bool) -> Path:
    """Return the file of a system's scores on all the lists, which is kept for later calls."""
    kept, work, trials = scratch / f"{system}.scores", scratch / system, scratch / "trials"
    if redo or not kept.exists():
        print(f"Running {system} in {work}", file=sys.stderr)
        train, corpus = joined(BACKGROUNDS, "background", scratch), joined(LISTS, "eval", scratch)
        trials.write_text("".join(map(trial_list, LISTS)))
        if system == "kaldi":
            kaldi(fresh(work), train, corpus, trials)
            kept.write_text((work / "scores.plda").read_text())
        else:
            data = "--train-corpus", train, "--corpus", corpus, "--trials", trials
            recipe(work, *data, *SYSTEMS[system][1], "--stop-stage", 6)
            kept.write_text((work / "exp/scores.txt").read_text())
    return kept


def error_rates(scores: Path) -> Iterator[str]:
    """Yield the EER on each list, in percent, with its interval."""
    by_pair = {tuple(line.split()[:2]): line for line in scores.read_text().splitlines(True)}
    for corpus in LISTS:
        listed = trial_list(corpus)
        trials, own = (scores.with_suffix(f".{corpus}.{kind}") for kind in ("trials", "scores"))
        trials.write_text(listed)
        own.write_text("".join(by_pair[tuple(line.split()[1:])] for line in listed.splitlines()))
        found = json.loads(svkit("evaluate", "--json", trials, own).stdout)
        low, high = found["intervals"]["eer"]
        yield f"{100 * found['eer']:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def rows(scratch: Path) -> Iterator[Row]:
    """Yield the same figures as notes, for `run.py`, with the time that each row took."""
    for system in AVAILABLE:
        before = sum(os.times()[2:4])
        scores = scores_of(system, scratch, redo=True)
        seconds = sum(os.times()[2:4]) - before
        rates = zip(LISTS, error_rates(scores), strict=True)
        note = "EER %: " + "; ".join(f"{corpus} {rate}" for corpus, rate in rates)
        yield Row(SYSTEMS[system][0], seconds, note=note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", help=f"of {', '.join(SYSTEMS)} (default: all)")
    parser.add_argument("--scratch", type=Path, help="keep the work here, and reuse finished rows")
    parser.add_argument("--redo", action="store_true", help="run finished rows again")
    args = parser.parse_args()
    for system in args.systems:
        if system not in SYSTEMS:
            parser.error(f"there is no system {system!r}; choose from {', '.join(SYSTEMS)}")
        if system not in AVAILABLE:
            parser.error(f"{system} needs a network; put its file's path in SVKIT_TEST_NETWORK")
    if not SPEECH.is_dir():
        sys.exit(f"{SPEECH} is absent; see docs/benchmarks.md for the speech that it holds")
    if not args.systems and not NETWORK:
        print("SVKIT_TEST_NETWORK is not set, so two rows are left out", file=sys.stderr)

    with nullcontext(args.scratch) if args.scratch else tempfile.TemporaryDirectory() as top:
        scratch = Path(top, "accuracy").absolute()
        scratch.mkdir(parents=True, exist_ok=True)
        print(f"| system | {' | '.join(f'`{corpus}`' for corpus in LISTS)} |")
        print("|---|" + "--:|" * len(LISTS), flush=True)
        for system in args.systems or AVAILABLE:
            rates = error_rates(scores_of(system, scratch, args.redo))
            print(f"| {SYSTEMS[system][0]} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
