"""Stage 2: from a data directory's features to its `vad.scp`."""

import logging
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from svkit.config.schema import as_plain, build
from svkit.data.datadir import read_data_dir
from svkit.errors import SvkitError, UnusableError, some_of
from svkit.frontend.extract import layout, static_dim
from svkit.frontend.front_end import FrontEnd
from svkit.io.archive import ArchiveWriter
from svkit.jobs.progress import advance
from svkit.run.cache import Request
from svkit.run.context import Context
from svkit.run.messages import collecting_warnings, name_excluded
from svkit.run.out_dir import record_of
from svkit.steps.data_dir import STEPS, copy_data_dir, copy_dir, origins, put_tables, warn_of_notes
from svkit.steps.feature_tables import (
    Row,
    Table,
    check_same_audio,
    is_users,
    read_index,
    table_name,
    write_index,
)
from svkit.steps.job_set import read_items
from svkit.steps.speech import open_features
from svkit.system.conf import Subsystem
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)


def compute_vad(context: Context, data: Path, out: Path | None) -> None:
    """Write every subsystem's VAD table into `data`, and into `out`, a copy of it."""
    record_of(data, *reversed(STEPS))
    labels = {each.key: each.label for each in read_data_dir(data)}
    conf, targets = context.conf, origins(data)
    if out and out.resolve() != data.resolve():
        copy_data_dir(context, "compute_vad", data, out)
        targets.insert(0, out)
        for folder in data.glob("copy[0-9]*/"):
            shutil.copytree(folder, out / folder.name, dirs_exist_ok=True)
    with collecting_warnings() as warnings:
        if is_users(data / "vad.scp", labels):
            text = f"{data / 'vad.scp'} is not svkit's, and is used in place of the VAD"
            log.warning(create_warning("external_vad", text))
            entries = {}
        else:
            entries = detect_speech(context, data, labels, conf.subsystems)
            _tell(data, entries, labels)
    for target in targets:
        put_tables(context, "compute_vad", target, entries, labels, warnings)
    for number, copy in enumerate(conf.copies, start=1):
        if copy_dir(data, number).is_dir():
            wanting = [each for each in conf.subsystems if copy in each.settings.augment]
            entries = detect_speech(context, copy_dir(data, number), labels, wanting)
            for target in targets:
                put_tables(context, "compute_vad", copy_dir(target, number), entries, labels)


def detect_speech(
    context: Context,
    data: Path,
    keys: Collection[str],
    subsystems: Sequence[Subsystem],
    scratch: bool = False,
) -> dict[str, Path]:
    """Return the cache entry behind each VAD table of `data`."""
    features = open_features(context, data, keys, subsystems)
    wanted = {table_name(context.conf, s, "vad"): s for s in subsystems if s.name in features}
    work, requests = {}, []
    for name, each in wanted.items():
        table = features[each.name]
        if found := _vad_inputs(context, data, each, table):
            inputs, column = found
            usable = [key for key in table.locations if not table.rows[key].fault]
            work[name] = each, table, inputs, column, usable
            ids = [[key, *(own.ids[key] for own in inputs.values())] for key in usable]
            label = f"the VAD of {data} for subsystem {each.name}"
            settings = {"vad": as_plain(each.front_end.vad), "column": column}
            shift = each.front_end.features.frame_shift_ms
            requests.append(Request("vad", label, settings, [ids, shift], scratch))

    def compute(missing: dict[int, Path]) -> None:
        tasks, owners = [], []
        for index, directory in missing.items():
            each, table, inputs, column, usable = [*work.values()][index]
            shares = context.shares([table.rows[key].num_frames for key in usable])
            for number, share in enumerate(shares, start=1):
                owners.append(directory)
                tasks.append(
                    {
                        "front_end": as_plain(each.front_end),
                        "column": column,
                        "archive": str(directory / f"vad.{number}.ark"),
                        "rows": [[key, table.rows[key].digest] for key in usable[share]],
                        "places": [
                            {name: own.locations[key] for name, own in inputs.items()}
                            for key in usable[share]
                        ],
                    }
                )
        rows: dict[Path, list[Row]] = {directory: [] for directory in missing.values()}
        results = context.run(_vad_job, tasks, "vad", sum(len(task["rows"]) for task in tasks))
        for directory, result in zip(owners, results, strict=True):
            rows[directory] += (Row(*row) for row in result)
        for directory, own in rows.items():
            write_index(directory, own)

    return dict(zip(work, context.cache.make_all(requests, compute), strict=True))


def _vad_inputs(
    context: Context, data: Path, subsystem: Subsystem, features: Table
) -> tuple[dict[str, Table], int | None] | None:
    """Return the tables that the VAD reads and, if that is the features, their energy's column."""
    front_end = subsystem.front_end
    if not features.is_foreign:
        names = {
            n: data / table_name(context.conf, subsystem, n) for n in front_end.vad_input_names
        }
        tables = {n: Table.open(context, path, features.locations) for n, path in names.items()}
        if all(table.locations.keys() == features.locations.keys() for table in tables.values()):
            for table in tables.values():
                check_same_audio(features, table)
            return tables, None
    if front_end.vad.method == "none" or features.path.name != "feats.scp":
        return None
    width = max(row.width for row in features.rows.values())
    columns = layout(front_end.features) if width == static_dim(front_end.features) else {}
    if front_end.vad_input_names == ("energy",):
        if "energy" in columns:
            return {"feats": features}, columns["energy"].start
        if front_end.vad.method == "kaldi":  # Kaldi's `compute-vad` reads the first column.
            return {"feats": features}, 0
    log.warning(
        "%s has no vad.scp, and it is not known which of its features is the energy, so every "
        "frame is kept; if it is the first, --set vad.method=kaldi",
        data,
    )
    return None


def _vad_job(task: dict[str, Any]) -> list[Row]:
    front_end, file, rows = build(FrontEnd, task["front_end"]), Path(task["archive"]), []
    with ArchiveWriter(file) as archive:
        for (key, digest), item in zip(task["rows"], read_items(task["places"]), strict=True):
            if task["column"] is not None:
                item = {"energy": np.atleast_2d(item["feats"])[:, task["column"]]}
            try:
                speech, note = front_end.detect(item)
                places = {"vad": f"{file.name}:{archive.write(key, speech)}"}
                row = Row(key, places, None, len(speech), int(speech.sum()))
                rows.append(row._replace(digest=digest, notes=[note] if note else []))
            except UnusableError as error:
                rows.append(Row(key, fault=str(error)))
            advance()
    return rows


def _tell(data: Path, entries: Mapping[str, Path], labels: Mapping[str, str]) -> None:
    indices = [read_index(entry).values() for entry in entries.values()]
    faults = {labels[row.key]: row.fault for rows in indices for row in rows if row.fault}
    name_excluded(faults)
    if "vad.scp" in entries:
        rows = read_index(entries["vad.scp"]).values()
        if len(faults) >= len(rows):
            reasons = some_of(f"{label} ({fault})" for label, fault in faults.items())
            raise SvkitError(f"no recording of {data} is usable: {reasons}")
        warn_of_notes(data, rows, labels)
        log.info("%s: %s frames of speech", data, f"{sum(row.num_speech for row in rows):,}")
