"""Erasing SQLite's rollback journal, which holds the old content of every changed page.

`secure_delete` overwrites deleted rows in the database only. SQLite unlinks the journal as it is,
which leaves those rows in the disk's free blocks.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BLOCK_BYTES = 1 << 20


@contextmanager
def erase_journal_afterwards(database: Path) -> Iterator[None]:
    """Zero the journal of `database` after the block has committed or rolled back.

    Enter this with the write lock held, so that the journal is this transaction's.
    """
    path = Path(f"{database.resolve()}-journal")
    if not path.exists():  # No page has changed.
        yield
        return
    with path.open("r+b") as journal:
        try:
            yield
        finally:
            status, is_linked = os.fstat(journal.fileno()), False
            with suppress(FileNotFoundError):
                is_linked = os.path.samestat(status, path.stat())
            # After a failed rollback the journal is still linked, and recovery needs it.
            if not is_linked:
                for offset in range(0, status.st_size, _BLOCK_BYTES):
                    journal.write(bytes(min(_BLOCK_BYTES, status.st_size - offset)))
                journal.flush()
                os.fsync(journal.fileno())
