"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or a descriptor, which has no content to keep."""
    return path.is_fifo() or path.is_char_device() or path.parent in (Path("/dev"), Path("/dev/fd"))


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`, which keeps its mode and, where permitted, owner and group."""
    if target.is_file():
        old = target.stat()
        for owner_and_group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(source, *owner_and_group)
        with suppress(PermissionError):  # FAT and some network mounts have no modes.
            source.chmod(stat.S_IMODE(old.st_mode))
    source.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`; if the block succeeds, it becomes `path`."""
    if is_stream(path):
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        if path.is_file():
            temporary.touch(0o600)  # The file that it replaces may be private.
        yield temporary
        replace_file(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` with `text`, as UTF-8."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="surrogateescape")
