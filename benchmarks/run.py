"""Run the benchmarks, one core each, and print a Markdown table for each area.

Each area is a file `bench_<area>.py` beside this one, whose `rows(scratch)` yields the comparisons
and checks that both sides agree. A missed target is marked; only an error gives exit status 1.
"""

import argparse
import importlib
import os
import platform
import re
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from harness import KALDI, SPEECH, Row

from svkit.jobs.cores import ONE_THREAD, available_cores

AREAS = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
# Both sides use the kernel that OpenBLAS picks for this processor.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
SET = ONE_THREAD | {"POLARS_MAX_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


def seconds(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.{3 if value < 999 else 6}g} s"


def table_line(row: Row) -> str:
    ratio = row.peer / row.ours if row.peer else None
    target = f"{row.target:.3g}x" if row.target else ""
    if ratio and row.target and ratio < row.target:
        target += ", **missed**"
    shown = "" if not ratio else f"{ratio:.2f}x" if ratio < 10 else f"{ratio:,.0f}x"
    cells = (row.work, seconds(row.ours), row.peer_name, seconds(row.peer), shown, target, row.note)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{processor}, {available_cores()} cores, Python {platform.python_version()}"


def run_area(area: str, scratch: Path) -> None:
    print(f"\n### {area}\n\n| work | svkit | peer | peer's time | ratio | target | note |")
    print("|---|--:|---|--:|--:|---|---|", flush=True)
    for row in importlib.import_module(f"bench_{area}").rows(scratch):
        print(table_line(row), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"of {', '.join(AREAS)} (default: all)")
    parser.add_argument("--scratch", type=Path, help="keep working files here, to use them again")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.areas) - set(AREAS):
        parser.error(f"there is no area {min(unknown)!r}; choose from {', '.join(AREAS)}")
    if args.inside:
        run_area(args.areas[0], args.scratch)
        return 0

    print(hardware(), flush=True)
    for path in (SPEECH, KALDI):
        if not path.is_dir():
            print(f"{path} is absent, so most areas will fail", file=sys.stderr)
    # Libraries read these settings as they load, so each area has a process of its own.
    env = {name: value for name, value in os.environ.items() if name not in UNSET} | SET
    failed = []
    with nullcontext(args.scratch) if args.scratch else tempfile.TemporaryDirectory() as top:
        for area in args.areas or AREAS:
            scratch = Path(top, area).absolute()
            scratch.mkdir(parents=True, exist_ok=True)
            command = [sys.executable, __file__, "--inside", "--scratch", str(scratch), area]
            if subprocess.run(command, env=env).returncode:
                failed.append(area)
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    raise SystemExit(main())
