"""How this process allocates memory, and how much more its `ulimit` allows."""

import ctypes
import os
import re
import resource
import sys
from pathlib import Path

_LIMITS = {resource.RLIMIT_AS: "VmSize", resource.RLIMIT_DATA: "VmData"}


def reuse_memory() -> None:
    """Have glibc keep freed arrays for the next ones, in place of mapping fresh pages for each."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD
        mallopt(-1, 64 << 20)  # M_TRIM_THRESHOLD
        if room_under_ulimit() < sys.maxsize:
            mallopt(-8, 1)  # M_ARENA_MAX; each thread would otherwise reserve 64 MB of the limit.


def room_under_ulimit() -> int:
    """Return the bytes that `ulimit -v` and `ulimit -d` still allow, or else `sys.maxsize`."""
    rooms = (
        limit - read_sizes(Path("/proc/self/status")).get(name, 0)
        for kind, name in _LIMITS.items()
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY
    )
    return min(rooms, default=sys.maxsize)


def polars_fits(num_bytes: int) -> bool:
    """Return whether polars has room for a text of this size.

    Where an allocation fails, polars ends the process, while Python raises a MemoryError.
    """
    threads = (os.cpu_count() or 1) * (50 << 20)
    return room_under_ulimit() > (500 << 20) + threads + 12 * num_bytes


def read_sizes(path: Path) -> dict[str, int]:
    """Return the bytes in each line such as `anon 4096` or `VmSize: 4 kB`, if the file exists."""
    text = path.read_text("latin-1") if os.access(path, os.R_OK) else ""
    rows = re.findall(r"^(\w+):?\s+(\d+)( kB)?$", text, re.MULTILINE)
    return {name: int(number) * (1024 if unit else 1) for name, number, unit in rows}
