"""The `svkit` command. The tool `svkit some-name` is the module `svkit.cli.some_name`.

A tool's docstring is its help. It defines `add_arguments(parser)` and `run(args)`, and is imported
only when called. `GROUP = "tables"` names its place in `svkit --help`. Modules whose names start
with `_` hold what tools share.
"""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from svkit.cli._signals import Terminated, raise_on_termination
from svkit.errors import OUT_OF_MEMORY, UsageError, describe_error, printable
from svkit.memory import reuse_memory


def tool_names() -> list[str]:
    """Return the name of every tool."""
    return sorted(p.stem.replace("_", "-") for p in Path(__file__).parent.glob("[a-z]*.py"))


def load_tool(name: str) -> tuple[ModuleType, argparse.ArgumentParser]:
    """Return a tool's module and its parser."""
    tool = importlib.import_module(f"svkit.cli.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(
        prog=getattr(tool, "PROGRAM", f"svkit {name}"),
        description=tool.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        color=False,  # `_Printable` would show the escape codes as text.
    )
    tool.add_arguments(parser)
    return tool, parser


class _Printable:
    """A text stream that spells out control codes, so that no file's name can drive a terminal.

    Data for other programs goes to `sys.stdout.buffer`, and is not changed.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def writelines(self, lines: Sequence[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _ToStderr(logging.Handler):
    """Prints messages on whatever `sys.stderr` is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


_HANDLER = _ToStderr()


def _run(argv: Sequence[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        from svkit.cli._overview import overview

        print(overview(), file=sys.stdout if argv else sys.stderr)
        return 0 if argv else 2
    if argv[0] == "--version":
        from importlib.metadata import version

        print("svkit", version("svkit"))
        return 0
    if argv[0] not in tool_names():
        raise UsageError(f"there is no tool named {argv[0]!r}; `svkit --help` lists them")
    reuse_memory()
    tool, parser = load_tool(argv[0])
    status: int | None = tool.run(parser.parse_args(argv[1:]))
    sys.stdout.flush()
    return status or 0


def _largest_file(argv: Sequence[str]) -> str:
    """Return a sentence on the largest file that the arguments name, if it is large."""
    files = filter(os.path.isfile, (name for w in argv for name in (w, w.partition(":")[2])))
    size, name = max(((Path(file).stat().st_size, file) for file in files), default=(0, ""))
    return f". The largest file given is {name}, of {size / 1e6:,.0f} MB" if size > 1e7 else ""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one tool and return its exit status: 1 for bad input, 2 for a wrong call.

    It may be called many times in a process, and from within a tool.
    """
    logging.getLogger().addHandler(_HANDLER)
    logging.getLogger("svkit").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the locale.
    out: Any = _Printable(sys.stdout)
    err: Any = _Printable(sys.stderr)
    argv = sys.argv[1:] if argv is None else argv
    with redirect_stdout(out), redirect_stderr(err):
        try:
            with raise_on_termination():
                return _run(argv)
        except BrokenPipeError:
            # Python flushes stdout again as it exits, which must not complain a second time.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KeyboardInterrupt as interrupt:
            print("svkit: interrupted", file=sys.stderr)
            return interrupt.exit_status if isinstance(interrupt, Terminated) else 130
        except BaseException as error:
            if (message := describe_error(error)) is None:
                raise
            if message.startswith(OUT_OF_MEMORY):
                message += _largest_file(argv)
            print(f"svkit: error: {message}", file=sys.stderr)
            return 2 if isinstance(error, UsageError) else 1
