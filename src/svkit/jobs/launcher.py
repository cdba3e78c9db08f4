"""Finding the program that `--cmd` names, from whatever directory the jobs are started in."""

import filecmp
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from svkit.errors import SvkitError, UsageError
from svkit.tree import TREE

_OURS = {"run.py": "local", "slurm.py": "slurm"}


@dataclass(frozen=True)
class Launcher:
    """A program and its options. `kind` is "local" or "slurm" for ours, and None for others."""

    kind: str | None
    program: list[str]
    options: list[str]


def search_directories() -> list[Path]:
    """Return where a relative name in `--cmd` may start, most likely first."""
    named = (os.environ.get(name) for name in ("SVKIT_CALLER", "SVKIT_RECIPE", "SVKIT_ROOT"))
    return [*(Path(name) for name in named if name), Path.cwd(), TREE]


def find_launcher(cmd: str) -> Launcher:
    """Return the launcher that `cmd` names, which is split as a shell would split it."""
    try:
        # A program's bare path, spaces and all, is as clear as a quoted one.
        name, *options = [cmd] if _find_file(cmd) else shlex.split(cmd)
    except ValueError as error:
        raise UsageError(f"--cmd {cmd!r} is not a command line ({error})") from None
    path = _find_program(name)
    shipped = TREE / "utils" / path.name
    if path.name in _OURS and shipped.is_file() and filecmp.cmp(path, shipped, shallow=False):
        kind = _OURS[path.name]
        return Launcher(kind, [sys.executable, "-P", "-m", "svkit", "launch", kind], options)
    if not os.access(path, os.X_OK):
        raise SvkitError(f"--cmd: {path} is not executable; run chmod +x on it")
    # Such words as the file after `--config` or `perl` were meant from where the user stood.
    options = [
        str(_find_file(word) or word) if {".", "/"} & set(word) else word for word in options
    ]
    return Launcher(None, [str(path)], options)


def _find_program(name: str) -> Path:
    if "/" in name:
        found = _find_file(name)
    elif on_path := shutil.which(name):
        found = Path(on_path).absolute()
    else:
        found = _find_file(f"utils/{name}") or _find_file(name)
    if not found:
        places = ", ".join(dict.fromkeys(map(str, search_directories())))
        raise SvkitError(
            f"--cmd: there is no program {name!r} on PATH or under {places}; "
            "give utils/run.py, utils/slurm.py or the path of another launcher"
        )
    return found


def _find_file(name: str) -> Path | None:
    paths = (directory / os.path.expanduser(name) for directory in search_directories())  # noqa: PTH111
    return next(filter(os.path.isfile, paths), None)
