"""The speaker vectors of many recordings."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from svkit.api.batches import Batches, Excluded, PathLike, Shared, analysed, sources_of
from svkit.api.verifier import Verifier
from svkit.arrays import Array
from svkit.audio.reader import AudioSource
from svkit.data.corpus import list_recordings
from svkit.errors import UnusableError
from svkit.jobs.progress import advance

type Embedded = tuple[Array, tuple[str, ...]] | UnusableError
"""A recording's vector and notes, or why it has none."""


@dataclass(frozen=True)
class Embeddings:
    """Each usable recording's vector, by its utterance id."""

    vectors: dict[str, Array]
    excluded: Excluded


def embed_all(
    verifier: Verifier,
    archive: PathLike,
    subsystem: str | None = None,
    *,
    nj: int | None = None,
    allow_commands: bool = False,
) -> Embeddings:
    """Return `Verifier.embed` of each recording of a folder, table, data directory or wav.scp."""
    corpus = list_recordings(Path(archive))
    sources = sources_of(corpus, allow_commands)
    found = Embeddings({}, list(corpus.excluded))
    for key, result in embed_each(verifier, sources, subsystem, nj):
        if isinstance(result, UnusableError):
            found.excluded.append({"path": sources[key].path, "reason": str(result)})
        else:
            found.vectors[key] = result[0]
    return found


def embed_each(
    verifier: Verifier, sources: Mapping[str, AudioSource], subsystem: str | None, nj: int | None
) -> Generator[tuple[str, Embedded]]:
    """Yield each key with its result, in order. Any command among `sources` is run."""
    verifier.model.file.conf.front_end(subsystem)  # Refuses an unknown name.
    job = partial(_embed, Shared(verifier), subsystem, len(sources))
    with Batches.started(nj) as batches:
        parts = batches.run(job, list(sources.values()), "embed")
        yield from zip(sources, (result for part in parts for result in part), strict=True)


def _embed(
    shared: Shared, subsystem: str | None, total: int, sources: Sequence[AudioSource]
) -> list[Embedded]:
    model = shared.verifier.model
    results: list[Embedded] = []
    for source in sources:
        try:
            analysis = analysed(model, source, total)
            results.append((model.vector(analysis, subsystem), analysis.notes))
        except UnusableError as error:
            results.append(error.with_traceback(None))
        advance()
    return results
