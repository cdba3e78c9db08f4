"""A sweep's YAML file: the points to run, and what to show of them (docs/sweeps.md)."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from svkit.config.layers import Layer, as_layer, parse_yaml
from svkit.config.schema import overlay
from svkit.errors import SvkitError, some_of
from svkit.report.metric import FIGURES, Metric
from svkit.system.lookup import conf_folders

_KEYS = (
    "title",
    "set",
    "vary",
    "points",
    "label",
    "series",
    "baseline",
    "metrics",
    "published",
    "plots",
)
_MAX_POINTS = 2000


@dataclass(frozen=True)
class Sweep:
    """Every one of `series` crossed with every one of `settings`; both map names to overrides.

    The first key of `vary` gives the settings, and any others multiply the series. A sweep without
    series has one, whose name is empty. `baseline` is the place of the point that the others are
    compared with, counted series by series. `published` holds, for each metric's key and each
    source, a value for each setting. `plots` are further plots of some of the series.
    """

    path: Path
    title: str
    label: str
    shared: Layer
    settings: dict[str, Layer]
    series: dict[str, Layer]
    baseline: int
    metrics: list[Metric]
    published: dict[str, dict[str, list[float | None]]]
    plots: dict[str, list[str]]


def find_sweep(name: str) -> Path:
    """Return the file `name`, or else the sweep so named in `conf/sweeps/` or `conf/`."""
    folders = [folder / "sweeps" for folder in conf_folders()]
    named = [folder / f"{name.removesuffix('.yaml')}.yaml" for folder in folders + conf_folders()]
    for path in (Path(name), *named):
        if path.is_file():
            return path
    known = sorted({path.stem for folder in folders for path in folder.glob("*.yaml")})
    choices = f" or one of {', '.join(known)}" if known else ", as docs/sweeps.md describes"
    raise SvkitError(f"there is no sweep {name!r}: give a YAML file{choices}")


def read_sweep(path: Path) -> Sweep:
    """Return the sweep in a file, whose relative paths start from the file's folder."""
    values = parse_yaml(path.read_bytes(), str(path))
    try:
        return _sweep(path, {"points": values} if isinstance(values, list) else values)
    except SvkitError as error:
        raise SvkitError(f"{path}: {error}") from None


def _sweep(path: Path, values: Any) -> Sweep:
    if not isinstance(values, dict):
        raise SvkitError("a sweep is a list of overrides, or has a `vary` or `points` section")
    for key in values:
        if key not in _KEYS:
            near = get_close_matches(str(key), _KEYS, n=1)
            remedy = f"did you mean {near[0]}?" if near else f"choose from {', '.join(_KEYS)}"
            raise SvkitError(f"a sweep has no section {key}; {remedy}")
    if ("vary" in values) == ("points" in values):
        raise SvkitError("give either `vary`, a conf key with its values, or `points`, overrides")
    base = path.absolute().parent
    crossed = (
        {"series": _named_overrides(values["series"], "series", base)} if "series" in values else {}
    )
    if "vary" in values:
        (label, settings), *further = _varied(values["vary"], base).items()
        crossed |= further
    else:
        label, settings = "Setting", _named_overrides(values["points"], "points", base)
    if (count := len(settings) * math.prod(map(len, crossed.values()))) > _MAX_POINTS:
        raise SvkitError(f"{count:,} points are more than the {_MAX_POINTS:,} allowed; split it")
    series = _grid(crossed)
    keys = values.get("metrics") or ["eer"]
    metrics = list(dict.fromkeys(map(Metric.parse, keys if isinstance(keys, list) else [keys])))
    return Sweep(
        path,
        _name(values.get("title") or path.stem, "title"),
        _name(values.get("label") or label, "label"),
        _overrides(values.get("set"), "set", base),
        settings,
        series,
        _baseline(values.get("baseline"), {**crossed, label: settings}),
        metrics,
        _published(values, metrics, len(settings)),
        _plots(values, series),
    )


def _name(value: object, section: str) -> str:
    if isinstance(value, dict | list) or not str(value).strip():
        raise SvkitError(f"`{section}` needs a line of text as a name; put it in quotes")
    return " ".join(_shown(value).split())


def _shown(value: object) -> str:
    """Return a value, or some overrides, as a short name."""
    if isinstance(value, dict):
        return ", ".join(
            f"{key}.{_shown(item)}" if item and isinstance(item, dict) else f"{key}={_shown(item)}"
            for key, item in value.items()
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _mapping(values: Mapping[str, Any], section: str, form: str) -> dict[Any, Any]:
    found = values.get(section) or {}
    if not isinstance(found, dict):
        raise SvkitError(f"`{section}` takes lines of the form `{form}`")
    return found


def _overrides(values: object, section: str, base: Path) -> Layer:
    if not isinstance(values, dict | None):
        raise SvkitError(f"`{section}` takes overrides such as {{ubm.num_gauss: 64}}")
    return as_layer(values or {}, base, f"`{section}`")


def _distinct(named: Sequence[tuple[str, Layer]], section: str) -> dict[str, Layer]:
    found: dict[str, Layer] = {}
    for name, layer in named:
        if found.setdefault(name, layer) is not layer:
            raise SvkitError(f"`{section}` has {name} twice; remove one")
    return found


def _entries(values: object, section: str) -> list[tuple[str | None, Any]]:
    """Return the items of a list, or of a mapping together with their names."""
    if not isinstance(values, list | dict) or not 0 < len(values) <= _MAX_POINTS:
        raise SvkitError(
            f"`{section}` takes a list, or `name: ...` lines, with 1 to {_MAX_POINTS:,} entries"
        )
    if isinstance(values, list):
        return [(None, item) for item in values]
    return [(_name(name, section), item) for name, item in values.items()]


def _named_overrides(values: object, section: str, base: Path) -> dict[str, Layer]:
    layers = [(name, _overrides(item, section, base)) for name, item in _entries(values, section)]
    return _distinct([(name or _shown(each) or "as is", each) for name, each in layers], section)


def _varied(values: object, base: Path) -> dict[str, dict[str, Layer]]:
    """Return, for each key of `vary`, its values as named overrides."""
    if not isinstance(values, dict) or not values:
        raise SvkitError("`vary` takes keys with their values, such as {ubm.num_gauss: [32, 64]}")
    varied = {}
    for key, choices in values.items():
        named = []
        for name, item in _entries(choices, "vary"):
            layer = _overrides({key: item}, "vary", base)
            named.append((name or _shown(item), layer))
        varied[str(key)] = _distinct(named, "vary")
    return varied


def _grid(axes: Mapping[str, Mapping[str, Layer]]) -> dict[str, Layer]:
    """Return every combination of one entry from each of `axes`, the last changing fastest."""
    cells = []
    for names in product(*axes.values()):
        chosen = list(zip(axes, names, strict=True))
        title = ", ".join(name if key == "series" else f"{key}={name}" for key, name in chosen)
        cells.append((title, overlay({}, *(axes[key][name] for key, name in chosen))))
    return _distinct(cells, "vary")


def _baseline(given: object, axes: Mapping[str, Mapping[str, Layer]]) -> int:
    """Return the place in the grid of the first point that has the `given` values."""
    if not isinstance(given, dict):
        given = {} if given is None else {list(axes)[-1]: given}
    if unknown := [str(key) for key in given if key not in axes]:
        raise SvkitError(f"`baseline` has {unknown[0]}, but the sweep varies {', '.join(axes)}")
    place = 0
    for key, entries in axes.items():
        names = list(entries)
        name = " ".join(_shown(given[key]).split()) if key in given else names[0]
        if name not in names:
            raise SvkitError(f"`baseline` has {name}, but {key} is one of {some_of(names, 10)}")
        place = place * len(names) + names.index(name)
    return place


def _published(
    values: Mapping[str, Any], metrics: Sequence[Metric], count: int
) -> dict[str, dict[str, list[float | None]]]:
    found: dict[str, dict[str, list[float | None]]] = {metric.key: {} for metric in metrics}
    for source, given in _mapping(values, "published", "source: [values]").items():
        for key, row in (given if isinstance(given, dict) else {metrics[0].key: given}).items():
            if key not in found:
                raise SvkitError(f"`published` has values of {key}; add that to `metrics`")
            if not isinstance(row, list) or len(row) != count or not all(map(_is_figure, row)):
                raise SvkitError(
                    f"`published` needs a list of {count} numbers for {source}, one for each "
                    "setting; write null where there is none"
                )
            found[key][f"{_name(source, 'published')}, published"] = row
    return found


def _is_figure(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and abs(value) < 1e9)


def _plots(values: Mapping[str, Any], series: Mapping[str, Layer]) -> dict[str, list[str]]:
    plots = {}
    for name, chosen in _mapping(values, "plots", "file name: [series]").items():
        if not re.fullmatch(r"\w[\w-]{0,99}", str(name)) or name in (*FIGURES, "det"):
            raise SvkitError(
                f"a plot cannot be named {name}; use letters, digits, _ and -, and no metric's name"
            )
        plots[str(name)] = [_name(line, "plots") for _, line in _entries(chosen, "plots")]
        for line in plots[str(name)]:
            if line not in series:
                raise SvkitError(f"the plot {name} names {line}, which is not among `series`")
    return plots
