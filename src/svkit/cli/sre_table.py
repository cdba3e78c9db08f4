"""Give SRE 2010's nine conditions by gender, beside table 3 of García Perera et al. (2011)."""

import argparse
from pathlib import Path

from svkit.io.atomic import write_text
from svkit.io.outputs import add_overwrite, claiming
from svkit.report.nist import COSTS_NOTE, TABLE_HEADER, condition_table
from svkit.report.tables import csv_table, markdown_table, text_table
from svkit.steps.scores import ScoreDir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("final", type=Path, help="the out-dir of steps/calibrate.sh")
    parser.add_argument("out", type=Path, help="where table.md and results.csv go")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    rows = condition_table(ScoreDir.open(args.final, "calibrate").final_scores())
    with claiming(args.out, ["table.md", "results.csv"], args.overwrite):
        write_text(args.out / "table.md", f"{markdown_table(TABLE_HEADER, rows)}\n{COSTS_NOTE}")
        write_text(args.out / "results.csv", csv_table(TABLE_HEADER, rows))
    print(f"{text_table(TABLE_HEADER, rows)}{COSTS_NOTE}Results: {args.out.absolute()}")
