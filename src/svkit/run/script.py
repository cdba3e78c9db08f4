"""Running a recipe's script, and its steps for it.

A step is a script whose one line calls an svkit tool. Starting Python, numba and the jobs for each
would take longer than a small corpus does, so `utils/stages.sh` offers every step to this process,
over a pipe. One that the user has edited or replaced is handed back, and runs as a program.
"""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

INTERRUPTED = (129, 130, 143)
"""The exit statuses after SIGHUP, SIGINT and SIGTERM."""
_TOOL_CALL = re.compile(
    r'(?:#.*\n)*\. "\$\(dirname -- "\$0"\)/\.\./path\.sh" && exec svkit ([\w -]+) "\$@"\n'
)


@contextmanager
def environment(options: Mapping[str, object]) -> Iterator[None]:
    """Set `SVKIT_<OPTION>` for each option within the block; None and False are empty."""
    variables = {
        f"SVKIT_{name.upper()}": "" if value is None or value is False else str(value)
        for name, value in options.items()
    }
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def run_script(script: Path, arguments: Sequence[str], call: Callable[[list[str]], int]) -> int:
    """Run a recipe's stages in the current directory, and return its exit status.

    `call(words)` does what `svkit words...` would. A request is the stage, the step's script and
    its arguments; the answer is an exit status, or `-` for a script that must really be run.
    """
    sys.stdout.flush()
    (requests, to_us), (from_us, answers) = os.pipe(), os.pipe()
    theirs = to_us, from_us, os.dup(1), os.dup(2)
    variables = {"SVKIT_STARTED": " ".join(map(str, theirs))}
    with ExitStack() as stack:
        incoming = stack.enter_context(os.fdopen(requests, "rb"))
        outgoing = stack.enter_context(os.fdopen(answers, "wb", buffering=0))
        try:
            bash = subprocess.Popen(
                ["bash", script, *arguments], env=os.environ | variables, pass_fds=theirs
            )
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        stack.callback(bash.wait)
        stack.callback(bash.send_signal, signal.SIGTERM)  # Nothing, if it has ended.
        while words := _read_request(incoming):
            stage, step, *rest = words
            tool = _tool_of(Path(step)) if step else []
            with environment({"stage": stage}):
                answer = "-" if tool is None else call([*tool, *rest])
            if answer in INTERRUPTED:
                return int(answer)
            sys.stdout.flush()
            with suppress(BrokenPipeError):  # Ctrl-C has ended the script too.
                outgoing.write(f"{answer}\n".encode())
        status = bash.wait()
    return status if status >= 0 else 128 - status


def _read_request(incoming: IO[bytes]) -> list[str]:
    """Read a line with the number of words, then the words, each ended by a zero byte."""
    count, data = int(incoming.readline() or 0), bytearray()
    while data.count(0) < count and (byte := incoming.read(1)):
        data += byte
    return [os.fsdecode(bytes(word)) for word in data.split(b"\0")[:-1]]


def _tool_of(script: Path) -> list[str] | None:
    """Return the tool that `script` calls, if that is all it does."""
    found = script.is_file() and _TOOL_CALL.fullmatch(script.read_text("utf-8", "replace"))
    return found[1].split() if found else None
