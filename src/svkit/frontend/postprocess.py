"""The one function that turns stored static features into a model's input."""

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.frontend.dynamics import deltas, rasta
from svkit.frontend.normalise import standardise, warp
from svkit.frontend.options import PostprocessOptions
from svkit.long_arrays import collect, in_context, pieces, spans

_CHUNK = 4096


def postprocess(
    static: Array,
    speech: Array,
    layout: Mapping[str, slice],
    options: PostprocessOptions,
    compiled: bool,
) -> Array:
    """Return float32 (speech frames, dim): the static features, then each order of deltas.

    `layout` gives the columns of each feature type to use. RASTA and deltas run on unbroken time;
    selection by the bool mask `speech` and normalisation follow, in the order that `options` asks.
    """
    used, moving, levelled = _plan(tuple((n, c.start, c.stop) for n, c in layout.items()), options)
    if used != list(range(static.shape[1])):
        static = collect(piece.take(used, axis=1) for piece in pieces(static))
    if options.rasta:
        filtered = levelled[: len(used)]
        static = _merged(static, filtered, rasta(_columns(static, filtered), options.rasta_pole))
    if options.normalise == "none" or not levelled.any():
        return collect(_with_deltas(static, moving, options, speech))

    select_last = options.normalise_over == "all"
    features = collect(_with_deltas(static, moving, options, None if select_last else speech))
    normalised = _normalise(_columns(features, levelled), options, compiled)
    features = _merged(features, levelled, normalised)
    if select_last and not speech.all():
        return collect(features[rows].compress(speech[rows], axis=0) for rows in spans(features))
    return features


@cache
def _plan(
    layout: tuple[tuple[str, int, int], ...], options: PostprocessOptions
) -> tuple[list[int], Array, Array]:
    """Return the static columns to use, which get deltas, and which results are normalised."""
    used = [column for _, start, stop in layout for column in range(start, stop)]
    types = [name for name, start, stop in layout for _ in range(start, stop)]
    moving = np.array([name not in options.no_deltas for name in types])
    levelled = np.array([name not in options.no_normalise for name in types])
    of_deltas = np.tile(levelled[moving] & options.normalise_deltas, options.deltas)
    return used, moving, np.append(levelled, of_deltas)


def _with_deltas(
    static: Array, moving: Array, options: PostprocessOptions, kept: Array | None
) -> Iterator[Array]:
    """Yield blocks of frames with the deltas of the `moving` columns; all, or those `kept`."""
    order, window = options.deltas, options.delta_window
    repeat = options.delta_edges == "repeat"
    for rows, around, own in in_context(static, (order + 2) * window, _CHUNK):
        parts = [around, *deltas(_columns(around, moving), order, window, repeat=repeat)]
        parts = [part[own] for part in parts]
        if kept is not None and not kept[rows].all():
            parts = [part.compress(kept[rows], axis=0) for part in parts]
        yield np.concatenate(parts, axis=1)


def _columns(features: Array, chosen: Array) -> Array:
    if chosen.all():
        return features
    return collect(piece.compress(chosen, axis=1) for piece in pieces(features))


def _merged(features: Array, chosen: Array, columns: Array) -> Array:
    """Return `features` with `columns` in place of those `chosen`."""
    if chosen.all():
        return columns

    def blocks() -> Iterator[Array]:
        for old, new in zip(pieces(features, _CHUNK), pieces(columns, _CHUNK), strict=True):
            block = old.copy()
            block[:, chosen] = new
            yield block

    return collect(blocks())


def _normalise(features: Array, options: PostprocessOptions, compiled: bool) -> Array:
    if options.normalise == "warp":
        return warp(features, options.norm_window, compiled=compiled)
    return standardise(features, options.norm_window, variance=options.normalise == "variance")
