"""A data directory as a whole set of tables, for the tools that cut and join directories."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.data.tables import (
    FEATURE_TABLES,
    Kind,
    Table,
    anchored,
    format_of,
    invert,
    is_table,
    parse_segment,
    read_speakers,
    read_table,
    write_table,
)
from svkit.errors import SvkitError, some_of
from svkit.io.outputs import claiming

log = logging.getLogger(__name__)


STEP_FILE = "step.json"
"""Where one of svkit's steps says how it made a data directory's features or VAD."""


def table_names(directory: Path) -> list[str]:
    """Return the names of the tables that `directory` holds."""
    return sorted(p.name for p in directory.glob("*") if is_table(p.name) and not p.is_dir())


@dataclass(frozen=True)
class TableSet:
    """Every table by its file name. `utt2spk` is always there, and `spk2utt` follows from it."""

    tables: dict[str, Table]
    step: bytes | None = None
    """The content of `STEP_FILE`, if there is one."""

    @classmethod
    def read(cls, directory: Path, *, absolute: bool = True) -> TableSet:
        """Read a directory; with `absolute`, its paths will hold wherever it is written."""
        step = directory / STEP_FILE
        data = cls(
            {"utt2spk": read_speakers(directory)}, step.read_bytes() if step.exists() else None
        )
        for name in sorted(set(table_names(directory)) - {"utt2spk", "spk2utt"}):
            table = read_table(directory / name)
            is_scp = name.endswith(".scp")
            is_further = is_scp and table and not format_of(name).complete
            if is_further and data.keys_for(name, data.speakers).isdisjoint(table):
                log.warning("passed over %s, whose ids are not in utt2spk", directory / name)
            else:
                data.tables[name] = (
                    anchored(directory / name, table) if is_scp and absolute else table
                )
        return data

    def describe(self) -> str:
        """Return its size, for a message."""
        return f"{len(self.speakers):,} utterances of {len(set(self.speakers.values())):,} speakers"

    def must_be_complete(self, name: str) -> bool:
        """Return whether every utterance needs a line in the table `name`.

        That is Kaldi's rule, but svkit's steps leave unusable recordings out of their tables.
        """
        by_step = self.step is not None and "wav.scp" in self.tables
        return format_of(name).complete and not (by_step and name in ("feats.scp", "vad.scp"))

    @property
    def speakers(self) -> Table:
        """`utt2spk`."""
        return self.tables["utt2spk"]

    def key_of(self, utterance: str, kind: Kind) -> str | None:
        """Return the key under which tables of `kind` list an utterance."""
        if kind == "speaker":
            return self.speakers[utterance]
        if kind == "recording" and "segments" in self.tables:
            return self.tables["segments"].get(utterance, "").partition(" ")[0] or None
        return utterance

    def keys_for(self, name: str, utterances: Collection[str]) -> set[str]:
        """Return the keys that the table `name` needs for `utterances`."""
        kind = format_of(name).keys
        return {key for item in utterances if (key := self.key_of(item, kind))}

    def only(self, utterances: Collection[str]) -> TableSet:
        """Return the lines that concern `utterances`."""
        return TableSet(
            {
                name: {key: table[key] for key in self.keys_for(name, utterances) if key in table}
                for name, table in self.tables.items()
            },
            self.step,
        )

    def lengths(self) -> dict[str, float] | None:
        """Return each utterance's length, in whatever unit is on record, or None."""
        for name in ("utt2num_frames", "utt2dur"):
            if self.tables.get(name, {}).keys() >= self.speakers.keys():
                return {key: float(self.tables[name][key]) for key in self.speakers}
        try:
            spans = {key: parse_segment(self.tables["segments"][key]) for key in self.speakers}
        except KeyError, ValueError:
            return None
        return {key: (end or np.inf) - start for key, (_, start, end) in spans.items()}

    def files(self) -> dict[str, Table]:
        """Return the tables with `spk2utt`."""
        return self.tables | {"spk2utt": invert(self.speakers)}

    def replaces(self, directory: Path) -> set[str]:
        """Return the files that `write` would write or remove in `directory`."""
        return {*self.files(), *table_names(directory), STEP_FILE}

    def write(self, directory: Path, overwrite: bool = False) -> None:
        """Write the tables in place of all that are in `directory`, unless those are the user's."""
        files, names = self.files(), self.replaces(directory)
        with claiming(directory, names, overwrite):
            for name in sorted(names):
                if files.get(name):
                    write_table(directory / name, files[name])
                else:
                    (directory / name).unlink(missing_ok=True)
            if self.step is not None:
                (directory / STEP_FILE).write_bytes(self.step)

    def split(self, count: int, *, by_speaker: bool) -> list[TableSet]:
        """Return `count` parts of consecutive speakers or utterances, about equal in length."""
        owners = self.speakers if by_speaker else {key: key for key in self.speakers}
        groups = [keys.split() for _, keys in sorted(invert(owners).items())]
        if count > len(groups):
            raise SvkitError(
                f"{len(groups):,} {'speakers' if by_speaker else 'utterances'} cannot fill "
                f"{count:,} parts; ask for fewer{' or use --per-utt' * by_speaker}"
            )
        lengths = self.lengths()
        if lengths is None or not np.isfinite(list(lengths.values())).all():
            lengths = dict.fromkeys(self.speakers, 1.0)
        sizes = np.array([sum(lengths[key] for key in keys) for keys in groups])
        ends = np.cumsum(sizes)
        parts, start = [], 0
        for left in range(count, 0, -1):
            done = ends[start] - sizes[start]
            stop = int(np.searchsorted(ends - sizes / 2, done + (ends[-1] - done) / left))
            stop = len(groups) if left == 1 else min(max(stop, start + 1), len(groups) - left + 1)
            parts.append(self.only([key for keys in groups[start:stop] for key in keys]))
            start = stop
        return parts


def combine(directories: Sequence[Path]) -> TableSet:
    """Return the union of data directories. A key may be in several only with the same value."""
    parts = [TableSet.read(directory) for directory in directories]
    sets, steps = [part.tables for part in parts], {part.step for part in parts}
    if any("segments" in tables for tables in sets):
        for tables in sets:
            tables.setdefault("segments", _whole_recordings(tables))
    merged: dict[str, Table] = {}
    for name in sorted({name for tables in sets for name in tables}):
        lacking = [
            str(d) for d, tables in zip(directories, sets, strict=True) if name not in tables
        ]
        if lacking and (format_of(name).complete or name.endswith(".scp")):
            log.warning("left out %s, which %s lacks", name, some_of(lacking))
            continue
        table = merged[name] = {}
        for directory, tables in zip(directories, sets, strict=True):
            for key, value in tables.get(name, {}).items():
                if table.setdefault(key, value) != value:
                    raise SvkitError(
                        f"{directory / name} gives {key} as {value!r}, but an earlier directory "
                        f"as {table[key]!r}; make the ids of the two differ"
                    )
    if merged.keys().isdisjoint(("wav.scp", *FEATURE_TABLES)):
        raise SvkitError("the directories have neither audio nor features in common")
    if len(steps) > 1:
        log.warning("left out %s, which differs; were the features made alike?", STEP_FILE)
    return TableSet(merged, steps.pop() if len(steps) == 1 else None)


def _whole_recordings(tables: dict[str, Table]) -> Table:
    seconds = tables.get("reco2dur", {}) | tables.get("utt2dur", {})
    return {key: f"{key} 0 {seconds.get(key, -1)}" for key in tables["utt2spk"]}
