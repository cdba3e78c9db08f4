"""Kaldi's form for calling a launcher: `[options] [JOB=1:N] log command...`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from svkit.errors import SvkitError, UsageError
from svkit.jobs.logs import last_lines

# Unlike in Kaldi's launchers, a failure anywhere in a pipe is a failure of the job.
BASH = ("bash", "-o", "pipefail", "-c")

_RANGE = re.compile(r"([A-Za-z_]\w*)=([0-9]{1,9})(?::([0-9]{1,9}))?")
_MAX_NAMED = 5
_MAX_JOBS = 100_000
# GridEngine's options, which Kaldi's scripts pass to any launcher. All others take one value.
_NUM_VALUES = {"-V": 0, "-pe": 2}
_SYNONYMS = {"-tc": "--max-jobs-run"}


@dataclass(frozen=True)
class Request:
    """Jobs `numbers`, in whose log and command `variable`, if any, stands for the number."""

    options: dict[str, str]
    variable: str
    numbers: range
    log_pattern: str
    command_pattern: str

    @property
    def title(self) -> str:
        """What the jobs are called together: `mfcc` for the logs `exp/mfcc.JOB.log`."""
        return Path(self.log_pattern).stem.removesuffix(f".{self.variable}")

    def log(self, job: int) -> Path:
        """Return one job's log."""
        return Path(self._fill(self.log_pattern, job))

    def command(self, job: int) -> str:
        """Return one job's line for bash."""
        return self._fill(self.command_pattern, job)

    def failure(self, job: int, ending: str) -> str:
        """Return one line on a job that failed."""
        return f"job {job} {ending}; its log is {self.log(job)}"

    def raise_for(self, failures: dict[int, str]) -> None:
        """Raise SvkitError if there are `failures`, which say what happened to each job."""
        if not failures:
            return
        jobs = sorted(failures)
        lines = [f"{len(jobs)} of {len(self.numbers)} jobs failed"]
        for job in jobs[:_MAX_NAMED]:
            lines.append(self.failure(job, failures[job]))
        lines[1] += last_lines(self.log(jobs[0]))
        raise SvkitError("\n  ".join(lines))

    def _fill(self, pattern: str, job: int) -> str:
        return pattern.replace(self.variable, str(job)) if self.variable else pattern


def parse_request(words: Sequence[str]) -> Request:
    """Return what a launcher's arguments ask for. Options may stand on either side of the range."""
    options, rest = parse_options(words)
    variable, numbers = "", range(1, 2)
    if rest and (found := _RANGE.fullmatch(rest[0])):
        variable, numbers = found[1], range(int(found[2]), int(found[3] or found[2]) + 1)
        if not (numbers.start >= 1 and 1 <= len(numbers) <= _MAX_JOBS):
            raise UsageError(
                f"{rest[0]} is not a range of jobs; give 1 to {_MAX_JOBS:,} jobs, numbered from 1 "
                f"or above, as in {variable}=1:4"
            )
        options, rest = parse_options([*words[: -len(rest)], *rest[1:]])
    if len(rest) < 2:
        raise UsageError("expected [options] [JOB=1:N] log-file command...; see --help")
    if len(numbers) > 1 and variable not in rest[0]:
        raise UsageError(f"all jobs would write to {rest[0]}; put {variable} in the log's name")
    return Request(options, variable, numbers, rest[0], " ".join(map(_quote, rest[1:])))


def parse_options(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the leading options, as `--name value` or `--name=value`, and the other words."""
    options: dict[str, str] = {}
    rest = list(words)
    while rest and rest[0].startswith("-"):
        name, joined, value = rest.pop(0).partition("=")
        if not joined:
            count = _NUM_VALUES.get(name, 1)
            if len(rest) < count:
                raise UsageError(f"the launcher's option {name} needs a value")
            value, rest = " ".join(rest[:count]), rest[count:]
        name = _SYNONYMS.get(name, name)
        if name == "--max-jobs-run":
            if not re.fullmatch("[1-9][0-9]{0,8}", value):
                raise UsageError(f"--max-jobs-run takes a whole number above 0, not {value!r}")
            # A script's own limit must not lift the one in the user's $cmd.
            value = min(value, options.get(name, value), key=int)
        options[name] = value
    return options, rest


def _quote(word: str) -> str:
    """Quote as Kaldi does: only for white space, so that an escaped `|` or `>` acts in bash."""
    if re.fullmatch(r"\S+", word):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'
