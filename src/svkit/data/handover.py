"""What stage 0 hands to the later stages, which read nothing else about a corpus."""

import dataclasses
import json
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.data.corpus import id_prefixes
from svkit.data.datadir import Utterance, unused, write_data_dir
from svkit.data.protocol import Protocol
from svkit.data.tables import Table, read_speakers, read_table, write_table
from svkit.errors import SvkitError, some_of
from svkit.io.atomic import write_text
from svkit.io.fields import Field, Form, as_key
from svkit.io.lists import Column, TextList, write_columns
from svkit.io.trials import ENROL, TEST, Trials, write_trials
from svkit.warning_codes import get_codes, restore_codes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notes:
    """What the report should say about the protocol."""

    generated: bool = False
    synthetic: bool = False
    shared_speakers: bool = False  # The protocol means training and evaluation to overlap.
    warnings: list[str] = field(default_factory=list)
    excluded: list[dict[str, str]] = field(default_factory=list)  # {path, reason}


def write_handover(
    directory: Path,
    *,
    evaluation: Protocol,
    further: Mapping[str, Protocol] | None = None,
    train: Sequence[Utterance] = (),
    dev: Protocol | None = None,
    conditions: Mapping[str, Array] | None = None,
    notes: Notes | None = None,
) -> None:
    """Write the data sets, trials and notes into `directory`, the same bytes for the same input.

    `further` evaluation lists become `<name>_trials`. `conditions` are masks over the trials of
    `evaluation`. An empty set is not written. Unless the notes allow it, a speaker who is both
    evaluated and in another set is an error.
    """
    notes = notes or Notes()
    evaluations = {"": evaluation} | {f"{name}_": each for name, each in (further or {}).items()}
    protocols = evaluations | ({"dev_": dev} if dev else {})
    if not notes.shared_speakers:
        evaluated = {speaker for each in evaluations.values() for speaker in each.speakers()}
        others = {"training": train, "development": dev.utterances() if dev else ()}
        for name, utterances in others.items():
            if shared := evaluated.intersection(item.speaker for item in utterances):
                raise SvkitError(
                    f"evaluation speakers are also in the {name} data: {some_of(sorted(shared))}; "
                    "remove them from one side"
                )
    for protocol in protocols.values():
        if len(own := np.flatnonzero(protocol.tests_own_enrolment())):
            raise SvkitError(
                f"{len(own):,} trials test audio that is inside their own enrolment: "
                f"{protocol.trials.describe(own)}; remove them, or enrol from other recordings"
            )
    sides = [side for p in protocols.values() for side in (chain(*p.models), p.tests)]
    if len({any(item.feats for item in side) for side in (train, *sides) if side}) > 1:
        raise SvkitError(
            "the corpus's feats.scp lacks every utterance of one of the data sets; complete it, or "
            "remove it so that svkit computes all the features"
        )
    if train:
        write_data_dir(directory / "train", train)
    # Lists of pairs of recordings share enrol/ and test/, so each recording is analysed once.
    sets: dict[str, list[Protocol]] = {}
    for prefix, protocol in protocols.items():
        shares = prefix in evaluations and protocol.pairs and evaluation.pairs
        sets.setdefault("" if shares else prefix, []).append(protocol)
        write_trials(directory / f"{prefix}trials", protocol.trials)
    for prefix, group in sets.items():
        _write_sides(directory / f"{prefix}enrol", directory / f"{prefix}test", group)
    if conditions:
        _write_conditions(directory / "trial2cond", evaluation.trials, conditions)
    content = dataclasses.asdict(notes) | {"warning_codes": get_codes(notes.warnings)}
    write_text(directory / "protocol.json", json.dumps(content, indent=2) + "\n")


def _write_sides(enrol_dir: Path, test_dir: Path, protocols: Sequence[Protocol]) -> None:
    models: dict[str, Sequence[Utterance]] = {}
    tests: dict[str, Utterance] = {}
    aliases: dict[Path, Table] = {enrol_dir: {}, test_dir: {}}
    for protocol in protocols:
        names = list(map(as_key, protocol.trials.enrol_names))
        ids = [model[0].key for model in protocol.models] if protocol.pairs else names
        tests |= {u.key: u for u in (protocol.utterances() if protocol.pairs else protocol.tests)}
        models |= zip(ids, protocol.models, strict=True)
        aliases[enrol_dir] |= zip(names, ids, strict=True)
        keys = (item.key for item in protocol.tests)
        aliases[test_dir] |= zip(map(as_key, protocol.trials.test_names), keys, strict=True)
    if protocols[0].pairs:
        models = {key: [item] for key, item in tests.items()}
    write_data_dir(enrol_dir, _enrolment(models))
    write_table(enrol_dir / "model2spk", {name: items[0].speaker for name, items in models.items()})
    write_data_dir(test_dir, tests.values())
    for folder, table in aliases.items():
        if differing := {name: key for name, key in table.items() if name != key}:
            write_table(folder / "aliases", differing)


def _enrolment(models: Mapping[str, Sequence[Utterance]]) -> list[Utterance]:
    """Return the utterances with their model as speaker, and ids that sort as the models do."""
    owned = [(name, item) for name in sorted(models) for item in models[name]]
    keys = [item.key for _, item in owned]
    ordered = [key for _, key in sorted((name, item.key) for name, item in owned)]
    if ordered != sorted(set(keys)) or not all(item.key.startswith(name) for name, item in owned):
        prefixes, taken = id_prefixes(models), set[str]()
        keys = [unused(prefixes[n] + u.key.removeprefix(prefixes[n]), taken) for n, u in owned]
    return [
        replace(item, key=key, speaker=name, gender=models[name][0].gender)
        for key, (name, item) in zip(keys, owned, strict=True)
    ]


def _write_conditions(path: Path, trials: Trials, conditions: Mapping[str, Array]) -> None:
    rows = [np.flatnonzero(mask) for mask in conditions.values()]
    which = np.repeat(np.arange(len(rows), dtype=np.int32), [len(part) for part in rows])
    names = Column([as_key(name) for name in conditions], which)
    write_columns(path, [*trials.subset(np.concatenate(rows)).columns(), names])


def read_conditions(path: Path, trials: Trials) -> dict[str, Array]:
    """Return a mask over `trials` for each condition in lines `enrol test condition[,...]`.

    A trial may be on any number of lines. Lines for other trials are ignored.
    """
    condition = Field("condition", ("cond",), accepts=bool)
    columns = TextList(path, [Form((ENROL, TEST, condition), rest=True)]).columns()
    listed, cells = trials.pairs_in(columns["enrol"], columns["test"]), columns["condition"]
    if len(listed) and len(trials) and not (listed >= 0).any():
        raise SvkitError(f"{path} names none of the trials; expected lines `enrol test condition`")
    if unknown := np.count_nonzero(listed < 0):
        log.warning("%s: %s lines have names that no trial has", path, f"{unknown:,}")
    codes: dict[str, list[int]] = {}
    for code, cell in enumerate(cells.values):
        for name in re.findall(r"[^\s,;]+", cell):
            codes.setdefault(name, []).append(code)
    pairs = trials.pairs()
    return {
        name: np.isin(pairs, listed[np.isin(cells.data, codes[name])]) for name in sorted(codes)
    }


def read_notes(directory: Path) -> Notes:
    """Return the notes of a hand-over; a recipe need not write any."""
    path = directory / "protocol.json"
    if not path.exists():
        return Notes()
    try:
        content = dict(json.loads(path.read_bytes()))
        codes = content.pop("warning_codes", {})
        content["warnings"] = restore_codes(content.get("warnings", []), codes)
        return Notes(**content)
    except (ValueError, TypeError, LookupError) as error:
        raise SvkitError(f"{path} is damaged ({error}); run stage 0 again") from None


def read_people(data_dir: Path) -> Table:
    """Return the person behind each speaker or model of a data directory."""
    people = read_table(data_dir / "model2spk")
    return {name: people.get(name, name) for name in sorted({*read_speakers(data_dir).values()})}


def resolve_names(
    names: Sequence[str],
    aliases: Mapping[str, str],
    present: Collection[str],
    kind: str,
    where: str,
) -> list[str]:
    """Return the id behind each of a trial list's names, which must be `present` in `where`."""
    ids = [aliases.get(name, name) for name in names]
    if unknown := [name for name, key in zip(names, ids, strict=True) if key not in present]:
        raise SvkitError(
            f"the trials name {len(unknown):,} {kind}s that {where} lacks: {some_of(unknown)}; "
            f"its {kind}s are named like {some_of(sorted(present)[:2])}"
        )
    return ids
