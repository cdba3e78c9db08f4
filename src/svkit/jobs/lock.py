"""Keeping a second run out of a work directory, on any file system."""

import _thread
import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from svkit.errors import SvkitError

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 1.0  # A run that was just killed takes a moment to end.
_RENEW_SECONDS = 0.5
_LEASE_SECONDS = 20.0


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Hold the lock on `directory` for the block, or raise SvkitError if another run holds it."""
    busy = SvkitError(
        f"another run is using {directory}; wait for it to end, or give another --work-dir"
    )
    directory.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + _WAIT_SECONDS
    with (directory / ".svkit-lock").open("ab") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise busy from None
                time.sleep(0.05)
            except OSError:  # Lustre and NFS may be mounted without locks.
                break
            else:
                yield
                return
    with _leased(directory / ".svkit-lease", busy):
        yield


@contextmanager
def _leased(path: Path, busy: SvkitError) -> Iterator[None]:
    """Hold a file that a thread keeps touching, which shows other machines that the run lives.

    The file of a killed run is taken over at once on its own machine, and elsewhere once it has
    been left untouched for `_LEASE_SECONDS`.
    """
    from filelock import LeaseCompromise, SoftFileLease, Timeout

    def stop(compromise: LeaseCompromise) -> None:
        cause = {
            "marker-missing": f"{path} was deleted",
            "refresh-failed": f"{path} could not be renewed ({compromise.error})",
        }.get(compromise.reason, "another run took it over")
        logger.error("this run has lost its lock on %s and stops, because %s", path.parent, cause)
        _thread.interrupt_main()

    lease = SoftFileLease(
        path.absolute(),
        lease_duration=_LEASE_SECONDS,
        heartbeat_interval=_RENEW_SECONDS,
        on_compromise=stop,
    )
    touched: list[int] = []
    while not lease.is_locked:
        # Opening the file makes NFS ask the server, where `stat` alone may answer from a cache.
        with suppress(FileNotFoundError), path.open("rb"):
            touched.append(path.stat().st_mtime_ns)
        if len(set(touched)) > 1:
            raise busy
        if len(touched) == 3:
            logger.info("Waiting to see whether the last run in %s has ended.", path.parent)
        with suppress(Timeout):
            lease.acquire(timeout=_WAIT_SECONDS)
    try:
        yield
    finally:
        lease.release()
