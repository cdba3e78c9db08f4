"""Running the shell commands that Kaldi's lists and specifiers can name, when that is allowed."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from svkit.errors import SvkitError


class CommandError(SvkitError):
    """A command ran and failed."""


def require_allowed(command: str, allowed: bool) -> None:
    """Refuse `command` unless the user has allowed commands."""
    if not allowed:
        raise SvkitError(
            f"{command!r} is a shell command, and was not run; "
            "name a file instead, or pass --allow-commands if you trust it"
        )


@contextmanager
def piped(command: str, *, writing: bool = False) -> Iterator[IO[bytes]]:
    """Yield the output of `command` (its input when `writing`), then check how it ended.

    Kaldi's bar may be left on the command. Bash runs it with `pipefail`, so a failure early in a
    pipeline cannot pass for short output.
    """
    command = command.strip().strip("|").strip()
    if "\0" in command:
        raise CommandError(f"the command {command!r} holds a zero byte; correct it")
    with tempfile.TemporaryFile() as messages:
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", "--", command],
            stdin=subprocess.PIPE if writing else subprocess.DEVNULL,
            stdout=None if writing else subprocess.PIPE,
            stderr=messages,
        )
        pipe = process.stdin or process.stdout
        assert pipe is not None
        stopped_reading = False
        try:
            yield pipe
            if writing:
                pipe.flush()
            else:
                pipe.read()
        except BrokenPipeError:
            if not writing:
                raise
            stopped_reading = True
        except BaseException:
            process.kill()
            raise
        finally:
            with suppress(BrokenPipeError):
                pipe.close()
            status = process.wait()
        if status or stopped_reading:
            messages.seek(0)
            said = " ".join(messages.read().decode(errors="replace").split())[-300:]
            ending = f"ended with status {status}" if status else "did not read all of its input"
            raise CommandError(f"the command {command!r} {ending}" + (f": {said}" if said else ""))
