"""Stage 0 for NTIMIT, TIMIT or a stand-in, with the protocol of Sanderson (2002).

The first women and last men by id are impostors, and the rest clients. Of each speaker's
sentences in string order, the first six enrol and the next four are tested.
"""

import argparse

from svkit.cli._data import labels_from
from svkit.cli._options import positive
from svkit.cli._preparing import add_preparation_options, prepare
from svkit.corpora.ntimit import IMPOSTORS, read_ntimit
from svkit.corpora.published import PublishedCorpus
from svkit.system.conf import Conf


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_preparation_options(parser)
    parser.add_argument(
        "--impostors", type=positive, default=IMPOSTORS, metavar="N", help="of each gender"
    )


def run(args: argparse.Namespace) -> None:
    def read(conf: Conf) -> PublishedCorpus:
        is_papers = all(each.settings.family == "cohort_gmm" for each in conf.subsystems)
        return read_ntimit(args.corpus, args.impostors, is_papers, labels_from(args))

    prepare(args, read)
