"""The cache, `exp/cache`: results that need not be computed again.

A `Request` is the digest of a result's settings, inputs and code. It leads to an entry, a
directory that is named after its content, appears by one rename and is never changed. So an scp
file that points into an entry stays right. Scratch entries last only for the run.
"""

import json
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from svkit.config.schema import differences
from svkit.errors import SvkitError, some_of
from svkit.io.atomic import write_text
from svkit.run.code_digest import compute_code_digest
from svkit.run.digests import digest, file_digest, stamp
from svkit.run.messages import collecting_warnings
from svkit.warning_codes import get_codes, restore_codes

log = logging.getLogger(__name__)

CACHE = Path("exp/cache")
MANIFEST = "manifest.json"
REQUESTS = "requests"
SCRATCH = "scratch-"
ENTRY_NAME = re.compile(r"[a-z]+-[0-9a-f]{20}")


@dataclass(frozen=True)
class Request:
    """A result that is wanted. `label` describes it to people, and is not part of its key."""

    kind: str
    label: str
    settings: Any
    inputs: Any
    scratch: bool = False

    @cached_property
    def key(self) -> str:
        code = compute_code_digest(self.kind)
        return f"{self.kind}-{digest([code, self.settings, self.inputs])}"

    def why_missing(self, earlier: Sequence[Any]) -> str:
        """Return why this is not the result that was made with one of the `earlier` settings."""
        changes = [differences(each, json.loads(json.dumps(self.settings))) for each in earlier]
        if not changes:
            return f"there is no result for {self.label}"
        if nearest := min(changes, key=len):
            return f"the settings of {self.label} changed ({some_of(nearest)})"
        return f"the files or the code behind {self.label} changed"


@dataclass(frozen=True)
class Policy:
    """What `--stage` asks: stages before `first` are only checked, and the rest are redone."""

    stage: int = 0
    first: int | None = None
    run: str = ""

    @classmethod
    def current(cls) -> Policy:
        """Return the policy that `run.sh` set; a step run alone redoes only what is stale."""
        first = os.environ.get("SVKIT_FIRST_STAGE")
        stage = int(os.environ.get("SVKIT_STAGE") or 0)
        return cls(stage, int(first) if first else None, os.environ.get("SVKIT_RUN", ""))

    @property
    def only_checks(self) -> bool:
        return self.first is not None and self.stage < self.first

    def redoes(self, stage: int, run: str) -> bool:
        """Return whether to make again what was made at `stage` of `run`."""
        if self.first is None or self.only_checks:
            return False
        return stage >= self.first and run != self.run

    def stale(self, why: str) -> SvkitError:
        return SvkitError(
            f"cannot start at stage {self.first}, because stage {self.stage} is missing or stale: "
            f"{why}. Run with --stage {self.stage}, or without --stage to redo just what changed"
        )


class Cache:
    """Finds results, and has the missing ones built."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.num_built = 0
        self.has_changes = False
        """Whether anything has been built, here or in an out-dir."""
        self.used: list[str] = []
        """The name of each lasting entry that was asked for, in order."""
        self._room: Path | None = None
        self._scratch: dict[str, tuple[Path, Any]] = {}
        self._scratch_in_use: set[str] = set()

    def make(self, request: Request, build: Callable[[Path], object]) -> Path:
        """Return the result's entry, after `build(fresh directory)` if that is needed."""
        return self.make_all([request], lambda missing: build(missing[0]))[0]

    def make_all(
        self,
        requests: Sequence[Request],
        build: Callable[[dict[int, Path]], object],
        is_current: Callable[[Path], bool] = lambda _: True,
    ) -> list[Path]:
        """As `make`, for results that are cheaper together: `build({index: directory})`.

        `is_current(entry)` checks the inputs that a request cannot describe without running them.
        """
        policy = Policy.current()
        distinct = {request.key: index for index, request in enumerate(requests)}
        found = {key: self._find(requests[index], policy) for key, index in distinct.items()}
        entries = {key: entry for key, entry in found.items() if entry and is_current(entry)}
        if missing := [index for key, index in distinct.items() if key not in entries]:
            first = requests[missing[0]]
            # An index only describes a table of the user's, which is an input and cannot be stale.
            if policy.only_checks and not first.scratch and first.kind != "index":
                raise policy.stale(first.why_missing(self._earlier_settings(first)))
            with self.temporary() as folder, collecting_warnings() as warnings:
                fresh = {index: folder / str(index) for index in missing}
                for directory in fresh.values():
                    directory.mkdir()
                build(fresh)
                for index, directory in fresh.items():
                    request = requests[index]
                    entries[request.key] = self._keep(request, directory, warnings, policy)
        self.used += (entries[each.key].name for each in requests if not each.scratch)
        return [entries[request.key] for request in requests]

    @contextmanager
    def temporary(self) -> Iterator[Path]:
        """Yield a directory that jobs can reach, and remove it afterwards."""
        folder = self._new_folder()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def scratch(self, key: str) -> tuple[Path, dict[str, Any]]:
        """Return a directory that lasts for this run, and a dictionary of what it holds."""
        if key not in self._scratch:
            self._scratch[key] = self._new_folder(), {}
        self._scratch_in_use.add(key)
        return self._scratch[key]

    def drop_idle_scratch(self) -> None:
        """Remove the scratch that has not been used since the last call."""
        for key in self._scratch.keys() - self._scratch_in_use:
            shutil.rmtree(self._scratch.pop(key)[0], ignore_errors=True)
        self._scratch_in_use.clear()

    def merge(self, other: Cache) -> None:
        """Take over what a job has made through its copy of this cache."""
        self.used += other.used
        self.num_built += other.num_built
        self.has_changes |= other.has_changes
        self._scratch_in_use |= other._scratch_in_use
        for key, (folder, known) in other._scratch.items():
            if not self._scratch.get(key, (folder, None))[1] or self._scratch[key][0] == folder:
                self._scratch[key] = folder, self._scratch.get(key, (folder, {}))[1] | known

    def room(self) -> Path:
        """Return the directory that holds all of this run's scratch."""
        if not self._room:
            self.root.mkdir(parents=True, exist_ok=True)
            self._room = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=self.root))
        return self._room

    def close(self) -> None:
        """Remove the scratch."""
        if self._room:
            shutil.rmtree(self._room, ignore_errors=True)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.room()))

    def _find(self, request: Request, policy: Policy) -> Path | None:
        if request.scratch:
            folder, made = self.scratch(request.key)
        else:
            folder, made = self.root, read_json(self.root / REQUESTS / request.key) or {}
            if made and policy.redoes(made["stage"], made["run"]):
                return None
        if not made or not is_intact(folder / made["entry"]):
            return None
        for warning in restore_codes(made["warnings"], made["warning_codes"]):
            log.warning(warning)
        return folder / made["entry"]

    def _keep(self, request: Request, directory: Path, warnings: list[str], policy: Policy) -> Path:
        files = {
            file.name: [*(stamp(file) or ())[:2], "" if request.scratch else file_digest(file)]
            for file in sorted(directory.iterdir())
        }
        content = [request.settings, {name: state[2] for name, state in files.items()}]
        name = request.key if request.scratch else f"{request.kind}-{digest(content)}"
        manifest = {"label": request.label, "settings": request.settings, "files": files}
        (directory / MANIFEST).write_text(json.dumps(manifest, indent=1))
        made = {"entry": name, "warnings": warnings, "stage": policy.stage, "run": policy.run}
        made["warning_codes"] = get_codes(warnings)
        folder, in_scratch = self.scratch(request.key) if request.scratch else (self.root, {})
        try:
            directory.rename(folder / name)
        except OSError:  # It has been made before, perhaps by another job.
            if not is_intact(folder / name):
                shutil.rmtree(folder / name)
                directory.rename(folder / name)
        if request.scratch:
            in_scratch.update(made)
        else:
            write_text(self.root / REQUESTS / request.key, json.dumps(made))
            self.num_built += 1
            self.has_changes = True
        return folder / name

    def _earlier_settings(self, request: Request) -> list[Any]:
        manifests = (read_json(file) for file in self.root.glob(f"{request.kind}-*/{MANIFEST}"))
        return [each["settings"] for each in manifests if each and each["label"] == request.label]


def read_json(path: Path) -> Any:
    """Return what one of svkit's own records holds, or None if it is absent or damaged."""
    try:
        return json.loads(path.read_bytes())
    except OSError, ValueError:
        return None


def is_intact(entry: Path) -> bool:
    """Return whether `entry` is a cache entry whose files are as they were written."""
    manifest = read_json(entry / MANIFEST) if ENTRY_NAME.fullmatch(entry.name) else None
    try:
        return all(
            [*(stamp(entry / name) or ())[:2]] == [size, time] or file_digest(entry / name) == own
            for name, (size, time, own) in manifest["files"].items()  # type: ignore[index]
        )
    except TypeError, LookupError, ValueError:
        return False
