"""The errors that reach users as one message, without a traceback."""

import errno
import re
from collections.abc import Iterable

from svkit.memory import room_under_ulimit

OUT_OF_MEMORY = "out of memory"

# Near a `ulimit`, the dynamic loader, threads and C++ libraries fail with these messages, in
# exceptions of any type.
_ALLOCATION_FAILURE = re.compile(
    r"failed to map segment|cannot map zero-fill|(cannot|failed to|unable to) allocate|bad_alloc"
    r"|can't start new thread",
    re.IGNORECASE,
)
_NEAR_LIMIT_BYTES = 200 << 20

# Control codes, also as undecodable bytes, and the marks that reverse the direction of text. Tabs
# and line ends stay, as does the leading carriage return with which a progress bar is redrawn.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\udc80-\udc9f]|(?!\A)\r(?!\n)"
)


class SvkitError(Exception):
    """Bad input. The message names the file, line or key, the cause and the remedy."""


class UsageError(SvkitError):
    """A wrong call: the command exits with status 2."""


class UnusableError(SvkitError):
    """One recording cannot be used. A recipe leaves it out; the message is only the reason."""


class NoSpeechError(UnusableError):
    """A recording can be read, but is silent or too short."""


def some_of(names: Iterable[str], limit: int = 5) -> str:
    """Return the first few of `names` for a message, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def printable(text: str) -> str:
    """Return `text` with the characters that a terminal would obey spelled out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def describe_error(error: BaseException) -> str | None:
    """Return the message for an error that users can mend, or None if it is a bug in svkit."""
    if isinstance(error, SvkitError):
        cause = error.__cause__  # If that is a failed allocation, the error's remedy is wrong.
        return describe_error(cause) if cause and _is_out_of_memory(cause) else str(error)
    if _is_out_of_memory(error):
        detail = str(error).strip().rpartition("\n")[2]
        remedy = "use a smaller model or less data at a time, or allow more memory"
        return f"{OUT_OF_MEMORY}{f' ({detail})' if detail else ''}; {remedy}"
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return f"{where}{error.strerror or error}{'; free some space and run again' * full}"
    return None


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether `error`, or the error that it was raised from, is a failed allocation."""
    if error is None:
        return False
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    if _ALLOCATION_FAILURE.search(str(error)) and room_under_ulimit() < _NEAR_LIMIT_BYTES:
        return True
    return _is_out_of_memory(error.__cause__)
