"""Finding the recordings under a directory, whatever else lies there."""

import logging
import os
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from svkit.audio.reader import AUDIO_SUFFIXES
from svkit.errors import SvkitError
from svkit.io.fields import comparable, is_undecoded
from svkit.io.lists import not_utf8

log = logging.getLogger(__name__)

# A directory that holds this file is a run's own output.
MARKER = ".svkit"
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}

Parts = tuple[str, ...]


@dataclass
class Found:
    """`files` are paths below `root`, in parts and sorted; `excluded` are `{path, reason}`."""

    root: Path
    files: list[Parts] = field(default_factory=list)
    excluded: list[dict[str, str]] = field(default_factory=list)

    def path(self, parts: Parts) -> str:
        """Return the absolute path of one of `files`."""
        return "/".join((str(self.root).rstrip("/"), *parts))

    def exclude(self, parts: Parts, reason: str) -> None:
        """Record that a path is left out."""
        self.excluded.append({"path": self.path(parts), "reason": reason})


def find_audio(root: Path, suffixes: Collection[str] = AUDIO_SUFFIXES) -> Found:
    """Return the files under `root` that have one of `suffixes`, in any case.

    Hidden files and folders and svkit's own output are passed over. Links are followed, unless
    they lead back up or to a directory that is already listed.
    """
    if not root.is_dir():
        cause = "is not a directory" if root.exists() else "does not exist"
        raise SvkitError(f"the corpus {root} {cause} (looked for {root.absolute()})")
    found = Found(root.resolve())
    above = {_identity(folder) for folder in found.root.parents}
    links: deque[Parts] = deque()
    own: set[tuple[int, int]] = set()
    _scan(found, (), suffixes, own, links)
    # Real directories come first, so that a file's name never depends on a link to it.
    linked: dict[str, set[tuple[int, int]]] = {}
    while links:
        parts = links.popleft()
        target = _identity(found.path(parts))
        if target in own and len(parts) == 1:
            log.warning("%s is a link to a folder that is already read", found.path(parts))
        elif target not in own and target not in above:
            seen = linked.setdefault(parts[0], set())
            if len(parts) == 1 or not _leads_up(found, parts):
                _scan(found, parts, suffixes, seen, links)
    found.files.sort()
    found.excluded.sort(key=lambda entry: entry["path"])
    return found


class AudioFinder:
    """Finds the file that a list means, though it was converted or copied from another system."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}

    def find(self, path: str) -> str | None:
        """Return `path`, or else the one audio file beside it with that stem, in any case."""
        if os.path.exists(path):  # noqa: PTH110 - never raises
            return path
        if is_undecoded(path):
            raise not_utf8(f"the list that names {path!a}")
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            stems = self._folders[folder] = {}
            with suppress(OSError, ValueError):
                for each in os.listdir(folder or "/"):  # noqa: PTH208
                    if (stem := audio_stem(each)) != each:
                        stems.setdefault(comparable(stem).casefold(), []).append(each)
        names = self._folders[folder].get(comparable(audio_stem(name)).casefold(), [])
        return f"{folder}/{names[0]}" if len(names) == 1 else None


def audio_stem(name: str) -> str:
    """Return `name` without its extension, if that is one of audio."""
    stem, _, suffix = name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in AUDIO_SUFFIXES else name


def _identity(path: str | Path) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def _leads_up(found: Found, link: Parts) -> bool:
    folder = Path(found.path(link[:-1])).resolve()
    return folder.is_relative_to(Path(found.path(link)).resolve())


def _scan(
    found: Found,
    top: Parts,
    suffixes: Collection[str],
    seen: set[tuple[int, int]],
    links: deque[Parts],
) -> None:
    """Add the files below `top`, and queue the links to directories."""
    pending = [top]
    while pending:
        parts = pending.pop()
        try:
            identity = _identity(found.path(parts))
            with os.scandir(found.path(parts)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            found.exclude(parts, f"the folder cannot be read: {error.strerror}")
            continue
        if identity in seen or (parts and any(entry.name == MARKER for entry in entries)):
            continue
        seen.add(identity)
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                continue
            inner = (*parts, entry.name)
            if entry.is_dir(follow_symlinks=False):
                pending.append(inner)
            elif entry.is_symlink() and os.path.isdir(entry):  # noqa: PTH112 - never raises
                links.append(inner)
            elif f".{entry.name.rpartition('.')[2].lower()}" in suffixes and "." in entry.name:
                if "\n" in entry.path or "\r" in entry.path:
                    found.exclude(inner, "its path holds a line break; rename it")
                elif entry.is_symlink() or entry.is_file():
                    found.files.append(inner)  # A broken link is reported when it is read.
