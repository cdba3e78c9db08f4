"""What the jobs of these tests do. Jobs import this, so it is not part of a test module."""

import logging
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

from svkit.errors import SvkitError
from svkit.jobs import progress

logger = logging.getLogger("svkit.test")


def echo(task):
    return task


def scale(task):
    if task.get("wait") == 60:
        Path("waiting.60").touch()
    time.sleep(task.get("wait", 0))
    return {"scaled": task["array"] * task["by"], "pid": os.getpid(), "cwd": str(Path.cwd())}


def surroundings(_):
    return os.getpid(), Path.cwd(), os.environ.get("SVKIT_TEST_VALUE")


def blas_threads(_):
    from threadpoolctl import threadpool_info

    np.ones((8, 8)) @ np.ones((8, 8))
    return max((library["num_threads"] for library in threadpool_info()), default=1)


def talk(number):
    logger.info("working on %d", number)
    logger.warning("doubt about %d", number)
    progress.advance(10)


def misbehave(how):
    match how:
        case "bad input":
            raise SvkitError("a.wav is empty")
        case "full disk":
            Path("/dev/full").write_text("more")
        case "bug":
            return 1 / 0
        case "odd result":
            return (n for n in (1, 2))
        case "memory":
            np.empty(1 << 60, np.uint8)
        case "slow":
            time.sleep(60)
            Path("slept").touch()
        case "killed":
            print("last words", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
    return None


def linger(number):
    """Start a program, say who is running, and stay in one native call that holds the GIL."""
    child = subprocess.Popen(["sleep", "60"]) if number else None
    Path(f"pids.{number}").write_text(f"{os.getpid()} {child.pid if child else ''}\n")
    if child:
        import ctypes

        ctypes.PyDLL(None).sleep(60)
    time.sleep(60)
