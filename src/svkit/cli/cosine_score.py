"""Score trials by the cosine between speaker vectors.

A vector of zeros scores 0. For example:

  svkit cosine-score scp:xvector.scp scp:xvector.scp trials scores
"""

import argparse

from svkit.cli._vectors import Comparison
from svkit.subspace.projection import unit_length


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Comparison.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    comparison = Comparison(args)
    comparison.write(unit_length(comparison.models), unit_length(comparison.tests))
