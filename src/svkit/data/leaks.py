"""Keeping the evaluation speakers out of the data that a system is trained or calibrated on.

Equal names in two corpora are taken for one person unless the conf says otherwise: a needless stop
costs one setting, while a missed leak gives error rates that are too good.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from svkit.data.datadir import Utterance
from svkit.data.protocol import Overlaps
from svkit.errors import SvkitError, some_of
from svkit.io.fields import comparable
from svkit.warning_codes import create_warning


def _person(speaker: str) -> str:
    return comparable(speaker).casefold()


def shared_names(utterances: Iterable[Utterance], others: Iterable[Utterance]) -> list[str]:
    """Return the speakers of `utterances` whose names, in any case, also occur in `others`."""
    people = set(map(_person, {item.speaker for item in others}))
    return sorted(name for name in {u.speaker for u in utterances} if _person(name) in people)


def keep_apart(
    utterances: Sequence[Utterance],
    evaluated: Sequence[Utterance],
    policy: str,
    role: str,
    same_corpus: bool,
) -> tuple[dict[str, str | None], list[str]]:
    """Return what the `protocol.shared_speakers` policy does to speakers of the `role` data.

    That is each speaker's new name, or None if they are dropped, and warnings for the report.
    Within one corpus, names that differ in case are different people.
    """
    overlaps = Overlaps(evaluated)
    copies = [item for item in utterances if overlaps.of(item)]
    names = shared_names(utterances, evaluated)
    if same_corpus:
        names = sorted({item.speaker for item in evaluated}.intersection(names))
    shared = sorted({*names, *(item.speaker for item in copies)})
    if not shared:
        return {}, []
    who = f"{len(shared):,} speaker{'s' * (len(shared) > 1)} ({some_of(shared)})"
    if policy == "allow":
        text = f"The {role} and evaluation data share {who}: the error rates are optimistic."
        return {}, [create_warning("shared_speakers", text, speakers=len(shared))]
    if policy == "drop" and role == "training":
        text = f"Left out of training, since they are evaluated: {who}."
        warning = create_warning("dropped_speakers", text, speakers=len(shared))
        return dict.fromkeys(shared), [warning]
    if policy == "namesakes" and not copies and not same_corpus:
        text = f"Taken for different people in the {role} and evaluation data: {who}."
        warning = create_warning("namesakes", text, speakers=len(shared))
        return {name: f"{name}@{role}" for name in shared}, [warning]
    remedies = ["remove them from one side"]
    if role == "training":
        remedies.append("--set protocol.shared_speakers=drop leaves them out of training")
    if not copies and not same_corpus:
        remedies.append("if only the names are the same, --set protocol.shared_speakers=namesakes")
    evidence = f", and the very same audio ({copies[0].label})" if copies else ""
    raise SvkitError(
        f"the {role} and evaluation data share {who}{evidence}, which would make the error rates "
        f"too good; {'; '.join(remedies)}; to accept the leak, --set protocol.shared_speakers=allow"
    )


def renamed(utterances: Iterable[Utterance], changes: dict[str, str | None]) -> list[Utterance]:
    """Return `utterances` after the changes that `keep_apart` gave."""
    kept = []
    for item in utterances:
        if item.speaker not in changes:
            kept.append(item)
        elif name := changes[item.speaker]:
            key = f"{name}-{item.key.removeprefix(f'{item.speaker}-')}"
            kept.append(replace(item, key=key, speaker=name))
    return kept
