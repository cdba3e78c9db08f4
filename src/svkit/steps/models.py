"""Speaker models, as stages 5 and 6 read them: Kaldi tables, and who is behind each model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from svkit.data.handover import read_people
from svkit.data.tables import read_table
from svkit.errors import SvkitError, some_of
from svkit.io.specifiers import parse_location
from svkit.run.cache import is_intact, read_json
from svkit.run.context import Context
from svkit.run.digests import digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import Record, record_of
from svkit.steps.background import Background
from svkit.steps.feature_tables import archive_id, read_locations
from svkit.steps.job_set import JobSet
from svkit.steps.speech import Speech, Usable
from svkit.system.conditions import Extent
from svkit.system.conf import Conf
from svkit.training.dataset import Recording

ENROLMENT = "enrolment.json"

# Nothing is known of a model from elsewhere: it is taken to be one ordinary recording.
_UNKNOWN = Extent(float("inf"), 10.0)


@dataclass(frozen=True)
class Enrolled:
    """One model: whose it is, and what it was made from."""

    name: str
    person: str
    gender: str | None = None
    recordings: Sequence[Usable] = ()

    @cached_property
    def extent(self) -> Extent:
        own = [recording.extent for recording in self.recordings]
        return Extent.of_enrolment(own) if own else _UNKNOWN

    def as_recording(self) -> Recording:
        return Recording(self.name, self.person, "", self.gender, 1)


@dataclass(frozen=True)
class Enrolment:
    """The content of `enrolment.json`."""

    models: Sequence[Enrolled]
    faults: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each model, why each of its unusable recordings is."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The model behind each other name that trials use."""
    is_foreign: bool = False
    """Whether the features came from another tool."""

    @classmethod
    def of_speakers(cls, context: Context, data: Speech) -> tuple[Enrolment, dict[str, list[str]]]:
        """Return a model for each speaker who has a usable recording, and each one's utterances."""
        people, groups = read_people(data.path), defaultdict(list)
        faults: dict[str, dict[str, str]] = defaultdict(dict)
        for key in data.usable:
            groups[data.known[key].speaker].append(key)
        for key, fault in data.faults.items():
            faults[data.known[key].speaker][data.labels[key]] = fault
        members = {name: keys[: context.conf.run.max_enrol_files] for name, keys in groups.items()}
        models = [
            Enrolled(name, people[name], data.known[keys[0]].gender, [data.usable[k] for k in keys])
            for name, keys in members.items()
        ]
        aliases = read_table(data.path / "aliases")
        return cls(models, dict(faults), aliases, data.is_foreign), members

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Enrolment:
        models = [
            Enrolled(name, person, gender, [Usable(*each) for each in recordings])
            for name, person, gender, recordings in plain["models"]
        ]
        return cls(**{**plain, "models": models})

    def plain(self) -> dict[str, Any]:
        models = [[m.name, m.person, m.gender, m.recordings] for m in self.models]
        return vars(self) | {"models": models}


def scp_name(conf: Conf, subsystem: str, table: str) -> str:
    """Return a table's file in an out-dir. Several subsystems have a folder each."""
    return f"{subsystem}/{table}.scp" if len(conf.subsystems) > 1 else f"{table}.scp"


@dataclass(frozen=True)
class Models:
    """The out-dir of stage 4, or a `models.scp` from elsewhere, with its background."""

    path: Path
    record: Record | None
    background: Background
    enrolment: Enrolment
    tables: Mapping[str, JobSet]
    """Each subsystem's models."""

    @classmethod
    def open(cls, context: Context, path: Path, background_path: Path | None) -> Models:
        """Read the tables. Without `background_path`, it is the one that they were made with."""
        record = record_of(path, "enrol")
        if record and not background_path:
            background_path = record.source(path, "background")
        if not background_path:
            raise SvkitError(f"{path} does not say which background it is of; add --background")
        background = Background.open(context, background_path)
        if record:
            record.require_unchanged(path, "background", background.identity)
        saved = read_json(path / ENROLMENT)
        enrolment = Enrolment.from_plain(saved) if saved else Enrolment([], is_foreign=True)
        known = {model.name: model for model in enrolment.models}
        tables = {}
        for name in background.trained:
            file = path if path.is_file() else path / scp_name(context.conf, name, "models")
            if file.is_file():
                tables[name] = _read(context, file, known)
        if not tables:
            raise SvkitError(f"{path} holds no models.scp; give the out-dir of steps/enrol.sh")
        return cls(path, record, background, replace(enrolment, models=[*known.values()]), tables)

    @property
    def identity(self) -> str:
        tables = {name: [each.identity, each.labels()] for name, each in self.tables.items()}
        return digest([self.background.identity, self.enrolment.plain(), tables])

    @property
    def remarks(self) -> Remarks:
        return self.record.remarks if self.record else self.background.remarks

    @property
    def is_edited(self) -> bool:
        """Whether some models are not those that svkit made."""
        return not self.record or bool(self.record.edited(self.path))

    def chosen(self, subsystem: str, names: Sequence[str]) -> JobSet:
        """Return some of a subsystem's models."""
        table = self.tables.get(subsystem)
        index = {model.key: i for i, model in enumerate(table.recordings)} if table else {}
        missing = [name for name in names if name not in index]
        if table and not missing:
            return table.subset(index[name] for name in names)
        if self.is_edited or not self.record:
            raise SvkitError(
                f"{self.path} has no model of subsystem {subsystem} for {some_of(missing)}; "
                "add them to its models.scp, or remove their trials"
            )
        # Stage 4 left this band out, but calibration has found no rule for the wider one.
        trained = self.background.trained[subsystem]
        data = Speech.open(trained.context, self.record.source(self.path, "data") or Path())
        self.record.require_unchanged(self.path, "data", data.identity)
        enrolment, members = Enrolment.of_speakers(trained.context, data)
        known = {model.name: model.as_recording() for model in enrolment.models}
        frames = data.frames_of(subsystem, (key for name in names for key in members[name]))
        return trained.enrol([known[n] for n in names], frames, [len(members[n]) for n in names])


def _read(context: Context, file: Path, known: dict[str, Enrolled]) -> JobSet:
    """Return the models in `file` and in the tables beside it. New ones are added to `known`."""
    tables = {"models": read_locations(file)}
    for other in sorted(file.parent.glob("*.scp")) if file.name == "models.scp" else ():
        if other.stem not in ("models", "vectors"):
            tables[other.stem] = read_locations(other)
    places = [{n: t[key] for n, t in tables.items() if key in t} for key in tables["models"]]
    parts = [list(map(parse_location, place.values())) for place in places]
    files = {part.name for own in parts for part in own}
    names = {name: archive_id(Path(name), is_intact(Path(name).parent)) for name in files}
    ids = [" ".join(f"{names[p.name]}:{p.offset}{p.ranges or ''}" for p in own) for own in parts]
    models = [known.setdefault(key, Enrolled(key, key)).as_recording() for key in tables["models"]]
    return JobSet(context, models, places, ids, str(file))
