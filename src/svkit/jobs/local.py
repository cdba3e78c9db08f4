"""Running a launcher's request on this machine, as Kaldi's `run.pl` does."""

import os
import subprocess
from contextlib import closing

from svkit.jobs.cores import available_cores
from svkit.jobs.guard import Guard
from svkit.jobs.logs import describe_exit, end_log, start_log
from svkit.jobs.progress import Meter
from svkit.jobs.request import BASH, Request


def run_local(request: Request) -> dict[int, str]:
    """Run every job, and return what happened to those that failed."""
    limit = int(request.options.get("--max-jobs-run") or available_cores())
    waiting = list(reversed(request.numbers))
    running: dict[int, tuple[int, float, subprocess.Popen[bytes]]] = {}
    failures = {}
    meter = Meter(request.title, len(waiting))
    with closing(Guard()) as guard:
        while waiting or running:
            while waiting and len(running) < limit:
                job = waiting.pop()
                started = start_log(request.log(job), request.command(job))
                with request.log(job).open("ab") as output:
                    process = subprocess.Popen(
                        [*BASH, request.command(job)],
                        stdin=subprocess.DEVNULL,
                        stdout=output,
                        stderr=output,
                        process_group=guard.group,
                    )
                running[process.pid] = job, started, process
            pid, status = os.wait()
            if pid in running:
                job, started, process = running.pop(pid)
                process.returncode = os.waitstatus_to_exitcode(status)
                end_log(request.log(job), started, process.returncode)
                if process.returncode:
                    failures[job] = describe_exit(process.returncode)
                    if waiting or running:
                        meter.warn(request.failure(job, failures[job]))
                meter.add(1)
    meter.clear()
    return failures
