"""How often strangers are accepted, on corpora and conditions that the model has not heard.

usage: bench_decisions.py [--model MODEL] [--scratch DIR] [--sets NAME...] [--cases CASE...]

Without --model, the default system is trained on librispeech/background. Strangers share a gender,
and a null llr counts as 0. The last two columns leave each set out: the constants that set the
point of acceptance are chosen again on the other sets, and then applied to it.
"""

import argparse
import itertools
import logging
import math
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from decision_sets import SETS, Clip, clips
from harness import SPEECH, Row, librispeech, recipe

from svkit import Recording, SpeakerStore, Verdict, Verifier, adapt_model
from svkit.api import evidence

STRANGERS = 1000  # Trials of a set, at most.
Trials = Iterator[tuple[bool, Verdict, list[float]]]
"""Whether it is one person, the verdict, and what leaving a set out needs to decide again."""


def is_target(a: Clip, b: Clip) -> bool:
    return a.speaker == b.speaker and a.session != b.session


def is_stranger(a: Clip, b: Clip) -> bool:
    return a.speaker != b.speaker and a.group == b.group


def pairs(items: list[Clip], most: int) -> list[tuple[Clip, Clip]]:
    rng, chosen = np.random.default_rng(0), []
    for kind in (is_target, is_stranger):
        found = [pair for pair in itertools.permutations(items, 2) if kind(*pair)]
        chosen += [found[n] for n in rng.permutation(len(found))[:most]]
    return chosen


def no_help(verifier: Verifier, audio: dict[Clip, Recording], _: Path) -> Trials:
    for a, b in pairs(list(audio), STRANGERS):
        verdict, parts = verifier.compare(audio[a], audio[b]), [0.0] * 4
        if verdict.basis.reference and verdict.score > 0:
            speaker = next(iter(audio[a].enrolments.values()))[-1:]
            voice, twins = verifier.model.score_with_twins(speaker, audio[b].voice)
            unit, difficulties = evidence.margin_parts(verifier.model, speaker, audio[b].voice)
            parts = [float(((voice - twins) / unit)[0] * (voice[0] > 0)), *difficulties[:, 0]]
        yield is_target(a, b), verdict, parts


def listed_targets(verifier: Verifier) -> float:
    """Return the share of true speakers accepted, in every fourth such trial of the full list."""
    lines = [line.split() for line in (SPEECH / "librispeech/trials").read_text().splitlines()]
    read = lru_cache(200)(lambda name: verifier.analyse(SPEECH / "librispeech/eval" / name))
    targets = [names for label, *names in lines if label == "1"][::4]
    return np.mean([verifier.compare(*map(read, names)).accept is True for names in targets])


def ten_enrolled(verifier: Verifier, audio: dict[Clip, Recording], folder: Path) -> Trials:
    """Eight stores of ten people with one recording each, and strangers who are not in them."""
    rng, own = np.random.default_rng(0), defaultdict(list)
    for clip, recording in audio.items():
        if recording.speech_seconds >= 1:
            own[clip.speaker].append(clip)
    for draw in range(8):
        store = SpeakerStore(folder / f"{draw}.db", verifier)
        names = rng.choice(sorted(own), 10, replace=False).tolist()
        enrolled = [own[name][rng.integers(len(own[name]))] for name in names]
        for clip in enrolled:
            store.enrol(clip.speaker, audio[clip])
        for a in enrolled:
            others = [b for b in audio if is_stranger(a, b) and b.speaker not in names]
            others = [others[n] for n in rng.permutation(len(others))[:8]]
            for b in [*(b for b in audio if is_target(a, b)), *others]:
                verdict = store.verify(a.speaker, audio[b])
                yield is_target(a, b), verdict, [verdict.llr or 0]


def adapted(verifier: Verifier, audio: dict[Clip, Recording], folder: Path) -> Trials:
    """Each half of the speakers is judged by a model adapted on 40 recordings of the other."""
    names = sorted({(clip.group, clip.speaker) for clip in audio})
    for half in (0, 1):
        others = {name for _, name in names[half::2]}
        pool = [clip for clip in audio if clip.speaker in others]
        (sample := folder / f"sample{half}").mkdir()
        for n in np.random.default_rng(0).permutation(len(pool))[:40]:
            (sample / f"{n}.wav").symlink_to(pool[n].path)
        adapt_model(verifier.path, sample, folder / "adapted.svkit")
        new = Verifier(folder / "adapted.svkit")
        rest = {clip: new.analyse(clip.path) for clip in audio if clip.speaker not in others}
        for a, b in pairs(list(rest), STRANGERS // 2):
            verdict = new.compare(rest[a], rest[b])
            yield is_target(a, b), verdict, [verdict.llr or 0]


CASES = {"no-help": no_help, "enrolled": ten_enrolled, "adapted": adapted}


def left_out(case: str, name: str, results: dict[str, tuple]) -> np.ndarray:
    """Return the acceptances of one set, with the constants that the others suggest."""
    others = [(target, parts) for key, (target, parts) in results.items() if key != name]
    if case != "no-help":  # The least threshold at which no other set lets in over 8% or 12%.
        share = 0.92 if case == "enrolled" else 0.88
        threshold = max(np.quantile(parts[~target, 0], share) for target, parts in others)
        return results[name][1][:, 0] > threshold

    def excess(parts: np.ndarray, widening: tuple[float, ...]) -> np.ndarray:
        return parts[:, 0] / (1 + parts[:, 1:] @ widening)

    def threshold(widening: tuple[float, ...]) -> float:
        return max(np.quantile(excess(parts, widening)[~t], 0.95) for t, parts in others)

    def accepted(widening: tuple[float, ...]) -> float:
        point = threshold(widening)
        return np.mean([np.mean(excess(parts, widening)[t] > point) for t, parts in others])

    best = max(
        itertools.product([0, 1, 2, 3], [0, 0.4, 0.8, 1.2], [0, 0.4, 0.8, 1.2]), key=accepted
    )
    return excess(results[name][1], best) > threshold(best)


def rows(scratch: Path) -> Iterator[Row]:
    """Nothing here is timed; bench_use.py times these tools."""
    return iter(())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir(), "decisions"))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    (scratch := args.scratch.resolve()).mkdir(parents=True, exist_ok=True)
    if not args.model:
        recipe(scratch / "work", *librispeech(scratch / "work"), "--stop-stage", 6, nj=2)
    verifier = Verifier(args.model or scratch / "work/exp/model.svkit")
    table, results = defaultdict(dict), defaultdict(dict)
    for name in args.sets:
        audio = {clip: verifier.analyse(clip.path) for clip in clips(name, scratch)}
        for case in args.cases:
            if name == "emodb" and case != "no-help":  # It has too few people.
                continue
            folder = Path(tempfile.mkdtemp(dir=scratch))
            target, verdicts, parts = zip(*CASES[case](verifier, audio, folder), strict=True)
            shutil.rmtree(folder)
            target, llr = np.array(target), np.array([each.llr or 0 for each in verdicts])
            accept = np.array([each.accept is True for each in verdicts])
            costs = np.logaddexp(0, np.where(target, -llr, llr)) / math.log(2)
            table[case][name] = (
                f"| {name} | {accept[~target].mean():.1%} "
                f"| {np.mean(llr[~target] > math.log(99)):.1%} "
                f"| {(costs[target].mean() + costs[~target].mean()) / 2:.2f} "
                f"| {accept[target].mean():.0%} |"
            )
            results[case][name] = target, np.array(parts)
            print(case, table[case][name], file=sys.stderr)
    for case, lines in table.items():
        print(f"\n{case}\n\n| set | strangers accepted | strangers over 99% | Cllr ", end="")
        print("| true speakers accepted | left out: strangers | left out: true speakers |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for name, line in lines.items() if len(lines) > 1 else ():
            target, accept = results[case][name][0], left_out(case, name, results[case])
            print(f"{line} {accept[~target].mean():.1%} | {accept[target].mean():.0%} |")
    if "no-help" in args.cases and "librispeech" in args.sets:
        print(
            f"\nWith no help, librispeech/trials: {listed_targets(verifier):.0%} of true speakers"
        )


if __name__ == "__main__":
    main()
