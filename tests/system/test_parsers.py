"""Whatever these files hold, they are read or refused with a message."""

import io
from contextlib import suppress

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from svkit.corpora.nist_lists import Side, gendered_rows
from svkit.errors import SvkitError
from svkit.io.bundle import dump_bundle, read_bundle
from svkit.sweep.file import read_sweep

words = st.sampled_from(["vary", "points", "series", "set", "metrics", "published", "plots", "eer"])
trees = st.recursive(
    st.none() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "file"


@given(st.dictionaries(words, trees, max_size=3))
def test_any_sweep_has_points_or_is_refused(file, tree):
    file.write_text(yaml.safe_dump({"vary": {"seed": [1]}} | tree))
    with suppress(SvkitError):
        assert read_sweep(file).settings


@given(
    st.lists(
        st.tuples(st.integers(0), st.sampled_from("mfMF"), st.sampled_from("ABab")), min_size=1
    ),
    st.sampled_from([" ", "\t", ",", " ; "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "\ufeff", "model sex segment\n"]),
)
def test_nists_lists_in_any_dress(file, rows, separator, end, start):
    lines = (separator.join([str(n), g, f"tel/T{n}.sph:{side}"]) + end for n, g, side in rows)
    file.write_bytes((start + "".join(lines)).encode())
    found = [(model, Side.parse(side).name) for model, _, side in gendered_rows(file)]
    assert found == [(str(n), f"t{n}_{side.upper()}") for n, _, side in rows]


@given(st.data())
def test_a_damaged_bundle_never_gives_other_values(data):
    buffer, values = io.BytesIO(), np.arange(9.0)
    dump_bundle(buffer, {"name": "x", "values": values})
    content = bytearray(buffer.getvalue())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    with suppress(SvkitError):
        found = read_bundle(io.BytesIO(content))
        assert (found["name"], found["values"].tolist()) == ("x", values.tolist())
