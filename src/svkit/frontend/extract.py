"""Runs the registered feature types over a signal."""

import pkgutil
from collections.abc import Sequence
from functools import cache

import numpy as np

from svkit.arrays import Array
from svkit.errors import NoSpeechError, UnusableError
from svkit.frontend import FEATURE_TYPES
from svkit.frontend.frames import Extractor, blocks, count_frames
from svkit.frontend.options import FeatureOptions
from svkit.long_arrays import Collector


@cache
def _extractor(name: str, options: FeatureOptions) -> Extractor:
    return pkgutil.resolve_name(FEATURE_TYPES[name])(options)


@cache
def layout(options: FeatureOptions) -> dict[str, slice]:
    """Return the columns of each of `options.types`; refuses settings that a type cannot meet."""
    columns, start = {}, 0
    for name in options.types:
        columns[name] = slice(start, start + _extractor(name, options).dim)
        start = columns[name].stop
    return columns


def static_dim(options: FeatureOptions) -> int:
    """Return the number of static features in a frame."""
    return layout(options)[options.types[-1]].stop


def extract(
    samples: Array, settings: Sequence[FeatureOptions]
) -> tuple[dict[FeatureOptions, Array], Array]:
    """Return the static features (frames, dim) of each of `settings`, and the raw log energy.

    The `settings` have one framing. They are computed together, so that they share their spectra.
    """
    samples, first = np.asarray(samples, np.float32), settings[0]
    if len(samples) < first.frame_length or not count_frames(len(samples), first):
        raise NoSpeechError(
            f"too short: {1000 * len(samples) / first.sample_rate:.0f} ms, less than one frame"
        )
    results = {options: Collector() for options in settings}
    work = [
        ([_extractor(name, options).compute for name in options.types], result)
        for options, result in results.items()
    ]
    log_energy = Collector()
    with np.errstate(over="ignore", invalid="ignore"):
        for block in blocks(samples, max(settings, key=lambda s: s.transform_size)):
            log_energy.add(_checked(block.log_energy))
            for types, result in work:
                parts = [compute(block) for compute in types]
                result.add(_checked(np.concatenate(parts, axis=1, dtype=np.float32)))
    return {options: result.result() for options, result in results.items()}, log_energy.result()


def _checked(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise UnusableError("has samples that are not finite, or are far outside [-1, 1]")
    return values
