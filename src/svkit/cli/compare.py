"""Judge whether two recordings are of one person.

The first is enrolled and the second tested, as in a line of a trial list. Without --json, the exit
status is 0 for an acceptance, 3 for a rejection, and 4 for no decision.
"""

import argparse
import os
from contextlib import suppress
from functools import lru_cache

from svkit.api.decision import Verdict
from svkit.api.recording import Recording
from svkit.api.verifier import Verifier
from svkit.audio.reader import AudioSource
from svkit.cli._claims import add_claims, answer_claims, wants_list
from svkit.cli._judging import add_decision, add_gender, add_model, rule_from, show, sources
from svkit.errors import UnusableError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, with_store=False)
    add_claims(parser, "AUDIO", "AUDIO")
    add_decision(parser, "they are of one person")
    add_gender(parser)


def run(args: argparse.Namespace) -> int:
    is_list, rule, verifier = wants_list(args, "AUDIO AUDIO"), rule_from(args), Verifier(args.model)

    @lru_cache(maxsize=64)
    def analysed(source: AudioSource, _version: object) -> Recording:
        return verifier.analyse(source)

    def reused(source: AudioSource) -> AudioSource | Recording:
        """Analyse a file once for many lines, unless it changes or is long."""
        with suppress(OSError, ValueError, UnusableError):  # `compare` will say what is wrong.
            if 0 < (status := os.stat(source.path)).st_size < 4e6:  # noqa: PTH116
                return analysed(source, (status.st_ino, status.st_ctime_ns, status.st_size))
        return source

    def judge(*paths: str) -> Verdict:
        first, second = map(reused, sources(args, paths))
        return verifier.compare(first, second, rule, gender=args.gender)

    if is_list:
        return answer_claims(args, ("enrolment", "test"), judge)
    verdict = judge(args.first, args.second)
    return show(args, verdict, "Accept: the same speaker", "Reject: different speakers")
