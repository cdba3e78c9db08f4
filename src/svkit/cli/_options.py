"""Options that several tools take."""

import argparse
import os

from svkit.system.conf import Conf
from svkit.system.lookup import load_conf


def add_conf_options(parser: argparse.ArgumentParser, default: str = "default") -> None:
    """Add `--config` and `--set`; `default` only says in the help what is used without them."""
    parser.add_argument("--config", metavar="NAME|FILE", help=f"the conf (default: {default})")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override one conf key; may be repeated",
    )


def conf_from(args: argparse.Namespace) -> Conf:
    """Return the conf that `--config` and `--set` describe."""
    return load_conf(args.config or os.environ.get("SVKIT_CONFIG") or "default", args.set)


def add_job_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `run.sh` passes to every step, besides the conf."""
    parser.add_argument("--nj", type=positive, metavar="N", help="jobs (default: the cores)")
    parser.add_argument("--cmd", help="a launcher with its options, such as 'slurm.py --mem 2G'")
    parser.add_argument(
        "--allow-commands", action="store_true", help="run wav.scp entries that are commands"
    )
    parser.add_argument(
        "--skip-unusable", action="store_true", help="skip trials whose recordings cannot be used"
    )
    parser.add_argument(
        "--device", choices=("auto", "cpu", "gpu"), help="where a network runs (default: auto)"
    )
    parser.add_argument("--threads", type=positive, metavar="N", help="of each job's network")


def count(text: str, least: int = 0) -> int:
    """Parse a whole number from `least` up."""
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} up, not {text!r}")
    return int(text)


def positive(text: str) -> int:
    """Parse a count of at least one."""
    return count(text, 1)
