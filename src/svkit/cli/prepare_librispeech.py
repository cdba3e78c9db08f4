"""Stage 0 for LibriSpeech, which it can download: trials are generated across chapters."""

import argparse

from svkit.cli._preparing import add_preparation_options, prepare
from svkit.corpora import librispeech
from svkit.corpora.published import PublishedCorpus
from svkit.system.conf import Conf


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_preparation_options(parser)
    parser.add_argument("--download", metavar="PARTS", help="mini, or parts with commas between")
    parser.add_argument("--mirror", metavar="URL", default=librispeech.MIRROR, help="OpenSLR's")
    parser.add_argument("--eval-parts", metavar="PARTS", help="default: test-*, or else dev-*")


def run(args: argparse.Namespace) -> None:
    def read(conf: Conf) -> PublishedCorpus:
        if args.download:
            librispeech.download(args.corpus, args.download, args.mirror)
        parts = args.eval_parts.split(",") if args.eval_parts else []
        return librispeech.read_librispeech(args.corpus, parts, conf.run.protocol, conf.run.seed)

    prepare(args, read)
