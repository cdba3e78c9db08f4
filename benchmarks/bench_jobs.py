"""What it costs to hand work to two local jobs, against the standard library's process pool."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Row, best_of

from svkit.arrays import Array, add
from svkit.jobs.runner import Jobs


def accumulate(params: Array) -> dict[str, Array]:
    """Stand in for an EM pass: read all the parameters, and return as many statistics."""
    return {"sums": params + 1}


def iteration(map_: Callable[[Any, list[Array]], Iterable[Any]], params: Array) -> None:
    assert add(map_(accumulate, [params, params]))["sums"][-1] == 4


def rows(scratch: Path) -> Iterator[Row]:
    for size, label in ((400_000, "0.4 MB"), (10**7, "10 MB"), (10**8, "100 MB")):
        params = np.ones(size // 8)
        with Jobs(None, 2) as jobs:
            run = partial(jobs.run, log_dir=scratch, name="em")
            iteration(run, params)  # The workers start once in a run.
            ours = best_of(partial(iteration, run, params))
        with ProcessPoolExecutor(2) as pool:
            iteration(pool.map, params)
            peer = best_of(partial(iteration, pool.map, params))
        yield Row(f"{label} to each of 2 jobs, and back", ours, "ProcessPoolExecutor", peer)
