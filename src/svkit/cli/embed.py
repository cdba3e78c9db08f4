"""Write each recording's speaker vector, from any family of model that has them.

svkit embed exp/model.svkit archive ark,scp:vectors.ark,vectors.scp
svkit embed exp/model.svkit a.wav ark,t:-
"""

import argparse
from contextlib import closing
from pathlib import Path

from svkit.api.embedding import embed_each
from svkit.api.verifier import Verifier
from svkit.arrays import Array
from svkit.cli import _front_end as shared
from svkit.cli._options import positive
from svkit.errors import UnusableError
from svkit.io.commands import require_allowed
from svkit.io.file_kinds import VECTOR_ARCHIVE

GROUP = "use"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a run's exp/model.svkit")
    shared.add_audio_input(parser)
    shared.add_table_output(parser, VECTOR_ARCHIVE)
    parser.add_argument(
        "--subsystem",
        metavar="NAME",
        help="whose vector (default: those that take audio of any bandwidth, end to end)",
    )
    parser.add_argument("--nj", type=positive, metavar="N", help="jobs (default: the cores)")


def run(args: argparse.Namespace) -> None:
    args.config = args.model  # The input besides the audio that the output must not replace.
    verifier, sources = Verifier(args.model), shared.audio_sources(args)
    for source in sources.values():
        if source.command:
            require_allowed(source.path, args.allow_commands)
    with closing(embed_each(verifier, sources, args.subsystem, args.nj)) as results:

        def next_vector(_key: str, _source: object) -> tuple[Array, shared.Notes]:
            _, result = next(results)
            if isinstance(result, UnusableError):
                raise result
            return result

        shared.write_each(args, sources.items(), next_vector)
