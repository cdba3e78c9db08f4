"""The options of `run.sh`, and how a call's options combine with those saved in `run.yaml`."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from svkit.config.layers import Layer, dump_yaml, parse_yaml, set_layer
from svkit.config.schema import overlay
from svkit.corpora.options import as_list
from svkit.errors import SvkitError

log = logging.getLogger(__name__)

BENEATH = "conf_beneath_set"
"""The key that holds what the conf said of each setting when `--set` overrode it."""

HEADER = "# The options of the last svkit run here. A later run reuses those that it omits.\n"


def read_saved(work: Path, paths: Sequence[str]) -> dict[str, Any]:
    """Return the saved options; those named in `paths` are made absolute."""
    file = work / "run.yaml"
    if not file.exists():
        return {}
    data = file.read_bytes()
    if HEADER.strip().encode() not in data:
        raise SvkitError(f"{file} was not written by svkit; move it, or give another --work-dir")
    saved = parse_yaml(data, str(file))
    if not isinstance(saved, dict | None) or not isinstance((saved or {}).get("set", []), list):
        raise SvkitError(f"{file} is damaged; delete it and give the options again")
    saved = {key: value for key, value in (saved or {}).items() if value is not None}
    for key in saved.keys() & paths:
        texts = (unquote(str(each), errors="surrogateescape") for each in as_list(saved[key]))
        found = [Path(os.path.normpath(work / text)) for text in texts]
        saved[key] = found if isinstance(saved[key], list) else found[0]
    if "/" in str(saved.get("config", "")):
        saved["config"] = str(work / saved["config"])
    return saved


def saved_text(options: dict[str, Any], work: Path) -> str:
    """Return `run.yaml`. Paths inside the work directory are relative, so that it can move."""

    def portable(key: str, value: Any) -> Any:
        if key == "config" and Path(value).is_relative_to(work):
            return f"./{Path(value).relative_to(work)}"
        if isinstance(value, list):
            return [portable(key, each) for each in value]
        if not isinstance(value, Path):
            return value
        text = str(value.relative_to(work) if value.is_relative_to(work) else value)
        # YAML cannot hold the bytes of a name that is not UTF-8.
        return re.sub("[%\udc80-\udcff]", lambda m: quote(m[0], errors="surrogateescape"), text)

    plain = {key: portable(key, value) for key, value in options.items()}
    return HEADER + (dump_yaml(plain) if plain else "")


def combined(
    saved: dict[str, Any], given: dict[str, Any], corpus_names: Sequence[str]
) -> dict[str, Any]:
    """Return the `given` options over those of `saved` that they do not outdate."""
    outdates = {
        "corpus": (*corpus_names, "adapt_corpus", "allow_commands", "skip_unusable"),
        "config": ("set", "model"),
        "model": ("set", "config"),
    }
    stale = {
        name
        for key, names in outdates.items()
        if key in given and given[key] != saved.get(key)
        for name in names
    }
    options = {key: value for key, value in saved.items() if key not in stale}
    assignments: dict[str, str] = {}
    for each in map(str, [*options.get("set", []), *given.get("set", [])]):
        assignments.pop(each.partition("=")[0], None)  # The latest comes last.
        assignments[each.partition("=")[0]] = each
    return options | given | ({"set": list(assignments.values())} if assignments else {})


def settle_conflicts(options: dict[str, Any], given: Sequence[str], conf: Sequence[Layer]) -> None:
    """Drop from `options` each saved `--set` whose setting has since been edited in the conf.

    The later of the two decisions wins. `given` are this call's own assignments.
    """
    before, merged = options.pop(BENEATH, None) or {}, overlay({}, *conf)
    kept, beneath = [], {}
    for assignment in options.pop("set", []):
        key = assignment.partition("=")[0]
        now = json.dumps(dict(_stated(merged, set_layer(assignment))), default=str)
        if assignment in given or before.get(key, now) == now:
            kept.append(assignment)
            beneath[key] = now
        else:
            log.warning(
                "The conf has changed since --set %s was given, from %s to %s, so the conf is "
                "used. Give the --set again to override it.",
                *(assignment, before[key], now),
            )
    if kept:
        options |= {"set": kept, BENEATH: beneath}


def _stated(conf: Layer, assignment: Layer) -> Iterator[tuple[str, Any]]:
    """Yield each value in `conf` that an assignment overrides, at the top or in a subsystem."""
    wanted = [key for key, _ in _leaves(assignment)]
    for key, value in _leaves(conf):
        if any(own in (key, _general(key)) or key == _general(own) for own in wanted):
            yield key, value


def _general(key: str) -> str:
    return re.sub(r"^subsystems\.[^.]+\.", "", key)


def _leaves(values: Layer, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
