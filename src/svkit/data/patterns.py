"""Speakers from file names, for a folder that does not have one subfolder for each speaker."""

import re
import shlex
from collections.abc import Sequence

from svkit.data.walk import Parts
from svkit.errors import UsageError, some_of

# Folders that people name after a part of a corpus, or after what they hold.
_NO_SPEAKER = re.compile(
    r"(enroll?(ment)?|probes?|test(ing)?|train(ing)?|dev|eval(uation)?|val|valid(ation)?|(fe)?males?"
    r"|audio|clips|data|flac|mp3|recordings|wavs?)([-_ ][a-z]+)*",
    re.IGNORECASE,
)
_IN_FOLDER = ("^[^/]+/([^/]+)/", "^[^/]+/[^/]+/([^/]+)/", "([^/]+)/[^/]+$")
_IN_NAME = (
    *(
        pattern.replace("_", mark)
        for pattern in ("^([^_]+)_", "^([^_]+_[^_]+)_", "^[^_]+_([^_]+)_")
        for mark in "_- "
    ),
    "^([A-Za-z]+)[0-9]",
    "^([0-9]+)[A-Za-z]",
    "([^_ -]+)[.][^.]+$",
)


class SpeakerPattern:
    """A regular expression, searched for in a file's name or, if it holds a `/`, in its path.

    The speaker is the group named `speaker`, or else the first. `session` may name another.
    """

    def __init__(self, text: str) -> None:
        example = "an example is '^([^_]+)_' for ann_01.wav"
        try:
            self._regex = re.compile(text)
        except re.error as error:
            raise UsageError(
                f"--speaker-pattern {text!r} is no regular expression ({error}); {example}"
            ) from None
        named = self._regex.groupindex
        groups = [n for n in range(1, self._regex.groups + 1) if n != named.get("session")]
        if not groups:
            raise UsageError(f"--speaker-pattern {text!r} needs (...) round the speaker; {example}")
        self._group = named.get("speaker", groups[0])

    def read(self, parts: Parts) -> tuple[str, str | None]:
        """Return a file's speaker, or "" if the pattern finds none, and its session."""
        match = self._regex.search("/".join(parts) if "/" in self._regex.pattern else parts[-1])
        return (match[self._group] or "", match.groupdict().get("session")) if match else ("", None)


def why_no_speakers(files: Sequence[Parts]) -> str | None:
    """Return why the folders at the top of a corpus cannot be its speakers, if they cannot."""
    folders = sorted({parts[0] for parts in files if len(parts) > 1})
    if sum(len(parts) == 1 for parts in files) * 2 > len(files):
        return "holds audio, but no folder for each speaker"
    if sum(bool(_NO_SPEAKER.fullmatch(name)) for name in folders) >= min(len(folders), 2):
        return f"has its audio in {some_of(folders)}, which cannot be the speakers"
    if len(folders) == 1 and _best_pattern(files):
        return f"has all its audio in {folders[0]}, which would be the only speaker"
    return None


def suggest_pattern(files: Sequence[Parts]) -> str:
    """Return the remedy for a folder without speakers: a pattern, and whom it would find."""
    example = "/".join(files[0])
    if not (best := _best_pattern(files)):
        return (
            f"give --speaker-pattern a regular expression whose group is the speaker of {example}"
        )
    pattern, speakers = best
    return (
        f"if the speakers are {some_of(speakers)}, as in {example}, "
        f"add --speaker-pattern {shlex.quote(pattern)}"
    )


def _best_pattern(files: Sequence[Parts]) -> tuple[str, list[str]] | None:
    """Return the usual pattern that best sorts the files into several speakers, and those."""
    found = []
    for text in (*_IN_FOLDER, *_IN_NAME):
        pattern = SpeakerPattern(text)
        names = [name for parts in files if (name := pattern.read(parts)[0])]
        speakers = sorted(set(names))
        plausible = len(speakers) > 1 and not all(map(_NO_SPEAKER.fullmatch, speakers))
        if plausible and len(names) * 2 > len(files):
            found.append((len(speakers) < len(names), len(names), text, speakers))
    if not found:
        return None
    repeats, _, text, speakers = max(found, key=lambda each: each[:2])
    # One file each under a number is a count of takes, not a list of people.
    return (text, speakers) if repeats or not all(map(str.isdigit, speakers)) else None
