"""NIST SRE 2010's core and extended trials, with their nine common conditions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from svkit.arrays import Array, find_in
from svkit.audio.reader import AudioSource
from svkit.corpora.nist_lists import Side, Tree, gendered_rows, rows
from svkit.corpora.published import PublishedCorpus, compare_counts
from svkit.data.corpus import Corpus
from svkit.data.datadir import Gender, Utterance
from svkit.data.protocol import Protocol
from svkit.errors import SvkitError, some_of
from svkit.io.fields import as_key
from svkit.io.trials import Trials

log = logging.getLogger(__name__)

CONDITIONS = tuple(f"cond{number}" for number in range(1, 10))

# Each protocol's name in the lists, and its trials in each condition. No copy confirmed these.
PROTOCOLS = {
    "core": ("core", (62_864, 219_842, 58_043, 85_902, 30_373, 28_672, 28_356, 28_604, 27_520)),
    "extended": (
        "coreext",
        (800_299, 2_804_618, 641_839, 760_412, 416_119, 465_575, 82_910, 408_669, 70_790),
    ),
}
_FILES = {
    "model_list": "{0}.trn",
    "index": "{0}-{0}.ndx",
    "trial_key": "{0}-{0}.trialkey.csv",
    "model_key": "{0}.modelkey.csv",
}


@dataclass(frozen=True)
class Key:
    """What the key says of each trial of the index."""

    is_scored: Array
    """Whether it labels the trial, and does not exempt it from scoring."""
    target: Array
    conditions: Array
    """Bit k is set for condition k + 1."""


def present_protocol(tree: Tree, given: Mapping[str, Path | None]) -> str:
    """Return `core`, unless the extended index is the only one."""
    indices = {name: _FILES["index"].format(prefix) for name, (prefix, _) in PROTOCOLS.items()}
    if given.get("index") or tree.lists(indices["core"]) or not tree.lists(indices["extended"]):
        return "core"
    log.info("There is no %s, so this is --protocol extended.", indices["core"])
    return "extended"


def read_sre10(
    tree: Tree, protocol: str, given: Mapping[str, Path | None], train: Sequence[Utterance]
) -> tuple[PublishedCorpus, Trials]:
    """Return the trials that the key scores, or all if there is none, and NIST's whole index.

    `given` holds the user's own paths for `model_list`, `index`, `trial_key` and `model_key`.
    """
    prefix, expected = PROTOCOLS[protocol]
    names = {role: pattern.format(prefix) for role, pattern in _FILES.items()}
    paths = {role: given.get(role) or tree.find(name) for role, name in names.items()}

    def missing(role: str) -> str:
        return tree.missing(names[role], f"--{role.replace('_', '-')}")

    if not paths["model_list"] or not paths["index"]:
        raise SvkitError(missing("index" if paths["model_list"] else "model_list"))
    index, sides = _read_index(paths["index"])
    enrolments = _read_models(paths["model_list"], index, paths["index"])
    warnings = []
    key = _read_key(paths["trial_key"], index) if paths["trial_key"] else None
    people = _read_people(paths["model_key"]) if paths["model_key"] else {}
    if not key:
        warnings.append(f"The trials have no labels: {missing('trial_key')}.")
    elif not people:
        warnings.append(f"Each model counts as its own speaker: {missing('model_key')}.")
    speakers = [as_key(people.get(model, f"model{model}")) for model in index.enrol_names]
    whole = _protocol(tree, index, enrolments, sides, speakers, key)

    possible = ~whole.tests_own_enrolment()
    if not possible.all():
        own = index.describe(np.flatnonzero(~possible))
        warnings.append(f"Trials that test their own enrolment are left out: {own}.")
    kept, conditions = possible, {}
    if key:
        kept = possible & key.is_scored
        if not key.is_scored.all():
            warnings.append(
                f"{np.count_nonzero(~key.is_scored):,} of the index's {len(index):,} trials are "
                "not in the key, or not scored by it. They are only in the submission."
            )
        bits = key.conditions[kept]
        conditions = {name: (bits >> k & 1).astype(bool) for k, name in enumerate(CONDITIONS)}
        counts = {f"in {name}": int(mask.sum()) for name, mask in conditions.items()}
        warnings += compare_counts(f"Trials of SRE 2010 {protocol}", counts, expected)
    labelled = replace(index, target=key.target if key else None)
    evaluation = replace(whole, trials=labelled.subset(kept))
    utterances = {item.key: item for item in (*whole.utterances(), *train)}
    corpus = Corpus(tree.roots[0].resolve(), [utterances[key] for key in sorted(utterances)])
    published = PublishedCorpus(
        corpus, evaluation, train, None, conditions, warnings, is_listed=True, extra_train=train
    )
    return published, index.subset(possible)


def _read_index(path: Path) -> tuple[Trials, list[Side]]:
    parse = cache(Side.parse)
    models: dict[str, int] = {}
    tests: dict[str, int] = {}
    sides: list[Side] = []

    def numbered(cells: list[str]) -> tuple[int, int]:
        side = parse(cells[2])
        if side.name not in tests:
            tests[side.name] = len(sides)
            sides.append(side)
        return models.setdefault(cells[0], len(models)), tests[side.name]

    pairs = np.fromiter(map(numbered, gendered_rows(path)), np.dtype((np.int32, 2)))
    return Trials(list(models), list(tests), *pairs.T.copy()), sides


def _read_models(path: Path, index: Trials, index_path: Path) -> list[tuple[Gender, list[Side]]]:
    """Return the gender and sides of each of the index's models."""
    models: dict[str, tuple[Gender, list[Side]]] = {}
    for model, gender, *files in gendered_rows(path):
        entry = models.setdefault(model, ("f" if gender in "fF" else "m", []))
        entry[1].extend(side for side in map(Side.parse, files) if side not in entry[1])
    if unknown := [model for model in index.enrol_names if model not in models]:
        raise SvkitError(
            f"{index_path} names models that {path} lacks: {some_of(unknown)}; "
            "give the lists of one protocol"
        )
    return [models[model] for model in index.enrol_names]


def _read_key(path: Path, index: Trials) -> Key:
    """Read lines `model,stem,side,label,scored,condition 1,...`; others are passed over."""
    models = {name: n * len(index.test_names) for n, name in enumerate(index.enrol_names)}
    tests = {name.lower(): n for n, name in enumerate(index.test_names)}

    @cache
    def coded(label: str, scored: str = "Y", *flags: str) -> int:
        """Return bit 0 for a target, bit 1 if it is scored, and then a bit for each condition."""
        bits = sum(2 << k for k, flag in enumerate((scored, *flags)) if flag in "Yy")
        return {"target": bits + 1, "nontarget": bits}.get(label.lower(), -1)

    def numbered(cells: list[str]) -> tuple[int, int]:
        test = tests.get(f"{cells[1].partition('.')[0]}_{cells[2]}".lower())
        known = test is not None and cells[0] in models
        return (models[cells[0]] + (test or 0), coded(*cells[3:14])) if known else (0, -1)

    lines = (cells for _, cells in rows(path) if len(cells) > 3)
    found: Array = np.fromiter(map(numbered, lines), np.dtype((np.int64, 2)))
    found = found[found[:, 1] >= 0]
    if not len(found):
        raise SvkitError(
            f"{path} labels no trial of the index; expected lines "
            "`31234,twxyz,a,nontarget,Y,N,N,N,N,Y,N,N,N,N` of the same protocol"
        )
    pairs, codes = found[np.argsort(found[:, 0])].T
    if len(clash := np.flatnonzero((np.diff(pairs) == 0) & (np.diff(codes) != 0))):
        twice = index.describe(np.flatnonzero(np.isin(index.pairs(), pairs[clash])))
        raise SvkitError(f"{path} has lines that disagree on {twice}; keep the right ones")
    codes = np.append(codes, 0)[find_in(pairs, index.pairs())]
    if not (codes & 2).any():
        raise SvkitError(f"{path} marks no trial as scored; expected Y in its fifth column")
    return Key(codes & 2 > 0, codes & 1 > 0, codes >> 2)


def _read_people(path: Path) -> dict[str, str]:
    lines = (cells for _, cells in rows(path) if len(cells) > 1)
    return {cells[0]: cells[1] for cells in lines if cells[1].upper() != "NOT_SCORED"}


def _protocol(
    tree: Tree,
    index: Trials,
    enrolments: Sequence[tuple[Gender, list[Side]]],
    sides: Sequence[Side],
    speakers: Sequence[str],
    key: Key | None,
) -> Protocol:
    """A test is of the speaker of a model that it is a target for, or else of an unknown one."""

    def utterance(side: Side, speaker: str, gender: Gender) -> Utterance:
        source = AudioSource(tree.audio(side.listed), side.channel)
        session = as_key(side.name.partition("_")[0])
        return Utterance(as_key(f"{speaker}-{side.name}"), speaker, source, session, gender)

    models = [
        [utterance(side, speaker, gender) for side in own]
        for speaker, (gender, own) in zip(speakers, enrolments, strict=True)
    ]
    claimed, owners = np.zeros(len(sides), int), np.full(len(sides), -1)
    claimed[index.test] = index.enrol  # No trial crosses genders.
    if key:
        owners[index.test[key.target]] = index.enrol[key.target]
    tests = [
        utterance(side, speakers[owner], enrolments[owner][0])
        if owner >= 0
        else utterance(side, as_key(f"unknown_{side.name}"), enrolments[model][0])
        for side, owner, model in zip(sides, owners.tolist(), claimed.tolist(), strict=True)
    ]
    return Protocol(index, models, tests)
