"""How many wrong labels `svkit check --model` finds, and how many right ones it doubts.

  .venv/bin/python benchmarks/check_labels.py MODEL CORPUS [SEED...]

For each seed, ten files are moved to another speaker of the same gender, and another speaker is
split in two. Seed 0 leaves the corpus as it is.
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

from svkit import Verifier, check_labels
from svkit.data.corpus import load_corpus


def spoiled(utterances, seed):
    """Return the utterances with wrong labels, the paths that were moved, and the split speaker."""
    rng, own = random.Random(seed), {}
    for item in utterances:
        own.setdefault(item.speaker, []).append(item)
    split = rng.choice([name for name, items in own.items() if len(items) >= 6])
    labels = {item.key: f"{split}-again" for item in own[split][len(own[split]) // 2 :]}
    movable = [item for item in utterances if item.speaker != split and len(own[item.speaker]) > 2]
    moved = rng.sample(movable, 10)
    for item in moved:
        peers = {other.speaker for other in movable if other.gender == item.gender}
        labels[item.key] = rng.choice(sorted(peers - {item.speaker}))
    relabelled = [replace(item, speaker=labels.get(item.key, item.speaker)) for item in utterances]
    return relabelled, {item.label for item in moved}, {split, f"{split}-again"}


def main(model, path, *seeds):
    verifier, corpus = Verifier(model), load_corpus(Path(path))
    for seed in map(int, seeds or "012345"):
        items, moved, split = (
            spoiled(corpus.utterances, seed) if seed else (corpus.utterances, set(), None)
        )
        found = check_labels(verifier, replace(corpus, utterances=items), nj=1)
        doubted = {each.path for each in found.mislabelled}
        pairs = [set(each.speakers) for each in found.one_person]
        print(
            f"seed {seed}: found {len(doubted & moved)} of {len(moved)} moved files, and doubted "
            f"{len(doubted - moved)} of {found.num_checked - len(moved):,} others; found "
            f"{pairs.count(split)} of {bool(split):d} split speakers, and "
            f"{len(pairs) - pairs.count(split)} other pairs"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
