"""Write conf.md and tools.md from the settings and tools themselves; a test keeps them current."""

import argparse
import dataclasses
import json
import typing
from collections.abc import Iterator
from pathlib import Path

from svkit.cli import load_tool
from svkit.cli._overview import tool_groups
from svkit.families import FAMILIES, family_class
from svkit.frontend.distort import Distortion
from svkit.frontend.front_end import FrontEnd
from svkit.system.conf import RunSettings, SubsystemSettings
from svkit.system.options import Copy

NOTICE = "<!-- Written by docs/make_reference.py. -->"

CONF_INTRO = """# Conf keys

A conf is a YAML file in `conf/`. `--config NAME` looks in the recipe's `conf/`, then in the shared
one; `--config FILE` takes any file. Later ones win among the conf that it `extends:`, the conf
itself and `--set key=value`. An unknown key or a bad value is an error. A run writes every resolved
value to `exp/conf.yaml`.

```yaml
extends: techila
ubm: {num_gauss: 128}
norm.method: as        # A dotted key is the same as a section.
subsystems:            # Optional. The sections above are then defaults for each subsystem.
  narrow: {}
  wide: {features: {sample_rate: 16000}}
```

`subsystems: {wide: off}` removes an inherited subsystem. A relative path starts from the conf's
folder, or with `--set` from the current directory. The defaults below are those of an empty conf.
"""
TOOLS_INTRO = """# Tools and steps

`. ./path.sh` puts `svkit` on `PATH`. `svkit TOOL --help` explains each argument. The exit status is
1 for bad input and 2 for a wrong call, with one message that names the cause.

A tool replaces an existing file only if it is empty, or if its content shows it to be an output of
the same kind, such as a score file or an archive of vectors. Any other file needs `--overwrite`,
and an input is never replaced. A replaced file keeps its permissions.
"""


def keys(kind: type, prefix: str = "") -> Iterator[str]:
    hints = typing.get_type_hints(kind)
    for field in dataclasses.fields(kind):
        hint, key = hints[field.name], prefix + field.name
        if hint is Distortion:
            yield f"| `{key}` | none | A [distortion](#a-distortion). |"
        elif isinstance(hint, type) and dataclasses.is_dataclass(hint):
            yield from keys(hint, f"{key}.")
        else:
            inner = typing.get_args(hint)[0] if typing.get_origin(hint) is tuple else hint
            choices = typing.get_args(inner) if typing.get_origin(inner) is typing.Literal else ()
            listed = f" Choices: {', '.join(choices)}." if choices else ""
            default = json.dumps(field.default).replace('"', "")
            yield f"| `{key}` | `{default}` | {field.metadata['doc']}{listed} |"


def table(title: str, rows: list[str]) -> str:
    return "\n".join([f"## {title}\n", "| key | default | meaning |", "|---|---|---|", *rows, ""])


def conf_page() -> str:
    sections = {
        "The whole run": RunSettings,
        "A subsystem": SubsystemSettings,
        "A subsystem's front end": FrontEnd,
        "A distortion": Distortion,
        "An entry of `augment`": Copy,
    }
    users: dict[str, list[str]] = {}
    for name in FAMILIES:
        for row in keys(family_class(name).options_class):
            users.setdefault(row, []).append(f"`{name}`")
    groups: dict[str, list[str]] = {}
    for row, names in users.items():
        groups.setdefault(f"With `family` {', '.join(names)}", []).append(row)
    tables = [table(title, list(keys(kind))) for title, kind in sections.items()]
    return "\n".join([NOTICE, CONF_INTRO, *tables, *(table(*group) for group in groups.items())])


def entry(parser: argparse.ArgumentParser) -> str:
    usage = " ".join(parser.format_usage().split()[1:]).replace(" [-h]", "")
    summary = (parser.description or "").partition("\n")[0]
    return f"### {parser.prog}\n\n{summary}\n\n`{usage}`\n"


def tools_page() -> str:
    steps = load_tool("step")[1]._actions[-1].choices
    assert isinstance(steps, dict)
    parts = [NOTICE, TOOLS_INTRO, "## Steps\n", *map(entry, steps.values())]
    for title, tools in tool_groups().items():
        parts += [f"## {title}\n", *(entry(load_tool(name)[1]) for name in tools if name != "step")]
    return "\n".join(parts)


PAGES = {"conf.md": conf_page, "tools.md": tools_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
