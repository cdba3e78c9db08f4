"""Several training corpora as one."""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from svkit.data.datadir import Utterance, unused
from svkit.data.generate import by_speaker
from svkit.data.leaks import renamed
from svkit.data.protocol import Overlaps


def pooled(corpora: Sequence[Sequence[Utterance]]) -> list[Utterance]:
    """Return the utterances of all the corpora, each recording once.

    Speakers of two corpora are one person only if they share a recording: the same file, or under
    the same name an exact copy of it. Otherwise the second corpus's `ann` becomes `ann@2`.
    """
    pool = list(corpora[0]) if corpora else []
    for number, utterances in enumerate(corpora[1:], 2):
        earlier, overlaps = by_speaker(pool), Overlaps(pool)
        speakers = by_speaker(utterances)
        names, keys = {*earlier, *speakers}, {item.key for item in pool}
        for speaker, own in speakers.items():
            repeats = _copies(own, earlier.get(speaker, []))
            repeats |= {item.key: pool[found[0]] for item in own if (found := overlaps.of(item))}
            new = [item for item in own if item.key not in repeats]
            if repeats:
                first = repeats[min(repeats)]
                new = [replace(item, gender=first.gender) for item in new]
                new = renamed(new, {speaker: first.speaker})
            elif speaker in earlier:
                new = renamed(new, {speaker: unused(f"{speaker}@{number}", names)})
            pool += [replace(item, key=unused(item.key, keys)) for item in new]
    return sorted(pool, key=lambda item: item.key)


def _copies(items: Sequence[Utterance], others: Sequence[Utterance]) -> dict[str, Utterance]:
    """Return, by key, the one among `others` that each of `items` is an exact copy of."""
    if not others:
        return {}
    alike: dict[object, list[tuple[str, Utterance]]] = {}
    copies = {}
    for index, item in enumerate((*others, *items)):
        if source := item.source:
            with suppress(OSError, ValueError):  # A command, or a file that stage 1 will name.
                size = Path(source.path).stat().st_size
                group = alike.setdefault((size, replace(source, path="")), [])
                if index < len(others):
                    group.append((source.path, item))
                elif same := [u for path, u in group if filecmp.cmp(path, source.path, False)]:
                    copies[item.key] = same[0]
    return copies
