"""Models that later runs have replaced. Speaker stores may still need them."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from svkit.errors import SvkitError
from svkit.io.atomic import replacing
from svkit.system.model_file import ModelFile

log = logging.getLogger(__name__)

PREVIOUS_MODELS = Path("exp/previous_models")
"""Their directory within a work directory. Each file is named after its fingerprint."""


def back_up_model(path: Path) -> Path:
    """Copy the model `path` into `PREVIOUS_MODELS` unless it is there; return the copy's path."""
    backup = (PREVIOUS_MODELS / f"{ModelFile.open(path).fingerprint}.svkit").absolute()
    if not backup.exists():
        with replacing(backup) as temporary:
            temporary.touch(0o600)
            shutil.copy2(path, temporary)
        log.info("The previous %s is kept as %s", path, backup)
    return backup


def find_model(
    fingerprint: str, statistics_key: str | None, related_files: Iterable[Path]
) -> Path | None:
    """Return the model with `fingerprint`, or else one with `statistics_key`, or None.

    The search covers the directories of `related_files`, the current directory, and the work
    directories that contain those.
    """
    compatible = None
    for path in _list_candidates(related_files):
        with suppress(SvkitError, OSError):
            model = ModelFile.open(path)
            if model.fingerprint == fingerprint:
                return path
            if compatible is None and model.statistics_key == statistics_key:
                compatible = path
    return compatible


def _list_candidates(related_files: Iterable[Path]) -> Iterator[Path]:
    directories = [*(path.resolve().parent for path in related_files), Path.cwd()]
    ancestors = [parent for directory in directories for parent in (directory, *directory.parents)]
    for backups in (ancestor / PREVIOUS_MODELS for ancestor in ancestors):
        directories += [backups.parent, backups]
    for directory in dict.fromkeys(directories):
        yield from sorted(directory.glob("*.svkit"))
