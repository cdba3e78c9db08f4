"""Fetching and unpacking a corpus's archive, so that an interrupted attempt loses nothing."""

import hashlib
import logging
import shutil
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from svkit.errors import SvkitError
from svkit.io.atomic import replacing

log = logging.getLogger(__name__)

_BLOCK = 1 << 20
_ATTEMPTS = 3  # In a row that bring nothing.
_RETRY_DELAY_SECONDS = 2.0  # It doubles with each of those.


@dataclass(frozen=True)
class Archive:
    """A `.tar.gz` at `name` under a mirror."""

    name: str
    md5: str
    size: int


def fetch(mirror: str, archive: Archive, directory: Path) -> None:
    """Download, check and unpack `archive` into `directory`, unless that was done before."""
    url, name = f"{mirror.rstrip('/')}/{archive.name}", PurePosixPath(archive.name).name
    partial, done = directory / f".{name}.partial", directory / f".{name}.done"
    if done.exists():
        return
    directory.mkdir(parents=True, exist_ok=True)
    partial.touch()
    _download(url, partial, archive.size)
    with partial.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if found != archive.md5:
        partial.unlink()
        raise SvkitError(
            f"{url} has the MD5 sum {found}, not {archive.md5}; run again, or give another --mirror"
        )
    log.info("Unpacking %s", name)
    _unpack(partial, directory)
    done.touch()
    partial.unlink()


def _download(url: str, partial: Path, size: int) -> None:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    from tqdm import tqdm

    failures = furthest = 0
    while (start := partial.stat().st_size) < size:
        failures, furthest = (0, start) if start > furthest else (failures, furthest)
        log.info("Downloading %s: %d of %d MB are here", url, start >> 20, size >> 20)
        cause = "the connection closed early"
        try:
            with urlopen(Request(url, headers={"Range": f"bytes={start}-"}), timeout=60) as reply:
                if not reply.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                    start = 0  # The server sends all of it.
                with (
                    partial.open("ab" if start else "wb") as file,
                    tqdm(total=size, initial=start, unit="B", unit_scale=True, disable=None) as bar,
                ):
                    while block := reply.read1(min(_BLOCK, size - file.tell())):
                        bar.update(file.write(block))
        except (OSError, HTTPException, ValueError) as error:
            cause = str(error)
        if partial.stat().st_size >= size:
            return
        if (failures := failures + 1) == _ATTEMPTS:
            raise SvkitError(
                f"cannot download {url}: {cause}; run again to resume, or give another --mirror"
            )
        delay = _RETRY_DELAY_SECONDS * 2 ** (failures - 1)
        log.info("The download failed (%s); retrying in %g s", cause, delay)
        time.sleep(delay)


def _unpack(source: Path, directory: Path) -> None:
    """Write the plain files that `directory` lacks; links are not followed or made."""
    with tarfile.open(source, "r|gz") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise SvkitError(f"the archive names {member.name}, which is outside {directory}")
            if member.isfile() and not (directory / name).exists():
                content = archive.extractfile(member)
                assert content
                with replacing(directory / name) as temporary, temporary.open("wb") as file:
                    shutil.copyfileobj(content, file)
