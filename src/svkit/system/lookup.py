"""Finding and loading a conf by name."""

import os
from collections.abc import Sequence
from pathlib import Path

from svkit.config.layers import Layer, conf_layers, find_conf, set_layer
from svkit.system.conf import Conf, resolve
from svkit.tree import TREE


def recipe_dir() -> Path:
    """Return the directory of the running recipe, or else the current one."""
    return Path(os.environ.get("SVKIT_RECIPE", "."))


def conf_folders() -> list[Path]:
    """Return where a conf's name is looked up: the recipe's `conf/`, then the shared one."""
    return [recipe_dir() / "conf", Path(os.environ.get("SVKIT_ROOT", TREE)) / "conf"]


def named_layers(name: str) -> list[Layer]:
    """Return the layers of a conf, given by name or as a file."""
    return conf_layers(find_conf(name, conf_folders()), conf_folders())


def load_conf(name: str = "default", assignments: Sequence[str] = ()) -> Conf:
    """Return a conf, given by name or as a file, with `key=value` assignments over it."""
    return resolve([*named_layers(name), *map(set_layer, assignments)])
