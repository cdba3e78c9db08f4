"""A step's out-dir, and whether the step may be skipped.

The out-dir holds plain files, which the next step reads, and `step.json`, which records what they
were made from. A file that differs from the record is the user's: it stays for as long as the step
may be skipped, and stops the step otherwise.
"""

import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from svkit.data.walk import MARKER
from svkit.errors import SvkitError, some_of
from svkit.io.atomic import replace_file, replacing, write_text
from svkit.run.cache import Policy, Request, is_intact, read_json
from svkit.run.context import Context
from svkit.run.digests import file_digest
from svkit.run.messages import Remarks, collecting_warnings
from svkit.system.conf import Conf, resolve
from svkit.system.previous_models import back_up_model
from svkit.warning_codes import get_codes, restore_codes

log = logging.getLogger(__name__)

STEP_FILE = "step.json"
OUT_DIRS = "out-dirs"
"""The cache's list of out-dirs, by which `svkit clean` finds those outside `exp`."""

_STAGING = ".unfinished-"
_COPIES = ".svkit-copies"


@dataclass(frozen=True)
class Record:
    """The content of `step.json`."""

    step: str
    conf: dict[str, Any]
    key: str = ""
    """That of the step's request; empty while its files are being put in place."""
    settings: Any = None
    run: str = ""
    files: dict[str, list[str | None]] = field(default_factory=dict)
    """For each file, the digests by which svkit knows it as its own."""
    entries: list[str] = field(default_factory=list)
    """The cache entries that the step used."""
    archives: dict[str, list[str]] = field(default_factory=dict)
    """For each scp file, the cache entries that it points into."""
    sources: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The inputs that later steps also need: each one's path from here, and its digest."""
    own_warnings: list[str] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)

    @classmethod
    def read(cls, directory: Path) -> Record | None:
        """Return the record, or None if the files in `directory` come from elsewhere."""
        saved = read_json(directory / STEP_FILE)
        try:
            codes, remarks = saved.pop("warning_codes", {}), saved["remarks"]
            saved["own_warnings"] = restore_codes(saved["own_warnings"], codes)
            remarks["warnings"] = restore_codes(remarks["warnings"], codes)
            return cls(**saved | {"remarks": Remarks(**remarks)})
        except TypeError, LookupError, AttributeError:
            return None

    def write(self, context: Context, directory: Path) -> None:
        codes = get_codes([*self.own_warnings, *self.remarks.warnings])
        text = json.dumps(vars(self) | {"remarks": asdict(self.remarks), "warning_codes": codes})
        file = directory / STEP_FILE
        if file.exists() and file.read_text() == text:
            return
        if not file.exists():
            context.cache.root.mkdir(parents=True, exist_ok=True)
            with (context.cache.root / OUT_DIRS).open("a") as listed:
                print(json.dumps(relative(directory, context.cache.root)), file=listed)
        write_text(file, text)

    def resolved(self) -> Conf:
        return resolve([self.conf])

    def edited(self, directory: Path) -> list[str]:
        """Return the files that somebody has changed."""
        return [
            n for n, own in self.files.items() if file_digest(directory / n) not in [*own, None]
        ]

    def source(self, directory: Path, role: str) -> Path | None:
        """Return where the step's input `role` was, as seen from the current directory."""
        if role not in self.sources:
            return None
        return shortened(Path(os.path.normpath(directory.resolve() / self.sources[role][0])))

    def require_unchanged(self, directory: Path, role: str, identity: str) -> None:
        """Stop unless the input `role` still has the `identity` that it had."""
        if role in self.sources and self.sources[role][1] != identity:
            raise SvkitError(
                f"{self.source(directory, role)} has changed since {directory} was made from it; "
                f"run steps/{self.step}.sh again"
            )


def relative(path: Path, start: Path) -> str:
    return os.path.relpath(path.resolve(), start.resolve())


def shortened(path: Path) -> Path:
    """Return an absolute path as seen from the current directory, if it lies under that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def record_of(directory: Path, *steps: str) -> Record | None:
    """Return the record of an input, refusing the out-dir of any step but `steps`."""
    maker = f"steps/{steps[-1]}.sh"
    if not directory.exists():
        raise SvkitError(f"there is no {directory.absolute()}; run {maker}")
    record = Record.read(directory)
    if record and record.step not in steps:
        raise SvkitError(
            f"{directory} is the out-dir of steps/{record.step}.sh; give that of {maker}"
        )
    for name in record.edited(directory) if record else ():
        if name.endswith("vectors.scp"):
            raise SvkitError(
                f"{directory / name} was changed, but no step reads it; delete it, and give "
                "your own vectors as the xvector.scp of a data directory, with --config embedding"
            )
    return record


def holds_other_files(directory: Path) -> bool:
    """Return whether `directory` is neither new, empty nor a step's out-dir."""
    if (directory / STEP_FILE).exists() or not directory.exists():
        return False
    files = (file for file in directory.rglob("[!.]*") if file.is_file())
    return not directory.is_dir() or any(_STAGING not in str(file) for file in files)


def refuse_other_files(directory: Path) -> None:
    if holds_other_files(directory):
        stage = Policy.current().stage
        remedy = f", or use them with --stage {stage + 1}" if 2 < stage < 7 else ""
        raise SvkitError(
            f"{directory.absolute()} holds other files; give a new or empty out-dir{remedy}"
        )


def run_step(
    context: Context,
    request: Request,
    out: Path,
    build: Callable[[Path], Mapping[str, list[str]] | None],
    remarks: Remarks,
    sources: Mapping[str, tuple[Path, str]] | None = None,
) -> None:
    """Bring `out` up to date for the step `request.kind`.

    `build(directory)` writes the files, and returns `Record.archives`. `remarks` are those of the
    inputs, and `sources` become `Record.sources`.
    """
    policy, cache, old = Policy.current(), context.cache, Record.read(out)
    if policy.only_checks and holds_other_files(out):
        return  # The user has put their own result in this stage's place.
    refuse_other_files(out)
    if old and old.step != request.kind:
        raise SvkitError(f"{out} is the out-dir of steps/{old.step}.sh; give a new or empty one")
    if old and _is_current(context, old, request, out) and not policy.redoes(policy.stage, old.run):
        record = old
        for warning in old.own_warnings:
            log.warning(warning)
        cache.used += old.entries
    else:
        if policy.only_checks:
            lost = [str(out / n) for n in (old.files if old else ()) if not (out / n).exists()]
            why = request.why_missing([old.settings] if old else [])
            raise policy.stale(f"{some_of(lost)} was deleted" if lost else why)
        _refuse_overwriting(request, out, old.edited(out) if old else [])
        try:
            record = _build(context, request, out, build, old)
        finally:
            with suppress(OSError):  # Only a first attempt that failed leaves it empty.
                out.rmdir()
    replace(
        record,
        conf=context.conf.plain(),
        sources={role: (relative(p, out), own) for role, (p, own) in (sources or {}).items()},
        remarks=Remarks.joined([remarks, Remarks(record.own_warnings)]),
    ).write(context, out)


def _is_current(context: Context, old: Record, request: Request, out: Path) -> bool:
    edited = old.edited(out)
    needed = {e for name, entries in old.archives.items() if name not in edited for e in entries}
    return (
        old.key == request.key
        and all((out / name).is_file() for name in old.files)
        and all(is_intact(context.cache.root / entry) for entry in needed)
    )


def _refuse_overwriting(request: Request, out: Path, names: Iterable[str]) -> None:
    if theirs := [str(out / name) for name in names]:
        stage = Policy.current().stage
        keep = f". While it is up to date, --stage {stage + 1} uses it" if 2 < stage < 7 else ""
        raise SvkitError(
            f"{some_of(theirs)} is not as svkit wrote it, and steps/{request.kind}.sh would "
            f"replace it; move or delete it{keep}"
        )


def _build(
    context: Context,
    request: Request,
    out: Path,
    build: Callable[[Path], Mapping[str, list[str]] | None],
    old: Record | None,
) -> Record:
    out.mkdir(parents=True, exist_ok=True)
    for leftover in out.glob(f"{_STAGING}*"):
        shutil.rmtree(leftover)
    first_used = len(context.cache.used)
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=out) as folder:
        with collecting_warnings() as warnings:
            archives = build(Path(folder))
        made = {str(f.relative_to(folder)): f for f in Path(folder).rglob("*") if f.is_file()}
        files = {name: [file_digest(made[name])] for name in sorted(made)}
        if old:
            taken = (n for n in files.keys() - old.files.keys() if (out / n).exists())
            _refuse_overwriting(request, out, taken)
        else:  # Without a readable record, no link is known to lead into this out-dir.
            for link in filter(Path.is_symlink, out.iterdir()):
                link.unlink()
        before = old.files if old else {}
        for name in before | files:
            _back_up_if_replaced(out / name, files.get(name, [None])[0])
        # Should this be interrupted, the old and the new files are both known as svkit's.
        either = {name: before.get(name, []) + files.get(name, []) for name in before | files}
        Record(request.kind, context.conf.plain(), files=either).write(context, out)
        for name, file in made.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(file, out / name)
        for name in before.keys() - files.keys():
            (out / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # It still holds files.
                    (out / parent).rmdir()
    context.cache.has_changes = True
    return Record(
        request.kind,
        {},
        request.key,
        json.loads(json.dumps(request.settings)),
        Policy.current().run,
        files,
        list(dict.fromkeys(context.cache.used[first_used:])),
        dict(archives or {}),
        own_warnings=warnings,
    )


def _back_up_if_replaced(path: Path, new_digest: str | None) -> None:
    """Keep a copy of `path` if it is a model whose content is about to change."""
    if path.suffix == ".svkit" and file_digest(path) not in (None, new_digest):
        back_up_model(path)


def link_or_copy(source: Path, target: Path) -> None:
    """Make `target` the same file as `source`, or a copy where the file system cannot do that."""
    with replacing(target) as temporary:
        try:
            temporary.unlink(missing_ok=True)
            temporary.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, temporary)


def copy_results(out: Path, names: Iterable[str], directory: Path) -> None:
    """Put those of `names` that `out` holds into `directory`, and remove the others from it."""
    known = read_json(directory / _COPIES) or {}
    wanted = {name: file_digest(out / name) for name in names}
    found = {name: file_digest(directory / name) for name in wanted}
    changed = [name for name in wanted if found[name] != wanted[name]]
    for name in changed:
        if name in known and found[name] not in (None, *known[name]):
            raise SvkitError(
                f"{directory / name} was changed, but is only a copy of {out / name}; move it "
                "there to have it used, or delete it"
            )
        if name not in known and found[name] and not (directory / MARKER).exists():
            raise SvkitError(
                f"{directory / name} was not written by svkit, and --copy-to would replace it; "
                "move it, or name another directory"
            )
        _back_up_if_replaced(directory / name, wanted[name])
    if changed:
        write_text(directory / _COPIES, json.dumps({n: [found[n], wanted[n]] for n in wanted}))
    for name in changed:
        if wanted[name]:
            link_or_copy(out / name, directory / name)
        else:
            (directory / name).unlink()
