"""One run at a time holds a work directory, with or without `flock`."""

import errno
import fcntl
import os
import sys
from functools import partial
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest
from jobs.launch_support import eventually, started

from svkit.errors import SvkitError
from svkit.jobs import lock

HOLDER = """
import fcntl, pathlib, socket, sys, time
from svkit.jobs import lock
def refuse(*_):
    raise OSError(int(sys.argv[1]), "no locks here")
if int(sys.argv[1]):
    fcntl.flock = refuse
if sys.argv[2]:
    socket.gethostname = lambda: sys.argv[2]
lock._RENEW_SECONDS, lock._LEASE_SECONDS = 0.02, 1.0
with lock.locked(pathlib.Path("exp")):
    pathlib.Path("held").touch()
    time.sleep(60)
"""


@pytest.mark.parametrize(
    ("code", "host"), [(0, ""), (errno.ENOSYS, ""), (errno.ENOLCK, "another-node")]
)
def test_a_second_run_is_kept_out_until_the_first_is_killed(code, host, monkeypatch):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    if code:
        monkeypatch.setattr(fcntl, "flock", refuse)
    for name, seconds in {"WAIT": 0.1, "RENEW": 0.02, "LEASE": 1.0}.items():
        monkeypatch.setattr(lock, f"_{name}_SECONDS", seconds)
    with started([sys.executable, "-c", HOLDER, str(code), host]):
        eventually(Path("held").exists)
        with pytest.raises(SvkitError, match="another run is using exp"), lock.locked(Path("exp")):
            pass
    for _ in range(2):
        with lock.locked(Path("exp")):
            pass
    assert [path.name for path in Path("exp").iterdir()] == [".svkit-lock"]


@pytest.mark.parametrize(
    ("event", "cause"),
    [("delete", "was deleted"), ("replace", "another run took it"), ("fail", "Input/output error")],
)
def test_a_lost_lease_stops_the_run_and_names_the_cause(event, cause, monkeypatch, caplog):
    def raise_error(code, *_, **__):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", partial(raise_error, errno.ENOSYS))
    monkeypatch.setattr(lock, "_RENEW_SECONDS", 0.02)
    monkeypatch.setattr(lock, "_LEASE_SECONDS", 0.3)
    monkeypatch.setattr(lock, "_thread", SimpleNamespace(interrupt_main=(stop := Event()).set))
    with lock.locked(Path("exp")):
        if event == "delete":
            Path("exp/.svkit-lease").unlink()
        elif event == "replace":
            Path("other").touch()
            Path("other").replace("exp/.svkit-lease")
        else:
            monkeypatch.setattr(os, "utime", partial(raise_error, errno.EIO))
        assert stop.wait(30)
    assert cause in caplog.text and ("another run" in caplog.text) == (event == "replace")
