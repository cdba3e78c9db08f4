"""Arrays that go to a temporary file when they are long."""

import gc
import tempfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from svkit import long_arrays
from svkit.errors import SvkitError
from svkit.long_arrays import collect, pieces, release

ROWS = np.arange(3000, dtype=np.float32).reshape(-1, 3)


@pytest.mark.parametrize("held", [0, 5000, 10**6])
def test_pieces_are_joined_in_memory_or_on_disk(monkeypatch, held):
    monkeypatch.setattr(long_arrays, "MAX_HELD_BYTES", held)
    joined = collect(pieces(ROWS[:, ::2], 70))
    assert_array_equal(joined, ROWS[:, ::2])
    joined[5] = -1
    release(joined[2:])
    assert joined[5, 0] == -1


def test_a_callers_own_mapping_keeps_its_changes(tmp_path):
    ROWS.tofile(tmp_path / "rows")
    theirs = np.memmap(tmp_path / "rows", np.float32, "c")
    theirs[0] = 7
    list(pieces(theirs, 100))
    assert theirs[0] == 7


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux's /proc")
def test_walking_a_long_array_takes_little_memory():
    def resident():
        return 4096 * int(Path("/proc/self/statm").read_text().split()[1])

    array = collect(np.ones(1 << 20, np.float32) for _ in range(16))
    gc.collect()
    before = resident()
    growth = [resident() - before for piece in pieces(array) if piece.all()]
    assert len(growth) == 16 and max(growth) < array.nbytes / 4


def test_an_unusable_temporary_folder_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(SvkitError, match=r"gone: No such file.*TMPDIR"):
        collect([ROWS], on_disk=True)
