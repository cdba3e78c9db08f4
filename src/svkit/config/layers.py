"""Conf files and `--set` as layers of plain data, each overriding those before it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from svkit.config.schema import Text, overlay
from svkit.errors import SvkitError, UsageError

type Layer = dict[str, Any]

_MAX_VALUES = 100_000  # YAML's aliases can make a small file stand for an endless tree.


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value} stands twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 would take `016` for 14, and `1:30` for 90."""
        return (
            int(node.value) if re.fullmatch(r"[-+]?\d[\d_]{0,30}(?<!_)", node.value) else node.value
        )


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """Return what YAML `text` holds; `origin` names it in messages."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise SvkitError(
            f"{where}: {problem}; write `key: value` lines in UTF-8, indented with spaces"
        ) from None


def read_yaml(path: Path) -> Layer:
    """Return the mapping in a YAML file, whose relative paths start from the file's folder."""
    values = parse_yaml(path.read_bytes(), str(path))
    if isinstance(values, str) and values.startswith("--"):
        raise SvkitError(
            f"{path} holds Kaldi's options; svkit takes YAML with the keys in docs/conf.md"
        )
    if not isinstance(values, dict | None):
        raise SvkitError(f"{path} must hold `key: value` lines, with a space after each colon")
    return as_layer(values or {}, path.absolute().parent, str(path))


def dump_yaml(values: Any) -> str:
    """Return plain data as YAML, in its own order."""
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=1000)


def find_conf(name: str, folders: Sequence[Path], base: Path = Path()) -> Path:
    """Return the file that `name` is, seen from `base`, or else the conf so named in `folders`."""
    named = [folder / f"{name.removesuffix('.yaml')}.yaml" for folder in folders]
    given = [base / name]
    # A bare word is first of all a name, whatever files lie in the current directory.
    for path in given + named if "/" in name or "." in name else named + given:
        if path.is_file():
            return path
    known = sorted({path.stem for folder in folders for path in folder.glob("*.yaml")})
    raise SvkitError(f"there is no conf {name!r}: give a YAML file or one of {', '.join(known)}")


def conf_layers(path: Path, folders: Sequence[Path], within: Sequence[Path] = ()) -> list[Layer]:
    """Return a conf file's layers: those of the conf that it `extends`, then its own."""
    chain = [*within, path.resolve()]
    if path.resolve() in within:
        raise SvkitError(f"confs extend each other in a circle: {' -> '.join(map(str, chain))}")
    layer = read_yaml(path)
    if "extends" not in layer:
        return [layer]
    if not (name := layer.pop("extends")):
        raise SvkitError(f"{path}: `extends` has no value; name a conf, or remove the line")
    nearby = [path.parent, *folders]
    # A recipe's conf may extend the shared conf of the same name.
    others = [folder for folder in nearby if (folder / f"{name}.yaml").resolve() != chain[-1]]
    return [*conf_layers(find_conf(str(name), others, path.parent), folders, chain), layer]


def set_layer(assignment: str) -> Layer:
    """Return the layer of one `--set key=value`."""
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise UsageError(f"--set takes key=value, such as ubm.num_gauss=64, not {assignment!r}")
    # Only a list or a section is YAML, so that a path keeps its `#`, `:` and quotes.
    structured = text.lstrip().startswith(("[", "{")) or re.fullmatch(r"[\w.+~ -]*|\".*\"", text)
    value = parse_yaml(text, f"--set {key}") if structured else text
    return as_layer({key.strip(): value}, Path.cwd(), f"--set {key}")


def as_layer(values: dict[Any, Any], base: Path, origin: str) -> Layer:
    """Return `values` with dotted keys opened into sections, and text marked with `base`."""
    budget = iter(range(_MAX_VALUES))

    def visit(node: Any, depth: int) -> Any:
        if next(budget, None) is None or depth > 20:
            raise SvkitError(f"{origin} is too large or too deeply nested to be a conf")
        if isinstance(node, list):
            return [visit(item, depth + 1) for item in node]
        if isinstance(node, dict):
            layer: Layer = {}
            for key, item in node.items():
                first, dot, rest = str(key).partition(".")
                layer = overlay(layer, {first: visit({rest: item} if dot else item, depth + 1)})
            return layer
        if isinstance(node, str):
            node = Text(node)
            node.base = base
        return node

    return visit(values, 0)
