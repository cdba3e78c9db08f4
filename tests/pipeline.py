"""Running run.sh in tests: as a program, or with its steps in this process, which is quicker."""

import contextlib
import json
import logging
from pathlib import Path

import numpy as np
import yaml
from support import ROOT, call

from svkit.cli import main

QUICK = ("--set", "report.plots=false", "--set", "report.resamples=0")


# Many jobs, without a process for each.
TWO_AT_A_TIME = ("--cmd", "utils/run.py --max-jobs-run 2")


def run_sh(work, *options, script=ROOT / "run.sh", **more):
    return call(script, "--work-dir", work, *options, **more)


def tool(*words, status=0):
    """Run an svkit tool in this process."""
    handlers = logging.getLogger().handlers[:]
    try:
        assert main([str(word) for word in words]) == status
    finally:
        logging.getLogger().handlers[:] = handlers


def stages(work, corpus_options, *conf, nj=1, model=None, job_options=(), status=0, script=None):
    """Run run.sh's stages and return `work/exp`. Only the corpus is remembered between calls."""
    work.mkdir(exist_ok=True)
    if (saved := work / "run.yaml").exists():
        header, _, text = saved.read_text().partition("\n")
        kept = {
            k: v for k, v in yaml.safe_load(text).items() if k not in ("set", "config", "model")
        }
        saved.write_text(f"{header}\n{yaml.safe_dump(kept)}")
    options = [
        *corpus_options,
        *QUICK,
        *conf,
        "--nj",
        nj,
        *job_options,
        *(["--model", model] if model else []),
    ]
    with contextlib.chdir(work):
        script = script or ROOT / "run.sh"
        tool(
            "start-run",
            "--default-config=default",
            script,
            "--work-dir",
            work,
            *options,
            status=status,
        )
    return work / "exp"


def read_scores(path):
    """Return {(enrol, test): score}."""
    lines = map(str.split, Path(path).read_text().splitlines())
    return {(enrol, test): float(score) for enrol, test, score in lines}


def score_values(exp):
    return np.array(list(read_scores(exp / "scores.txt").values()))


def read_table(path):
    return dict(line.split(None, 1) for line in Path(path).read_text().splitlines())


def results(exp):
    return json.loads((exp / "report" / "results.json").read_text())


def raw_scores(exp, subsystem="main"):
    return read_scores(exp / f"raw_scores/eval/{subsystem}.txt")


def stored(exp):
    """Return when each cached result, and the files of stages 3 to 7, were last made."""
    made = {path.name: path.stat().st_mtime_ns for path in (exp / "cache/requests").iterdir()}
    for name in ("final/scores.txt", "report/results.json"):
        if (exp / name).exists():
            made[name.partition("/")[0]] = (exp / name).stat().st_mtime_ns
    return made


def rebuilt(exp, before):
    """Return the kinds of result that were made since `before = stored(exp)`."""
    return {
        name.partition("-")[0] for name, time in stored(exp).items() if before.get(name) != time
    }
