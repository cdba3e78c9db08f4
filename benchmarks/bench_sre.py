"""Stages 4 to 7 at the shape of NIST SRE 2010's core list, on generated features.

Each test meets a random 46 of its gender's models, which leaves less to share than NIST's list
does. Sides are 20 s, about a sixth of the real ones, so that this takes 10 GB of disk.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, fresh, recipe

from svkit.io.archive import open_table
from svkit.io.trials import Trials, write_trials

MODELS, TESTS, TRIALS, BACKGROUND = 5000, 13_000, 600_000, 400
FRAMES, DIM, GAUSS = 2000, 49, 512
MEMORY_LIMIT_MB = 2000


def write_set(folder: Path, speakers: list[int], sounds: np.ndarray) -> list[str]:
    """Write a side for each of `speakers`, whose even numbers are women, and return their ids."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(len(speakers))
    keys = [f"s{speaker:05}-{folder.name}{n:05}" for n, speaker in enumerate(speakers)]
    with open_table(f"ark,scp:{folder}/feats.ark,{folder}/feats.scp") as table:
        for key, speaker in zip(keys, speakers, strict=True):
            voice = np.random.default_rng(speaker).normal(0, 0.1, DIM) + rng.normal(0, 0.1, DIM)
            start = rng.integers(len(sounds) - FRAMES)
            table.write(key, sounds[start : start + FRAMES] + voice.astype(np.float32))
    (folder / "utt2spk").write_text("".join(f"{key} {key[:6]}\n" for key in keys))
    genders = (f"s{speaker:05} {'fm'[speaker % 2]}\n" for speaker in sorted(set(speakers)))
    (folder / "spk2gender").write_text("".join(genders))
    return keys


def write_data(data: Path, models: int, tests: int, trials: int) -> None:
    rng = np.random.default_rng(0)
    sounds = rng.normal(rng.normal(0, 0.6, (2000, DIM))[rng.integers(2000, size=10**6)], 0.8)
    sounds, owners = sounds.astype(np.float32), np.arange(tests) % models
    write_set(data / "train", [models + n // 2 for n in range(BACKGROUND)], sounds)
    names = [key[:6] for key in write_set(data / "enrol", list(range(models)), sounds)]
    keys = write_set(data / "test", owners.tolist(), sounds)
    enrol, test = [], []
    for index, owner in enumerate(owners):
        count = trials // tests + (index < trials % tests)
        steps = np.r_[0, 1 + rng.choice(models // 2 - 1, count - 1, replace=False)]
        enrol.append((owner + 2 * steps) % models)
        test.append(np.full(count, index))
    sides = [np.concatenate(side).astype(np.int32) for side in (enrol, test)]
    write_trials(data / "trials", Trials(names, keys, *sides, sides[0] == owners[sides[1]]))


def rows(scratch: Path) -> Iterator[Row]:
    work, walls = scratch / "work", {}
    settings = ("vad.method=none", "postprocess={deltas: 0, normalise: none}", "ubm.num_gauss=512")
    conf = ["--config", "techila", *(word for each in settings for word in ("--set", each))]
    for share, nj in ((10, 1), (1, 1), (1, 2)):
        if nj == 1:
            write_data(fresh(work) / "data", MODELS // share, TESTS // share, TRIALS // share)
            recipe(work, *conf, "--stop-stage", 3, nj=2)
        usage = recipe(work, "--stage", 4, nj=nj)
        walls[share, nj] = usage.wall
        found = json.loads((work / "exp/report/results.json").read_bytes())
        if found["num_trials"] != TRIALS // share or usage.peak_mb > MEMORY_LIMIT_MB:
            raise RuntimeError(f"{found['num_trials']} trials took {usage.peak_mb:.0f} MB a job")
        note = f"largest job {usage.peak_mb:.0f} MB"
        if nj == 2:
            yield Row("the same, `--nj 2`", usage.wall, "`--nj 1`", walls[1, 1], 1.7, note)
        elif share == 1:
            what = f"stages 4 to 7: {MODELS:,} models, {TESTS:,} tests, {TRIALS:,} trials"
            yield Row(what, usage.wall, "11 runs on a tenth of each", 11 * walls[10, 1], 1, note)
    fresh(work)
