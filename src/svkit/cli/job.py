"""Carry out one job of a step that was given --cmd. The launcher calls this; users need not."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from svkit.jobs.remote import run_job


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("exchange", type=Path, help="the directory that holds the step's tasks")
    parser.add_argument("num_tasks", type=int)
    parser.add_argument("num_jobs", type=int)
    parser.add_argument("job", type=int, help="the job's number, from 1")


def run(args: Namespace) -> int:
    return 0 if run_job(args.exchange, args.num_tasks, args.num_jobs, args.job) else 1
