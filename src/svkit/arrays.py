"""Array types and the few operations on named arrays that every layer shares."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Arrays = dict[str, Array]


def add(parts: Iterable[Arrays]) -> Arrays:
    """Return the sum, name by name and in float64, of statistics of equal shapes."""
    total: Arrays = {}
    for part in parts:
        for name, value in part.items():
            if name in total:
                total[name] += value
            else:
                total[name] = np.array(value, dtype=np.float64)
    return total


def stack(items: Sequence[Arrays]) -> Arrays:
    """Return items of equal shapes along a new first axis; `unstack` is the inverse."""
    return {name: np.stack([item[name] for item in items]) for name in items[0]} if items else {}


def unstack(arrays: Arrays) -> list[Arrays]:
    """Return each row of arrays that share their first axis."""
    return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Return `arrays` with each name as `prefix/name`; `under` is the inverse."""
    return {f"{prefix}/{name}": value for name, value in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays named `prefix/...`, without the prefix."""
    start = f"{prefix}/"
    return {name[len(start) :]: arrays[name] for name in arrays if name.startswith(start)}


def in_turn[T](groups: Iterable[Sequence[T]]) -> list[T]:
    """Return the first item of every group, then the second of every group, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]


def find_in(values: Array, wanted: Array) -> Array:
    """Return an index into `values`, which is not empty, for each of `wanted`; -1 if absent."""
    order = np.argsort(values)
    places = order[np.searchsorted(values, wanted, sorter=order).clip(max=len(values) - 1)]
    return np.where(values[places] == wanted, places, -1)


def item_seed(seed: int, *item: str | int) -> int:
    """Return 64 bits that depend on the conf's seed and the item, never on job or order."""
    digest = hashlib.blake2b(ascii((seed, *map(str, item))).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def item_rng(seed: int, *item: str | int) -> np.random.Generator:
    """Return the random generator of one item."""
    return np.random.default_rng(item_seed(seed, *item))
