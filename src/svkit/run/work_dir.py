"""The work directory: what in it is svkit's, and that one run at a time writes there."""

import atexit
import json
import os
import shutil
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from svkit.data.walk import MARKER
from svkit.errors import SvkitError, some_of
from svkit.io.atomic import write_text
from svkit.jobs.lock import locked
from svkit.run.cache import CACHE, ENTRY_NAME, SCRATCH, read_json
from svkit.run.digests import file_digest
from svkit.run.out_dir import STEP_FILE

DATA, EXP = Path("data"), Path("exp")
CONF = EXP / "conf.yaml"
RECIPE = EXP / "recipe"
"""The `run.sh` of the last run, whose stages a sweep runs, as a relative and an absolute path."""
PREPARED = EXP / "prepared"
PREPARED_WITH = EXP / "prepared.json"


@contextmanager
def taken(work: Path) -> Iterator[None]:
    """Mark `work/exp` as svkit's, and keep other runs out of it within the block."""
    exp = work / EXP
    ours = (exp / MARKER).exists() or (work / CACHE).is_dir()
    if not ours and exp.exists() and (not exp.is_dir() or any(exp.iterdir())):
        raise SvkitError(f"{exp} holds files that svkit did not write; give another --work-dir")
    exp.mkdir(parents=True, exist_ok=True)
    (exp / MARKER).touch()
    with locked(exp):
        for leftover in (work / PREPARED, *(work / CACHE).glob(f"{SCRATCH}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


def end_with_run() -> None:
    """Interrupt this process if it is part of a run whose `run.sh` is killed."""
    run = int(os.environ.get("SVKIT_RUN", "0").partition("-")[0])

    def check(*_: object) -> None:
        try:
            os.kill(run, 0)
        except OSError:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt from None

    if run not in (0, os.getpid()):
        signal.signal(signal.SIGALRM, check)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
        atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)


def published(work: Path = Path()) -> dict[str, str]:
    """Return the files that stage 0 last put into `data`, each with its digest."""
    return read_json(work / DATA / MARKER) or {}


def _tops(files: Iterable[str]) -> set[str]:
    return {file.partition("/")[0] for file in files}


def refuse_overlap(work: Path, corpora: Iterable[Path]) -> None:
    """Refuse a corpus that stage 0 would write into."""
    data = (work / DATA).resolve()
    foreign = data.is_dir() and not (data / MARKER).exists() and any(data.iterdir())
    for corpus in corpora:
        replaced = any(corpus.is_relative_to(data / name) for name in _tops(published(work)))
        if replaced or corpus == data or (foreign and data.is_relative_to(corpus)):
            raise SvkitError(
                f"stage 0 writes into {data}, which overlaps the corpus {corpus}; "
                "give another --work-dir"
            )


def publish_data() -> bool:
    """Move what the preparation wrote into `data`, and return whether anything changed.

    A file that the user has edited stays, unless the preparation now gives another: that stops
    the run, since neither the edit nor the change may be lost.
    """
    files = sorted(path for path in PREPARED.rglob("*") if path.is_file())
    new = {str(file.relative_to(PREPARED)): file_digest(file) or "" for file in files}
    if missing := {"enrol", "test", "trials"} - _tops(new):
        raise SvkitError(
            f"the preparation script wrote no {some_of(sorted(missing))} in {PREPARED}"
        )
    old = published()
    if theirs := [str(DATA / n) for n in sorted(_tops(new) - _tops(old)) if (DATA / n).exists()]:
        raise SvkitError(
            f"{some_of(theirs)} in {Path.cwd()} was not written by svkit; move it, or give another "
            "--work-dir"
        )
    changed = [
        name
        for name in sorted(old | new)
        if old.get(name, "")[:20] != new.get(name, "") or not (DATA / name).exists()
    ]
    if edited := [str(DATA / name) for name in changed if _is_edited(name, old, new)]:
        raise SvkitError(
            f"{some_of(edited)} in {Path.cwd()} was edited, and stage 0 would replace it, because "
            "the corpus or the options have changed. Move it away, and give a list of your own "
            "with --trials; or keep data/ as it is with --stage 1"
        )
    if changed:
        _replace(old, new, changed)
    shutil.rmtree(PREPARED)
    if not (EXP / "scores.txt").exists():  # Otherwise the old trials stay with their scores.
        shutil.copyfile(DATA / "trials", EXP / "trials")
    return bool(changed)


def _is_edited(name: str, old: dict[str, str], new: dict[str, str]) -> bool:
    found = file_digest(DATA / name)
    is_known = found is None or found in old.get(name, "") or found == new.get(name)
    return not (is_known or _lists_the_cache(DATA / name))


def _lists_the_cache(path: Path) -> bool:
    """Return whether `path` is an scp file that stage 1 or 2 wrote."""
    lines = path.read_text("utf-8", "replace").splitlines() if path.suffix == ".scp" else [""]
    return all(ENTRY_NAME.search(line) for line in lines)


def _replace(old: dict[str, str], new: dict[str, str], changed: list[str]) -> None:
    # Should this be interrupted, both versions are known as ours, and neither as up to date.
    either = {name: f"? {old.get(name, '')} {new.get(name, '')}" for name in changed}
    write_text(DATA / MARKER, json.dumps(old | either))
    for name in changed:
        if name in new:
            (DATA / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(PREPARED / name, DATA / name)
        else:
            (DATA / name).unlink(missing_ok=True)
    for top in _tops(old) - _tops(new):
        for file in sorted((DATA / top).rglob("*"), reverse=True):
            if file.is_file() and (file.name == STEP_FILE or _lists_the_cache(file)):
                file.unlink()
        for folder in (*(DATA / top).glob("*/"), DATA / top):
            with suppress(OSError):  # It is a file, or holds the user's own.
                folder.rmdir()
    write_text(DATA / MARKER, json.dumps(new, indent=1))
