#!/usr/bin/env python3
"""Run jobs on this machine: run.py [options] [JOB=1:N] log-file command..."""

import os
import sys
from pathlib import Path

# Any Python may be running this; path.sh finds the one that has svkit.
path_sh = str(Path(__file__).resolve().parents[1] / "path.sh")
script = '. "$0" && exec svkit launch local "$@"'
os.execvp("bash", ["bash", "-c", script, path_sh, *sys.argv[1:]])
