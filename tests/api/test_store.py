"""The speaker store's promises: private, whole after any failure, and safe to share."""

import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from svkit import SpeakerStore, SvkitError
from svkit.api.store_file import transaction

NAME = '-Zoë "O\'Neil"; DROP TABLE speakers; $(x) <b>'


@pytest.fixture
def store(verifier, tmp_path):
    return SpeakerStore(tmp_path / "a ?#%41 é" / "voices.db", verifier)


def sql(path, query):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query).fetchall()


def test_extending_equals_enrolling_at_once(store, people):
    *files, test = people["f01"]
    store.enrol("whole", *files)
    for file in (*files[::-1], files[0]):
        speaker = store.enrol(NAME, file, force=True)
    assert (speaker.name, speaker.num_recordings) == (NAME, 3)
    decomposed = NAME.replace("ë", "e\u0308")
    assert store.verify(decomposed, test).score == store.verify("whole", test).score
    assert store.identify(test).accept is None
    assert store.enrol(NAME, test, replace=True).num_recordings == 1


def test_it_is_one_private_file_and_removal_leaves_no_trace(store, people):
    mask = os.umask(0)
    try:
        store.enrol("Secret Name", people["f01"][0])
    finally:
        os.umask(mask)
    [(data,)] = sql(store.path, "SELECT data FROM recordings")
    store.enrol("other", people["m01"][0])
    assert store.path.stat().st_mode & 0o777 == 0o600
    assert list(store.path.parent.iterdir()) == [store.path]
    assert people["f01"][0].read_bytes()[5000:5040] not in store.path.read_bytes()
    assert data[3000:3040] in store.path.read_bytes()
    SpeakerStore(store.path).remove("Secret Name")
    assert not any(part in store.path.read_bytes() for part in (b"Secret", data[3000:3040]))


def test_writers_at_once_lose_nothing(model, store, people):
    jobs = [(name, people[name][0]) for name in ("m01", "m02")]
    jobs += [("f01", file) for file in people["f01"][:3]]
    command = [sys.executable, "-m", "svkit", "enrol", model, store.path]
    writers = [subprocess.Popen([*command, *job], stdout=subprocess.DEVNULL) for job in jobs]
    assert [writer.wait() for writer in writers] == [0] * 5
    counts = {each.name: each.num_recordings for each in store.speakers()}
    assert counts == {"f01": 3, "m01": 1, "m02": 1}
    store.enrol("at once", *people["f01"][:3], force=True)
    scores = [store.verify(name, people["f01"][3]).score for name in ("f01", "at once")]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_a_kill_within_a_write_changes_nothing(model, store, people):
    store.enrol("f01", people["f01"][0])
    before = store.verify("f01", people["f01"][3])
    script = """if True:
        import os, sys, svkit
        from svkit.api.store_file import Tables

        def die(tables, *_):
            tables._db.execute("PRAGMA cache_size = 1")  # Changed pages now reach the file.
            tables._db.execute("DELETE FROM models")
            os.kill(os.getpid(), 9)

        Tables.set_models = die
        svkit.SpeakerStore(sys.argv[2], svkit.Verifier(sys.argv[1])).enrol("f01", *sys.argv[3:])
    """
    killed = subprocess.run([sys.executable, "-c", script, model, store.path, *people["f01"][1:]])
    assert killed.returncode == -signal.SIGKILL
    assert store.verify("f01", people["f01"][3]) == before
    assert store.speakers()[0].num_recordings == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 3", "format version 3"),
        ("PRAGMA application_id = 0", "another program's database"),
        ("UPDATE models SET data = substr(data, 2)", "fails its checksum"),
        ("UPDATE speakers SET gender = CAST(x'ff' AS TEXT)", "is damaged"),
        ("UPDATE recordings SET bandwidth = 'wide'", "is damaged"),
        ("UPDATE notes SET contour = 'text'", "is damaged"),
        ("UPDATE recordings SET data = substr(data, 2)", "fails its checksum"),
    ],
)
def test_a_changed_store_is_refused(change, message, store, people):
    store.enrol("f01", people["f01"][0])
    sql(store.path, change)
    with pytest.raises(SvkitError, match=message):
        store.verify("f01", people["f01"][1])


@pytest.mark.parametrize("text", [b"CREATE TABLE speakers", b"speech_seconds REAL", b"Alice"])
def test_damaged_text_is_a_named_error(text, store, people):
    store.enrol("Alice", people["f01"][0])
    store.path.write_bytes(store.path.read_bytes().replace(text, b"\xff" + text[1:]))
    with pytest.raises(SvkitError, match="is damaged"):
        store.identify(people["f01"][1])


@pytest.mark.parametrize("is_committed", [True, False])
def test_the_journal_is_zeroed_before_its_blocks_are_freed(is_committed, store, people, tmp_path):
    store.enrol("Secret Name", people["f01"][0])
    link = tmp_path / "journal blocks"
    with suppress(SvkitError), transaction(store.path, write=True) as tables:
        tables.remove("Secret Name")
        link.hardlink_to(f"{store.path}-journal")
        assert b"Secret Name" in link.read_bytes()
        if not is_committed:
            raise SvkitError("roll back")
    assert set(link.read_bytes()) == {0}
    assert len(store.speakers()) == (0 if is_committed else 1)


def test_threads_share_one_store(store, verifier, people):
    for name, files in people.items():
        store.enrol(name, files[0])
    test = verifier.analyse(people["f01"][1])
    expected = {name: store.verify(name, test).score for name in people}
    names, interval = list(people) * 25, sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(6) as executor:
            scores = list(executor.map(lambda name: store.verify(name, test).score, names))
    finally:
        sys.setswitchinterval(interval)
    assert scores == pytest.approx([expected[name] for name in names], abs=1e-4)
