import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from svkit.errors import SvkitError
from svkit.io.bundle import dump_bundle, read_bundle
from svkit.steps.job_set import read_items, write_items

arrays = hnp.arrays(
    st.sampled_from(["f4", "f8", "i8", "u1", "?"]), hnp.array_shapes(min_dims=0, min_side=0)
)
items = st.lists(st.dictionaries(st.text(max_size=3), arrays, max_size=3), max_size=4)


def plain(item):
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in item.items()}


@given(items)
def test_records_read_back_in_any_order(tmp_path_factory, written):
    places = write_items(tmp_path_factory.getbasetemp(), written)
    assert list(map(plain, read_items(places[::-1]))) == list(map(plain, written[::-1]))


@given(items, st.integers(0, 10_000), st.integers(1, 255))
def test_a_damaged_bundle_is_refused_or_unharmed(written, place, flip):
    file = io.BytesIO()
    dump_bundle(file, written)
    data = bytearray(file.getvalue())
    assert list(map(plain, read_bundle(io.BytesIO(data)))) == list(map(plain, written))
    data[place % len(data)] ^= flip
    try:
        assert list(map(plain, read_bundle(io.BytesIO(data)))) == list(map(plain, written))
    except SvkitError as error:
        assert "damaged" in str(error)


def test_a_bundle_holds_no_objects():
    with pytest.raises(ValueError, match="pickle"):
        dump_bundle(io.BytesIO(), np.array([object()]))
