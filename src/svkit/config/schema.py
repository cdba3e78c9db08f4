"""Settings are frozen dataclasses; this module builds them from plain data and checks them.

A field is a bool, int, float, str, `Literal`, `X | None`, `tuple[X, ...]` or another such
dataclass. Checks that span fields go in `__post_init__`, which raises `SvkitError`.
"""

import dataclasses
import json
import math
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from svkit.errors import SvkitError

_type_hints: Callable[[Any], dict[str, Any]] = cache(typing.get_type_hints)
Phase = Literal["train", "fit", "enrol", "score"]
REDACTED_PATH = "(local file)"


class Text(str):
    """Text from a conf, which remembers the directory that a relative path would start from."""

    base: Path


def option[T](
    default: T, doc: str, *, low: float | None = None, high: float | None = None, path: bool = False
) -> T:
    """Declare a setting, with its line in the reference and its inclusive bounds.

    With `path`, text that names an existing file or folder is made absolute, and a change to that
    file makes results stale.
    """
    metadata = {"doc": doc, "low": low, "high": high, "path": path}
    return dataclasses.field(default=default, metadata=metadata)


def section[T](kind: type[T], phase: Phase | None = None) -> T:
    """Declare a nested section; a model family also names the first `phase` that reads it."""
    return dataclasses.field(default_factory=kind, metadata={"phase": phase})


def as_plain(value: Any) -> Any:
    """Return settings as the dicts, lists and scalars that YAML and JSON can hold."""
    if dataclasses.is_dataclass(value):
        return {f.name: as_plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, tuple | list):
        return [as_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    return value


def overlay(lower: Any, *uppers: Any) -> Any:
    """Return plain settings laid over each other: sections merge, and all else is replaced."""
    for upper in uppers:
        if isinstance(lower, dict) and isinstance(upper, dict):
            lower = lower | {key: overlay(lower.get(key), value) for key, value in upper.items()}
        elif upper is not None or not isinstance(lower, dict):  # An empty section changes nothing.
            lower = upper
    return lower


def named_paths(value: Any) -> Iterator[Path]:
    """Yield the files and folders that settings name."""
    if isinstance(value, tuple | list):
        for item in value:
            yield from named_paths(item)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            item = getattr(value, field.name)
            if field.metadata.get("path"):
                names = item if isinstance(item, tuple) else (item,)
                yield from map(Path, filter(_is_absolute_path, names))
            else:
                yield from named_paths(item)


def redact_paths(value: Any, is_path: bool = False) -> Any:
    """Return settings in which every path that `named_paths` yields is `REDACTED_PATH`.

    `is_path` is whether `value` belongs to a path option.
    """
    if isinstance(value, tuple):
        return tuple(redact_paths(item, is_path) for item in value)
    if not dataclasses.is_dataclass(type(value)):
        return REDACTED_PATH if is_path and _is_absolute_path(value) else value
    changes = {}
    for field in dataclasses.fields(value):
        item = getattr(value, field.name)
        if (redacted := redact_paths(item, field.metadata.get("path", False))) != item:
            changes[field.name] = redacted
    return dataclasses.replace(value, **changes) if changes else value


def _is_absolute_path(name: str | None) -> bool:
    return bool(name and Path(name).is_absolute())


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Return a phrase such as `ubm.num_gauss: 64 -> 128` for each plain setting that differs."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            phrase
            for name in {**old, **new}
            for phrase in differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
        ]
    if old == new:
        return []
    shown = ["{...}" if isinstance(value, dict) else json.dumps(value) for value in (old, new)]
    return [f"{key}: {shown[0]} -> {shown[1]}"]


def unknown_key(key: str, known: list[str], prefix: str = "") -> SvkitError:
    """Return the error for a key that no setting has, with the nearest one as the remedy."""
    import difflib

    near = difflib.get_close_matches(key, known, n=1)
    remedy = f"did you mean {prefix}{near[0]}?" if near else f"choose from {', '.join(known)}"
    return SvkitError(f"unknown conf key {prefix}{key}; {remedy}")


def build[T](kind: type[T], values: object, prefix: str = "") -> T:
    """Return the dataclass `kind` made from `values`, refusing unknown keys and bad values."""
    if not isinstance(values, Mapping):
        raise SvkitError(f"conf key {prefix[:-1]} is a section of `key: value`, not {values!r}")
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    hints = _type_hints(kind)
    checked = {}
    for key, value in values.items():
        if key not in fields:
            raise unknown_key(str(key), list(fields), prefix)
        checked[key] = _convert(hints[key], value, prefix + key, fields[key].metadata)
    return kind(**checked)


def _convert(hint: Any, value: Any, key: str, bounds: Mapping[str, Any]) -> Any:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return build(hint, {} if value is None else value, f"{key}.")
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(args[0], value, key, bounds)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return tuple(_convert(args[0], item, key, bounds) for item in items)
    if origin is Literal:
        # YAML reads `off`, `no` and `null` as other things than words.
        word = "none" if value is None or value is False else str(value).lower()
        for choice in args:
            if word == str(choice):
                return choice
        expected = "one of " + ", ".join(map(str, args))
    elif hint is bool:
        if isinstance(value, bool):
            return value
        expected = "true or false"
    elif hint is str:
        if bounds.get("path") and isinstance(value, Text) and value:
            found = value.base / Path(value).expanduser()
            return str(found if found.exists() else value)
        if isinstance(value, str):
            return str(value)
        expected = "text; put it in quotes"
    else:
        return _number(hint, value, key, bounds.get("low"), bounds.get("high"))
    raise SvkitError(f"conf key {key} is {value!r}, but must be {expected}")


def _number(hint: type, value: Any, key: str, low: float | None, high: float | None) -> Any:
    try:
        number = float(str(value))  # Through text: YAML 1.1 takes 1e-3 for a word.
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (hint is int and not number.is_integer()):
        expected = "a whole number" if hint is int else "a number"
    elif low is not None and number < low:
        expected = f"at least {low:g}"
    elif high is not None and number > high:
        expected = f"at most {high:g}"
    else:
        return hint(number)
    raise SvkitError(f"conf key {key} is {value!r}, but must be {expected}")
