"""Build the checkout's `.venv` with venv and pip, or update it. `path.sh` calls this when it must.

usage: build_venv.py PYTHON_VERSION EXTRAS
"""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]
VENV, LOG = ROOT / ".venv", ROOT / ".venv.log"
PYTHON = VENV / "bin" / "python"
UNFINISHED = ROOT / ".venv.unfinished"  # Present while .venv may be half written.
OPTIONAL = ("shorten", "onnx")  # Not every platform has wheels for these.
INTERPRETER_VERSION = "{}.{}".format(*sys.version_info)


def call(*command: str | Path) -> bool:
    with LOG.open("ab") as log:
        return not subprocess.call(command, cwd=ROOT, stdout=log, stderr=log)


def install(*extras: str) -> bool:
    wanted = ",".join(filter(None, extras))
    pip = ("-m", "pip", "install", "--no-compile", "--prefer-binary", "--no-input", "--editable")
    return call(PYTHON, *pip, f".[{wanted}]" if wanted else ".")


def fail(cause: str) -> NoReturn:
    lines = [f"svkit: error: cannot set up {VENV}: {cause}. {LOG} ends:"]
    sys.exit("\n    ".join(lines + LOG.read_text(errors="replace").splitlines()[-8:]))


def has_interpreter_version() -> bool:
    """Return whether `.venv` runs the same minor version of Python as this script."""
    check = f"import sys; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"
    return PYTHON.exists() and call(PYTHON, "-c", check)


def build(pinned_version: str, extras: str) -> None:
    print(f"svkit: setting up {VENV}; this takes a minute or so, once", file=sys.stderr)
    if pinned_version != INTERPRETER_VERSION:
        print(
            f"svkit: Python {pinned_version} is not on PATH, so {INTERPRETER_VERSION} is used; "
            f"pretrained networks need {pinned_version}",
            file=sys.stderr,
        )
    LOG.write_bytes(b"")
    if UNFINISHED.exists() or ((VENV / "ready").exists() and not has_interpreter_version()):
        shutil.rmtree(VENV, ignore_errors=True)
    # An environment that the user made is added to, but never marked for removal.
    if (fresh := not VENV.exists()) or (VENV / "ready").exists():
        UNFINISHED.touch()
    if fresh and not call(sys.executable, "-m", "venv", VENV):
        fail("Python cannot make one; on Debian and Ubuntu, install python3-venv")
    if not fresh and not (PYTHON.exists() and call(PYTHON, "-m", "ensurepip")):
        fail("what is there is not an environment with pip; move it away")
    if not install(*OPTIONAL, extras):
        if not install(extras):
            UNFINISHED.unlink(missing_ok=True)  # pip has left it whole.
            if not has_interpreter_version():
                fail(f"it does not run Python {INTERPRETER_VERSION}, and pip failed; move it away")
            fail("pip failed; check the network and the free space, and run again")
        for extra in OPTIONAL:
            if not install(extra):
                print(f"svkit: the extra {extra} is left out; see {LOG}", file=sys.stderr)
    # With a relative path to the source, the checkout can be moved or copied.
    for link in VENV.glob("lib/python*/site-packages/_*svkit.pth"):
        link.write_text(os.path.relpath(ROOT / "src", link.parent.resolve()) + "\n")
    UNFINISHED.unlink(missing_ok=True)


def main(pinned_version: str, extras: str) -> None:
    os.environ.pop("PYTHONPATH", None)  # What only this shell offers must not count as installed.
    project = f"{pinned_version}\n".encode()
    project += (ROOT / "pyproject.toml").read_bytes().partition(b"\n[tool.")[0]
    stamps = [VENV / name for name in ("ready", *(extras and [f"ready-{extras}"]))]
    with (ROOT / ".venv.lock").open("wb") as lock:
        with suppress(OSError):  # Lustre and NFS may be mounted without locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PYTHON.exists() and all(s.exists() and s.read_bytes() == project for s in stamps)):
            build(pinned_version, extras)
            for stamp in stamps:
                stamp.unlink(missing_ok=True)  # A copy of the checkout may share the old file.
                stamp.write_bytes(project)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"svkit: error: cannot set up {VENV} ({error}); mend that, or set SVKIT_PYTHON")
    except KeyboardInterrupt:
        sys.exit(130)
