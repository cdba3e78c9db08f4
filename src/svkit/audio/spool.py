"""Decoded copies of recordings that cannot be sought, so that their segments cost one decoding."""

import threading
from collections.abc import Hashable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.audio.streams import Stream, array_stream
from svkit.long_arrays import collect

_MAX_RECORDINGS = 32
_MAX_BYTES = 2 << 30


class _Decoded(NamedTuple):
    coding: str
    rate: int
    frames: Array
    notes: list[str]

    def open(self) -> Stream:
        stream = array_stream(self.coding, self.rate, self.frames, np.copy)
        stream.notes += self.notes
        return stream


_recent: dict[Hashable, _Decoded] = {}
_lock = threading.Lock()


def recall(key: Hashable) -> Stream | None:
    """Return the recording that was kept under `key`, if it still is."""
    with _lock:
        if key not in _recent:
            return None
        decoded = _recent[key] = _recent.pop(key)
    return decoded.open()


def keep(key: Hashable, stream: Stream, blocks: Iterable[Array]) -> Stream:
    """Keep all `blocks` of `stream` in place of the least recently used, and return the copy."""
    frames = collect(chain([np.empty((0, stream.channels), np.float32)], blocks), on_disk=True)
    decoded = _Decoded(stream.coding, stream.rate, frames, stream.notes)
    with _lock:
        while _recent and (
            len(_recent) >= _MAX_RECORDINGS
            or sum(kept.frames.nbytes for kept in _recent.values()) > _MAX_BYTES
        ):
            del _recent[next(iter(_recent))]
        _recent[key] = decoded
    return decoded.open()
