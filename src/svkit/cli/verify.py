"""Judge whether a recording is of an enrolled speaker.

Without --json, the exit status is 0 for an acceptance, 3 for a rejection, and 4 for no decision.
"""

import argparse

from svkit.api.decision import Verdict
from svkit.api.speakers import SpeakerStore
from svkit.api.verifier import Verifier
from svkit.cli._claims import add_claims, answer_claims, wants_list
from svkit.cli._judging import add_decision, add_model, rule_from, show, sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, with_store=True)
    add_claims(parser, "NAME", "AUDIO")
    add_decision(parser, "it is NAME")


def run(args: argparse.Namespace) -> int:
    is_list, rule = wants_list(args, "NAME AUDIO"), rule_from(args)
    store = SpeakerStore(args.store, Verifier(args.model))

    def judge(name: str, audio: str) -> Verdict:
        return store.verify(name, sources(args, [audio])[0], rule)

    if is_list:
        store.speakers()  # A store that cannot be used ends the run, rather than every claim.
        return answer_claims(args, ("name", "audio"), judge)
    name = args.first
    return show(
        args, judge(name, args.second), f"Accept: it is {name}", f"Reject: it is not {name}"
    )
