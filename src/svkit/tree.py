"""The recipe tree: `run.sh`, `path.sh`, `conf/`, `steps/`, `utils/`, `local/` and `egs/`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from svkit.errors import SvkitError
from svkit.io.atomic import replacing

_PACKAGE = Path(__file__).resolve().parent
_PACKED = _PACKAGE / "_tree"

TREE: Path = _PACKED if _PACKED.is_dir() else _PACKAGE.parents[1]
"""The copy that the wheel carries, or else the checkout."""

_PARTS = ("run.sh", "path.sh", "conf", "steps", "utils", "local", "egs")
# A wheel can hold no links, so each recipe's are made anew.
_LINKED = ("path.sh", "steps", "utils")
# What runs leave in a checkout's recipes, and what only a checkout needs.
_LEFT_OUT = {"data", "exp", "demo", "run.yaml", "__pycache__", "build_venv.py"}


def write_tree(directory: Path) -> list[str]:
    """Copy the tree, tied to this interpreter; return the files that differed and were kept."""
    if directory.resolve().is_relative_to(TREE / "egs") or directory.resolve() == TREE:
        raise SvkitError(f"{directory} is part of svkit's own tree; name a new directory")
    files = {
        str(path.relative_to(TREE)): path.read_bytes()
        for part in _PARTS
        for path in _files(TREE / part)
    }
    files[".svkit-python"] = os.fsencode(sys.executable) + b"\n"
    kept = []
    for name, content in files.items():
        target = directory / name
        if not os.path.lexists(target):
            _write(target, content)
        elif not target.is_file() or target.read_bytes() != content:
            kept.append(name)
    for script in TREE.glob("egs/*/run.sh"):
        for name in _LINKED:
            link = directory / script.relative_to(TREE).with_name(name)
            if not os.path.lexists(link):
                link.symlink_to(f"../../{name}")
    return kept


def _files(path: Path) -> Iterator[Path]:
    if path.is_symlink() or path.name in _LEFT_OUT or path.name.startswith("."):
        return
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _files(child)
    elif path.exists():
        yield path


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
        # Not every installer keeps a file's mode, so a script is known by its first line.
        if content.startswith(b"#!"):
            mode = temporary.stat().st_mode
            temporary.chmod(mode | (mode & 0o444) >> 2)
