"""A system's settings, resolved from layers of plain data.

Top-level sections such as `features` and `ubm` are defaults for every entry of `subsystems`.
"""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from svkit.calibration.norm import NormOptions
from svkit.config.schema import Phase, as_plain, build, option, overlay, section, unknown_key
from svkit.data.options import ProtocolOptions
from svkit.errors import SvkitError, UsageError
from svkit.families import FAMILIES, family_class
from svkit.frontend.distort import Distortion, refuse_snr_without_noise
from svkit.frontend.extract import static_dim
from svkit.frontend.front_end import FrontEnd
from svkit.report.options import ReportOptions
from svkit.system.options import BandOptions, CalibrationOptions, Copy
from svkit.training.family import Family

_PHASES = ("train", "fit", "enrol", "score")
_USABLE_BAND = 0.92  # Anti-alias filters take the last few percent.


@dataclass(frozen=True)
class RunSettings:
    """The settings that all subsystems share."""

    seed: int = option(0, "Every random draw derives from it and from the item drawn for.", low=0)
    max_enrol_files: int | None = option(
        None, "Enrol each model from only so many of its recordings, the first by id.", low=1
    )
    calibration: CalibrationOptions = section(CalibrationOptions)
    protocol: ProtocolOptions = section(ProtocolOptions)
    test_distortion: Distortion = section(Distortion)
    report: ReportOptions = section(ReportOptions)


@dataclass(frozen=True)
class SubsystemSettings:
    """The settings of a subsystem, besides its front end's and its family's."""

    family: str = option("gmm_ubm", f"The model family: {', '.join(FAMILIES)}.")
    norm: NormOptions = section(NormOptions)
    band: BandOptions = section(BandOptions)
    augment: tuple[Copy, ...] = option((), "Distorted copies to add to the training data.")
    compress_features: bool = option(
        False,
        "Keep features in 16 bits (Kaldi's CM2), at half the size; scores move by about 1e-4.",
    )


@dataclass(frozen=True)
class Subsystem:
    """One front end with one model family."""

    name: str
    settings: SubsystemSettings
    front_end: FrontEnd
    options: Any
    min_bandwidth: float = 0.0
    """Recordings with less, in Hz, bypass this subsystem."""

    @property
    def family(self) -> type[Family[Any]]:
        return family_class(self.settings.family)

    @property
    def norm(self) -> NormOptions:
        return self.settings.norm

    @property
    def frame_size(self) -> int:
        """About how many values a frame has, as a measure of the subsystem's work."""
        return static_dim(self.front_end.features) * (1 + self.front_end.postprocess.deltas)

    def takes(self, bandwidth: Any) -> Any:
        """Return whether a recording with this bandwidth, or each of several, has the band."""
        return bandwidth >= self.min_bandwidth

    def family_settings(self, phase: Phase) -> dict[str, Any]:
        """Return the family's settings that are read up to and including `phase`."""
        return {"family": self.settings.family} | {
            field.name: as_plain(getattr(self.options, field.name))
            for field in dataclasses.fields(self.options)
            if _PHASES.index(_phase(field)) <= _PHASES.index(phase)
        }

    def plain(self) -> dict[str, Any]:
        """Return every setting, as a conf would state it."""
        return as_plain(self.settings) | as_plain(self.front_end) | as_plain(self.options)


@dataclass(frozen=True)
class Conf:
    """Every setting of a run."""

    run: RunSettings
    subsystems: tuple[Subsystem, ...]

    @property
    def fallback(self) -> Subsystem:
        """The first of the subsystems that take every recording."""
        return next(each for each in self.subsystems if not each.min_bandwidth)

    @property
    def families(self) -> str:
        """The names of the families in use, with spaces between."""
        return " ".join(sorted({each.settings.family for each in self.subsystems}))

    @property
    def copies(self) -> list[Copy]:
        """The distorted copies of the training data that any subsystem asks for."""
        return list({copy: None for each in self.subsystems for copy in each.settings.augment})

    @property
    def top_rate(self) -> int:
        """The highest sample rate of any front end, at which distortions are applied."""
        return max(each.front_end.features.sample_rate for each in self.subsystems)

    @property
    def read_rate(self) -> int:
        """The rate that audio is decoded to at most, and its bandwidth measured at."""
        return max(16000, self.top_rate)

    def front_end(self, name: str | None = None) -> FrontEnd:
        """Return the front end of the subsystem `name`, or of the first."""
        by_name = {each.name: each.front_end for each in self.subsystems}
        if name and name not in by_name:
            raise UsageError(f"the conf has no subsystem {name}; choose from {', '.join(by_name)}")
        return by_name[name or self.subsystems[0].name]

    def with_phases_of(self, other: Conf, phases: Sequence[Phase]) -> Conf:
        """Return this conf with the family settings that `other` has for these `phases`."""
        own = {
            each.name: {
                field.name: as_plain(getattr(each.options, field.name))
                for field in dataclasses.fields(each.options)
                if _phase(field) in phases
            }
            for each in other.subsystems
            if (each.name, each.family) in ((s.name, s.family) for s in self.subsystems)
        }
        enrolled = {"max_enrol_files": other.run.max_enrol_files}
        return resolve([overlay(self.plain(), enrolled, {"subsystems": own})])

    def plain(self) -> dict[str, Any]:
        """Return every setting, as the one layer that resolves to this conf."""
        return as_plain(self.run) | {"subsystems": {s.name: s.plain() for s in self.subsystems}}

    def model_settings(self) -> dict[str, Any]:
        """Return the settings that a trained model's scores depend on."""
        return {k: v for k, v in self.plain().items() if k in ("seed", "calibration", "subsystems")}


def resolve(layers: Sequence[dict[str, Any]]) -> Conf:
    """Return the conf that `layers` describe; each overrides all before it, in every subsystem."""
    refuse_snr_without_noise(layers)
    named = _subsystem_names(layers)
    values = {name: _values_of(name, layers) for name in named}
    families = {name: _family_of(values[name]) for name in named}
    _check_defaults(layers, list(families.values()))
    subsystems = [_subsystem(name, families[name], layers) for name in named]
    run = {key: value for key, value in overlay({}, *layers).items() if key in _keys(RunSettings)}
    needs = [_bandwidth_needed(each) for each in subsystems]
    return Conf(
        build(RunSettings, run),
        tuple(
            dataclasses.replace(each, min_bandwidth=need if need > min(needs) else 0.0)
            for each, need in zip(subsystems, needs, strict=True)
        ),
    )


def _bandwidth_needed(subsystem: Subsystem) -> float:
    stated = subsystem.settings.band.needs
    return _USABLE_BAND * subsystem.front_end.features.top_frequency if stated is None else stated


def _keys(*kinds: type) -> dict[str, list[str] | None]:
    """Return the top-level keys of settings classes, each with its section's keys if it has any."""
    return {
        field.name: list(_keys(kind)) if isinstance(kind := field.default_factory, type) else None
        for each in kinds
        for field in dataclasses.fields(each)
    }


def _subsystem_keys(family: str) -> dict[str, list[str] | None]:
    return _keys(SubsystemSettings, FrontEnd, family_class(family).options_class)


def _subsystem_names(layers: Sequence[dict[str, Any]]) -> list[str]:
    names: dict[str, None] = {}
    for layer in layers:
        entries = layer.get("subsystems") or {}
        if not isinstance(entries, dict):
            raise SvkitError("conf key subsystems must map each subsystem's name to its settings")
        for name, values in entries.items():
            if not re.fullmatch(r"\w[\w-]*", name):
                raise SvkitError(f"subsystem name {name!r} may hold only letters, digits, _ and -")
            if values is False and name not in names:
                raise unknown_key(name, list(names) or ["(none yet)"], "subsystems.")
            if values is False:
                del names[name]
            elif isinstance(values, dict | None):
                names[name] = None
            else:
                raise SvkitError(f"conf key subsystems.{name} must be a section, or `off`")
    return list(names) or ["main"]


def _own(name: str, layer: dict[str, Any]) -> dict[str, Any]:
    return (layer.get("subsystems") or {}).get(name) or {}


def _values_of(name: str, layers: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return overlay({}, *(part for layer in layers for part in (layer, _own(name, layer))))


def _family_of(values: dict[str, Any]) -> str:
    return str(values.get("family", SubsystemSettings().family)).lower()


def _readable(values: dict[str, Any], keys: dict[str, list[str] | None]) -> dict[str, Any]:
    """Return the part of `values` that has a place among `keys`."""
    return {
        key: {k: v for k, v in value.items() if k in inner}
        if (inner := keys[key]) is not None and isinstance(value, dict)
        else value
        for key, value in values.items()
        if key in keys
    }


def _refuse_unknown(
    values: dict[str, Any], tables: Sequence[dict[str, list[str] | None]], prefix: str = ""
) -> None:
    for key, value in values.items():
        sections = [table[key] for table in tables if key in table]
        if not sections:
            raise unknown_key(key, list({key: None for table in tables for key in table}), prefix)
        inner = list({name: None for names in sections for name in names or ()})
        for name in value if inner and isinstance(value, dict) else ():
            if name not in inner:
                raise unknown_key(name, inner, f"{prefix}{key}.")


def _last_change(layers: Sequence[dict[str, Any]]) -> int:
    """Return the last layer that picks families; those before it may address other families."""
    picks = [
        index
        for index, layer in enumerate(layers)
        if "family" in layer
        or any(
            own is False or "family" in (own or {})
            for own in (layer.get("subsystems") or {}).values()
        )
    ]
    return max(picks, default=0)


def _tables(families: Sequence[str], superseded: bool) -> list[dict[str, list[str] | None]]:
    return [_subsystem_keys(family) for family in (FAMILIES if superseded else families)]


def _check_defaults(layers: Sequence[dict[str, Any]], families: Sequence[str]) -> None:
    shared = _keys(RunSettings) | {"subsystems": None}
    for index, layer in enumerate(layers):
        _refuse_unknown(layer, [shared, *_tables(families, index < _last_change(layers))])


def _subsystem(name: str, family: str, layers: Sequence[dict[str, Any]]) -> Subsystem:
    for index, layer in enumerate(layers):
        tables = _tables([family], index < _last_change(layers))
        _refuse_unknown(_own(name, layer), tables, f"subsystems.{name}.")
    kind, values = family_class(family), _values_of(name, layers) | {"family": family}
    options: Any = build(kind.options_class, _readable(values, _keys(kind.options_class)))
    if (stated := _stated_front_end(name, kind, layers)) is not None:
        values = overlay(values, kind.front_end_settings(options, stated), stated)
    settings = build(SubsystemSettings, _readable(values, _keys(SubsystemSettings)))
    return Subsystem(name, settings, build(FrontEnd, _readable(values, _keys(FrontEnd))), options)


def _stated_front_end(
    name: str, family: type[Family[Any]], layers: Sequence[dict[str, Any]]
) -> dict[str, Any] | None:
    """Return the front-end settings that win over those which the family asks for.

    They are what the user wrote for this family, not what an earlier conf left for another one. A
    resolved conf, such as a model file's, already holds the family's answer: the result is then
    None, unless a later layer changes what the family was asked about.
    """
    whole = {"family", "norm", "band", *_keys(FrontEnd)}
    asked = {f.name for f in dataclasses.fields(family.options_class) if _phase(f) == "train"}
    start, is_resolved = 0, False
    for index, layer in enumerate(layers):
        own = _own(name, layer)
        if own.keys() >= whole:
            start, is_resolved = index + 1, True
        elif "family" in layer | own:
            start, is_resolved = index, False
        elif asked & (layer | own).keys():
            is_resolved = False
    return None if is_resolved else _readable(_values_of(name, layers[start:]), _keys(FrontEnd))


def _phase(section: dataclasses.Field[Any]) -> Phase:
    return section.metadata["phase"] or "train"
