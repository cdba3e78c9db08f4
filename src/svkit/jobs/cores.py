"""The cores and memory that this process may use, and keeping each job to one thread."""

import math
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from svkit.memory import read_sizes, room_under_ulimit

# Libraries read these as they load. `path.sh` sets them for the steps.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def one_thread() -> AbstractContextManager[object]:
    """Return a context in which BLAS uses one thread, however this process was started."""
    if all(os.environ.get(name) == "1" for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")):
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


def available_cores(root: Path = Path("/")) -> int:
    """Return the cores that this process may use, given its affinity and its cgroups' quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *(n for group in _cgroups(root, "cpu") for n in _quota(group))])


def available_memory(processes: int = 1, root: Path = Path("/")) -> int:
    """Return the bytes that each of `processes` like this one could still allocate.

    They share what the machine has free and what their cgroups allow. A `ulimit` holds for each.
    """
    sizes = read_sizes(root / "proc/meminfo")
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    shared = [sizes.get("MemAvailable", installed) + sizes.get("SwapFree", 0)]
    for group in _cgroups(root, "memory"):
        limit = (_read(group / "memory.max") + _read(group / "memory.limit_in_bytes")).strip()
        if limit.isdigit():
            used = read_sizes(group / "memory.stat")  # Cached files give way, and do not count.
            shared.append(int(limit) - used.get("anon", used.get("total_rss", 0)))
    return max(0, min(min(shared) // processes, room_under_ulimit()))


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the directory of each cgroup, of version 2 or 1, that may limit this process."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            # A limit may stand on any ancestor, and a container sees its own group as the top.
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / level


def _quota(group: Path) -> list[int]:
    """Return the group's quota in whole cores, if it has one, from cgroup version 2 or 1."""
    files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    match " ".join(_read(group / name) for name in files).split():
        case [quota, period] if quota.isdigit():
            return [math.ceil(int(quota) / int(period))]
    return []


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
