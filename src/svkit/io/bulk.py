"""Millions of regular rows through polars. Only `svkit.io.lists` calls this, for large lists."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from svkit.arrays import Array
from svkit.io.fields import split
from svkit.io.layout import Layout

RawColumn = tuple[list[str], Array]


def read_regular(
    source: Path | bytes, layout: Layout, skip: int, first: str
) -> list[RawColumn] | None:
    """Return each field's distinct texts and rows, or None unless every line is like `first`."""
    fields = layout.form.fields
    picks = layout.picks or range(len(fields))
    schema: dict[str, type[pl.DataType]] = {
        str(index): pl.String for index in range(layout.width or len(fields))
    }
    for pick, field in zip(picks, fields, strict=True):
        schema[str(pick)] = pl.Float64 if field.number else pl.Categorical
    numbers = [
        cell for field, cell in zip(fields, layout.cells(first), strict=False) if field.number
    ]
    if len(split(first, layout.separator)) != len(schema):
        return None
    try:
        frame = pl.read_csv(
            source,
            has_header=False,
            separator=layout.separator,
            quote_char=None,
            skip_lines=skip,
            schema=schema,
            decimal_comma=any("," in cell for cell in numbers),
            glob=False,
        )
    except pl.exceptions.PolarsError, ValueError:
        return None
    if any(frame.null_count().row(0)):
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    columns = [frame[str(pick)] for pick in picks]
    if any(column.null_count() for column in columns):
        return None
    return [_raw(column) for column in columns]


def _raw(column: pl.Series) -> RawColumn:
    if column.dtype == pl.Float64:
        return [], column.to_numpy(writable=True)
    # Polars numbers categories as it pleases; ours go by first use.
    distinct = column.unique(maintain_order=True)
    theirs = distinct.to_physical().to_numpy()
    recode = np.zeros(int(theirs.max(initial=0)) + 1, np.int32)
    recode[theirs] = np.arange(len(theirs))
    return distinct.to_list(), recode[column.to_physical().to_numpy()]


def write_regular(path: Path, columns: Sequence[RawColumn], block: int = 1 << 18) -> None:
    """Write `columns` separated by spaces, `block` rows at a time."""
    texts = [pl.Series(values, dtype=pl.String) for values, _ in columns]
    with path.open("wb") as file:
        for start in range(0, len(columns[0][1]), block):
            parts = [data[start : start + block] for _, data in columns]
            frame = pl.DataFrame(
                {
                    str(index): text.gather(part) if len(text) else part
                    for index, (text, part) in enumerate(zip(texts, parts, strict=True))
                }
            )
            frame.write_csv(file, include_header=False, separator=" ", quote_style="never")
