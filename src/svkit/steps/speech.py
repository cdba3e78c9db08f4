"""A data directory with features and VAD decisions, as stages 3 to 6 read it."""

import json
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from svkit.config.schema import as_plain, differences
from svkit.data.corpus_name import get_corpus_name
from svkit.data.datadir import read_data_dir
from svkit.data.tables import FEATURE_TABLES
from svkit.errors import SvkitError, some_of
from svkit.frontend.front_end import worth_compiling_finish
from svkit.run.context import Context
from svkit.run.digests import digest, stamp
from svkit.run.messages import Remarks
from svkit.run.out_dir import Record, record_of
from svkit.steps.data_dir import STEPS, copy_dir
from svkit.steps.feature_tables import (
    Row,
    Table,
    check_same_audio,
    is_users,
    list_mismatched_keys,
    table_name,
)
from svkit.steps.job_set import JobSet
from svkit.system.conditions import Extent
from svkit.system.conf import Subsystem
from svkit.training.dataset import Recording

log = logging.getLogger(__name__)

_OPENED: dict[object, tuple[object, Speech]] = {}
_MAX_OPENED = 6


class Usable(NamedTuple):
    """What the trials need to know of a recording."""

    label: str
    digest: str
    bandwidth: float
    speech_seconds: float

    @property
    def extent(self) -> Extent:
        return Extent(self.bandwidth, self.speech_seconds)

    @property
    def audio_number(self) -> int:
        """The part of the digest that a model file keeps."""
        return int(self.digest[:16], 16)


@dataclass(frozen=True)
class Speech:
    """A data set's frames for each subsystem. A recording that fails in one is in none."""

    path: Path
    known: Mapping[str, Recording]
    """Every utterance by key, usable or not. An unknown session is empty."""
    labels: Mapping[str, str]
    """What users call each utterance."""
    faults: Mapping[str, str]
    usable: Mapping[str, Usable]
    frames: Mapping[str, JobSet]
    """For each subsystem, the usable recordings that have its band."""
    widths: Mapping[str, int]
    """For each subsystem that has features, their static dimension."""
    is_foreign: bool
    """Whether the features come from another tool."""
    archives: Collection[str]
    copies: Sequence[Speech] = ()

    @classmethod
    def open(cls, context: Context, path: Path, with_copies: bool = False) -> Speech:
        """Read a data directory, `with_copies` also its augmented copies."""
        record_of(path, *STEPS)
        # A run's steps read the same directories, so one that is unchanged is not parsed again.
        with_copies &= bool(context.conf.copies)
        key = context, path, path.absolute(), with_copies
        state, found = _OPENED.pop(key, (None, None))
        if not found or state != found._state():
            found = cls._parse(context, path, with_copies)
        _OPENED[key] = found._state(), found
        if len(_OPENED) > _MAX_OPENED:
            del _OPENED[next(iter(_OPENED))]
        return found

    def _state(self) -> object:
        files = *sorted(map(str, self.path.iterdir())), *self.archives
        return [*map(stamp, files), *(copy._state() for copy in self.copies)]

    @classmethod
    def _parse(cls, context: Context, path: Path, with_copies: bool) -> Speech:
        utterances = read_data_dir(path)
        known = {
            u.key: Recording(u.key, u.speaker, u.session or "", u.gender, 0) for u in utterances
        }
        labels, subsystems = {each.key: each.label for each in utterances}, context.conf.subsystems
        clean = _read(context, path, known, labels, subsystems)
        if not clean.usable:
            reasons = some_of(f"{labels[key]} ({fault})" for key, fault in clean.faults.items())
            raise SvkitError(f"no recording of {path} is usable: {reasons}")
        copies = []
        for number, copy in enumerate(context.conf.copies if with_copies else (), start=1):
            wanting = [each for each in subsystems if copy in each.settings.augment]
            if copy_dir(path, number).is_dir() and not clean.is_foreign:
                folder = copy_dir(path, number)
                copies.append(clean.copy(context, folder, wanting, copy.new_speakers))
            else:
                log.warning(
                    "%s has no augmented copies, which take audio and `--role train` in stage 1",
                    path,
                )
        return replace(clean, copies=copies)

    def copy(
        self, context: Context, folder: Path, subsystems: Sequence[Subsystem], new_speakers: bool
    ) -> Speech:
        """Return a distorted copy, whose tables are in `folder`. Its name marks the recordings."""
        suffix = f" {folder.name}"  # No name of a user's holds a space.
        known = {
            key: replace(each, key=key + suffix, speaker=each.speaker + suffix * new_speakers)
            for key, each in self.known.items()
        }
        return _read(context, folder, known, self.labels, subsystems)

    def training_frames(self, subsystem: str) -> JobSet:
        """Return the frames of the recordings and of the copies that the subsystem trains on."""
        copies = [copy.frames[subsystem] for copy in self.copies if subsystem in copy.frames]
        return self.frames[subsystem].joined(copies) if copies else self.frames[subsystem]

    def frames_of(self, subsystem: str, keys: Iterable[str]) -> JobSet:
        """Return the frames of some recordings, all of which have the subsystem's band."""
        frames = self.frames[subsystem]
        index = {recording.key: i for i, recording in enumerate(frames.recordings)}
        return frames.subset(index[self.known[key].key] for key in keys)

    @cached_property
    def identity(self) -> str:
        """A digest of all that is read: the frames, and who speaks in them."""
        sets = {name: [each.identity, each.labels()] for name, each in self.frames.items()}
        own = [[each.digest, *each.extent] for each in self.usable.values()]
        return digest([sets, own, self.faults, [copy.identity for copy in self.copies]])

    @property
    def corpus_name(self) -> str:
        """The corpus's name in a model's history; by default that of the data directory."""
        speakers = (recording.speaker for recording in self.known.values())
        return get_corpus_name(self.labels.values(), speakers, self.path.name)

    @property
    def remarks(self) -> Remarks:
        record = Record.read(self.path)
        excluded = [{"path": self.labels[k], "reason": self.faults[k]} for k in sorted(self.faults)]
        return Remarks(record.remarks.warnings if record else [], excluded)


def open_features(
    context: Context, data: Path, keys: Collection[str], subsystems: Sequence[Subsystem]
) -> dict[str, Table]:
    """Return each subsystem's features, having checked that they are what the conf describes.

    Features from another tool have no known bandwidth, so they bypass the wider subsystems.
    """
    conf, tables = context.conf, {}
    opened: dict[Path, Table] = {}
    for each in sorted(subsystems, key=lambda each: each is not conf.fallback):
        path = data / table_name(conf, each, "feats")
        if any(table.is_foreign for table in opened.values()) and not is_users(path, keys):
            if not each.min_bandwidth:
                tables[each.name] = next(iter(opened.values()))
            continue
        if each is conf.fallback and not (data / "wav.scp").exists():
            path = next((data / n for n in FEATURE_TABLES if (data / n).exists()), path)
        if not path.exists():
            if (data / "wav.scp").exists() or not opened:
                raise SvkitError(f"there is no {path.absolute()}; run steps/make_features.sh")
            log.warning("There is no %s, and no audio for subsystem %s", path, each.name)
            continue
        if path not in opened:
            opened[path] = Table.open(context, path, keys)
            if len(opened) > 1:
                check_same_audio(next(iter(opened.values())), opened[path])
        tables[each.name] = table = opened[path]
        _require_settings(table, {"features": as_plain(each.front_end.features)}, "make_features")
        widths = {row.width: key for key, row in table.rows.items() if row.places and not row.fault}
        if len(widths) > 1:
            found = ", ".join(f"{key} has {width}" for width, key in widths.items())
            raise SvkitError(
                f"the features in {path} differ in dimension ({found}); make them alike"
            )
    return tables


def _require_settings(table: Table, wanted: dict[str, object], step: str) -> None:
    for settings in table.settings:
        if changed := differences({key: settings.get(key) for key in wanted}, wanted):
            raise SvkitError(
                f"{table.path} was made with other settings ({some_of(changed)}); delete it and "
                f"run steps/{step}.sh with this conf, or use the conf that made it"
            )


def _open_vad(
    context: Context, data: Path, subsystem: Subsystem, features: Table, opened: dict[Path, Table]
) -> Table | None:
    """Return a subsystem's VAD. The user's own `vad.scp` serves every front end."""
    path, shared = data / table_name(context.conf, subsystem, "vad"), data / "vad.scp"
    keys, vad = features.locations, subsystem.front_end.vad
    if not features.path.name.startswith("feats."):
        return None  # Speaker vectors have no frames to choose from.
    if (
        path != shared
        and not is_users(path, keys)
        and (features.is_foreign or is_users(shared, keys))
    ):
        path = shared
    if not path.exists():
        if features.is_foreign or vad.method == "none" or not (data / "energy.scp").exists():
            return None
        raise SvkitError(f"there is no {path.absolute()}; run steps/compute_vad.sh")
    if path not in opened:
        opened[path] = table = Table.open(context, path, keys)
        if table.settings and not is_users(path, keys):
            _require_settings(table, {"vad": as_plain(vad)}, "compute_vad")
            if list_mismatched_keys(features, table):
                # The VAD is computed from the energy, so rerunning it cannot fix that mismatch.
                if (energy := data / table_name(context.conf, subsystem, "energy")).exists():
                    check_same_audio(features, Table.open(context, energy, keys))
                raise SvkitError(f"{path} is that of other audio; run steps/compute_vad.sh again")
    return opened[path]


def _fault(key: str, features: Table, vad: Table | None) -> str | None:
    """Return why a recording cannot be used, if it cannot."""
    row, decisions = features.rows.get(key), vad.rows.get(key) if vad else None
    if not row or row.fault or not row.places:
        return (row and row.fault) or f"it is not in {features.path}"
    if not vad:
        return None
    if not decisions or decisions.fault:
        return decisions.fault if decisions else f"it is not in {vad.path}"
    # Front ends of different sample rates may differ by a frame.
    if abs(decisions.num_frames - row.num_frames) > (features.path.name != "feats.scp"):
        return (
            f"has {row.num_frames} frames of features but {decisions.num_frames} VAD decisions; "
            "compute both with the same framing"
        )
    return None if decisions.num_speech else "no speech: the VAD keeps no frame"


def _read(
    context: Context,
    data: Path,
    known: Mapping[str, Recording],
    labels: Mapping[str, str],
    subsystems: Sequence[Subsystem],
) -> Speech:
    features, opened = open_features(context, data, known, subsystems), dict[Path, Table]()
    vads = {
        s.name: _open_vad(context, data, s, features[s.name], opened)
        for s in subsystems
        if s.name in features
    }
    main = next(iter(features.values()))
    faults: dict[str, str] = {}
    for each in subsystems:
        for key in known if each.name in features else ():
            bandwidth = main.rows.get(key, Row(key)).bandwidth
            if each.takes(bandwidth) and (
                fault := _fault(key, features[each.name], vads[each.name])
            ):
                faults.setdefault(key, fault)
    # A recording counts as no wider than the front ends that it has features for.
    limit = min((s.min_bandwidth - 1 for s in subsystems if s.name not in features), default=1e9)
    usable = {
        key: Usable(labels[key], row.digest, min(row.bandwidth, limit), row.speech_seconds)
        for key in known
        if key not in faults and (row := main.rows.get(key))
    }
    frames = {}
    for each in subsystems:
        keys = [
            key for key in usable if each.name in features and each.takes(usable[key].bandwidth)
        ]
        tables = {"feats": features.get(each.name), "vad": vads.get(each.name)}
        frames[each.name] = _frames(
            context, each, {n: t for n, t in tables.items() if t}, keys, known, str(data)
        )
    widths = {
        name: max((r.width for r in t.rows.values()), default=0) for name, t in features.items()
    }
    is_foreign = any(table.is_foreign for table in features.values())
    used = (table for table in (*features.values(), *vads.values()) if table)
    archives = sorted({name for table in used for name in table.archives})
    return Speech(data, known, labels, faults, usable, frames, widths, is_foreign, archives)


def _frames(
    context: Context,
    subsystem: Subsystem,
    tables: Mapping[str, Table],
    keys: Sequence[str],
    known: Mapping[str, Recording],
    label: str,
) -> JobSet:
    lengths = [
        tables["vad"].rows[key].num_speech
        if "vad" in tables
        else tables["feats"].rows[key].num_frames
        for key in keys
    ]
    return JobSet(
        context,
        [replace(known[key], num_frames=n) for key, n in zip(keys, lengths, strict=True)],
        [{name: table.locations[key] for name, table in tables.items()} for key in keys],
        [" ".join(table.ids[key] for table in tables.values()) for key in keys],
        label,
        json.dumps([as_plain(subsystem.front_end), worth_compiling_finish(sum(lengths))]),
    )
