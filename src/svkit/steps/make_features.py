"""Stage 1: from a data directory's `wav.scp` to its `feats.scp`."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median

from svkit.arrays import item_seed
from svkit.data.datadir import Utterance, read_data_dir
from svkit.errors import SvkitError, some_of
from svkit.frontend.distort import Distortion
from svkit.run.context import Context
from svkit.run.messages import collecting_warnings, name_excluded
from svkit.steps.data_dir import copy_data_dir, copy_dir, put_tables, warn_of_notes
from svkit.steps.extraction import Variant, extract
from svkit.steps.feature_tables import Row, Table, is_users, read_index, table_name
from svkit.system.conf import Conf
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

_NARROW = 0.8  # Of the band that the header claims or the front ends read.


def make_features(context: Context, data: Path, out: Path | None, role: str | None) -> None:
    """Write every subsystem's feature table into `data`, and into `out`, a copy of it.

    The `role` decides which distortions apply.
    """
    conf, utterances = context.conf, read_data_dir(data)
    keys = frozenset(each.key for each in utterances)
    distortion = conf.run.test_distortion if (role or "").endswith("test") else Distortion()
    targets = [data]
    if out and out.resolve() != data.resolve():
        copy_data_dir(context, "make_features", data, out)
        targets = [out, data] if os.access(data, os.W_OK) else [out]
    with collecting_warnings() as warnings:
        if _brings_features(context, data, utterances):
            if distortion.active:
                raise SvkitError(f"test_distortion needs audio, and {data} brings its own features")
            entries: list[dict[str, Path]] = [{}]
        else:
            copies = _copies(conf, data, keys) if role == "train" else []
            clean = Variant(str(data), keys, distortion, conf.subsystems)
            entries = extract(context, utterances, [clean, *copies])
            _tell(conf, data, [*read_index(entries[0][conf.fallback.name]).values()], utterances)
    for target in targets:
        put_tables(context, "make_features", target, tables_of(conf, entries[0]), keys, warnings)
        for number, each in enumerate(entries[1:], start=1):
            put_tables(
                context, "make_features", copy_dir(target, number), tables_of(conf, each), keys
            )


def tables_of(conf: Conf, entries: Mapping[str, Path]) -> dict[str, Path]:
    """Return the cache entry behind each scp file, given that of each subsystem."""
    return {
        table_name(conf, each, table): entries[each.name]
        for each in conf.subsystems
        if each.name in entries
        for table in ("feats", *each.front_end.vad_input_names)
    }


def _brings_features(context: Context, data: Path, utterances: Sequence[Utterance]) -> bool:
    keys, feats = {each.key for each in utterances}, data / "feats.scp"
    if any(each.source is None for each in utterances):
        return True
    if is_users(feats, keys) and Table.open(context, feats, keys).is_foreign:
        log.warning("%s is not svkit's, and is used in place of the audio", feats)
        return True
    return False


def _copies(conf: Conf, data: Path, keys: Iterable[str]) -> list[Variant]:
    variants = []
    for number, copy in enumerate(conf.copies, start=1):
        limit = copy.share * 2**64
        chosen = (k for k in keys if item_seed(conf.run.seed, "augment", repr(copy), k) < limit)
        wanting = [each for each in conf.subsystems if copy in each.settings.augment]
        label = f"copy {number} of {data}"
        variants.append(Variant(label, frozenset(chosen), copy.distortion, wanting))
    return variants


def _tell(conf: Conf, data: Path, rows: Sequence[Row], utterances: Sequence[Utterance]) -> None:
    labels = {each.key: each.label for each in utterances}
    faults = {labels[row.key]: row.fault for row in rows if row.fault}
    name_excluded(faults)
    if len(faults) == len(rows):
        reasons = some_of(f"{label} ({fault})" for label, fault in faults.items())
        raise SvkitError(f"no recording of {data} is usable: {reasons}")
    warn_of_notes(data, rows, labels)
    top = max(each.front_end.features.top_frequency for each in conf.subsystems)
    narrow = [r for r in rows if r.rate and r.bandwidth < _NARROW * max(min(r.rate / 2, 8000), top)]
    if narrow:
        text = (
            f"{len(narrow)} of {len(rows)} recordings in {data} are narrow-band, typically up to "
            f"{median(row.bandwidth for row in narrow):.0f} Hz "
            f"({some_of(labels[row.key] for row in narrow)})"
        )
        log.warning(create_warning("narrowband", text, recordings=len(narrow)))
    log.info("%s: features of %d recordings", data, len(rows) - len(faults))
