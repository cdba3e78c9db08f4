"""Conf keys as a small tool's options, with the plain defaults and not a system's tuning."""

import argparse
import dataclasses
import logging
from typing import Any

from svkit.config.schema import build
from svkit.errors import SvkitError, UsageError


def add_settings(parser: argparse.ArgumentParser, section: type, *names: str) -> None:
    """Declare an option for each of the section's keys `names`, by default for all of them."""
    for field in dataclasses.fields(section):
        if not names or field.name in names:
            default = "null" if field.default is None else field.default
            is_word = isinstance(field.default, str)
            parser.add_argument(
                "--" + field.name.replace("_", "-"),
                default=argparse.SUPPRESS,
                metavar="FILE" if field.metadata["path"] else "WORD" if is_word else "N",
                help=f"{field.metadata['doc']} (default: {default})",
            )


def settings_from[T](args: argparse.Namespace, section: type[T], **fixed: Any) -> T:
    """Return the section with the options that were given."""
    names = [field.name for field in dataclasses.fields(section)]  # type: ignore[arg-type]
    given = {name: vars(args)[name] for name in names if name in args}
    try:
        return build(section, {k: None if v == "null" else v for k, v in given.items()} | fixed)
    except SvkitError as error:
        key, _, fault = str(error).removeprefix("conf key ").partition(" ")
        raise UsageError(f"--{key.replace('_', '-')} {fault}") from None


def add_seed(parser: argparse.ArgumentParser) -> None:
    """Declare `--seed`."""
    parser.add_argument("--seed", type=int, default=0, help="of every random draw (default: 0)")


def show_iterations() -> None:
    """Show EM's progress, which a recipe sends to its log."""
    logging.getLogger("svkit").setLevel(logging.DEBUG)
