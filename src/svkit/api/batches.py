"""Applying a model to many recordings: in parallel jobs, a batch at a time."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from svkit.api.verifier import Verifier
from svkit.audio.reader import AudioSource
from svkit.data.corpus import Corpus
from svkit.errors import SvkitError
from svkit.frontend.front_end import worth_compiling_finish
from svkit.io.commands import require_allowed
from svkit.jobs.runner import Jobs
from svkit.system.model import Analysis, Model

_MOST_PER_TASK = 64
_TYPICAL_FRAMES = 400

type PathLike = str | os.PathLike[str]
type Excluded = list[dict[str, str]]
"""The files that were left out, as `{path, reason}`."""


@dataclass(frozen=True)
class Shared:
    """A verifier inside a task. It travels as its path, and each worker opens that once."""

    verifier: Verifier

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self.verifier.path.absolute(), self.verifier.model.file.fingerprint)


@lru_cache(maxsize=1)
def _opened(path: Path, fingerprint: str) -> Shared:
    verifier = Verifier(path)
    if verifier.model.file.fingerprint != fingerprint:
        raise SvkitError(f"{path} was replaced while it was in use; run this again")
    return Shared(verifier)


@dataclass(frozen=True)
class Batches:
    """Jobs on this machine, with a temporary `folder` for their logs and files."""

    jobs: Jobs
    folder: Path

    @classmethod
    @contextmanager
    def started(cls, nj: int | None) -> Iterator[Self]:
        folder, keeps_logs = Path(tempfile.mkdtemp(prefix="svkit-")), False
        try:
            with Jobs(nj=nj) as jobs:
                yield cls(jobs, folder)
        except SvkitError as error:
            keeps_logs = str(folder) in str(error)  # A failed job's message names its log.
            raise
        finally:
            for path in folder.glob("*.*"):
                path.unlink()
            if not keeps_logs:
                shutil.rmtree(folder)

    def run[T, R](
        self, job: Callable[[Sequence[T]], R], items: Sequence[T], name: str, total: int = 0
    ) -> Iterator[R]:
        """Yield `job` of one stretch of `items` after another.

        The jobs count their progress up to `total`, which by default is the number of items.
        """
        total = total or len(items)
        share = min(_MOST_PER_TASK, max(total // (4 * self.jobs.nj), 16))
        size = max(share * len(items) // max(total, 1), 1)
        tasks = [items[start : start + size] for start in range(0, len(items), size)]
        return self.jobs.run(job, tasks, self.folder / "log", name, total)


def sources_of(corpus: Corpus, allow_commands: bool) -> dict[str, AudioSource]:
    """Return each utterance's audio by its key, unless there is none or it may not be run."""
    sources = {item.key: item.source for item in corpus.utterances if item.source}
    if not sources:
        raise SvkitError(f"{corpus.root} has no audio; give recordings, or a wav.scp of them")
    for source in sources.values():
        if source.command:
            require_allowed(source.path, allow_commands)
    return sources


def analysed(model: Model, source: AudioSource, total: int) -> Analysis:
    """Analyse one of `total` recordings. A command is run: `sources_of` has let it through."""
    compiled = worth_compiling_finish(_TYPICAL_FRAMES * total)
    return model.analyse(source, compiled=compiled, allow_commands=True)
