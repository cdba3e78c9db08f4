"""What the benchmarks share: timing, running programs, and the speech and peers that they use."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KALDI = Path(os.environ.get("SVKIT_KALDI", ROOT / ".venv-kaldi" / "bin"))
SPEECH = ROOT.parent / "shared" / "speech"

# A child's peak memory starts from its parent's, so a small interpreter stands in between.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Row:
    """One comparison, in seconds. `target` is the least `peer / ours` that is aimed for."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    target: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Usage:
    """What a program and its children took: seconds, and the memory of the largest process."""

    wall: float
    cpu: float
    peak_mb: float
    stdout: str


def best_of(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of `repeats` calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def least_cpu(command: Callable[[], Usage], repeats: int = 3) -> float:
    """Return the least CPU time of `repeats` runs. The first to write a large file pays extra."""
    return min(command().cpu for _ in range(repeats))


def run(*command: object, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Usage:
    """Run a program, which must succeed, with Kaldi on PATH and `env` added to the environment."""
    words = [str(word) for word in command]
    path = f"{os.environ['PATH']}{os.pathsep}{KALDI}"
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-IS", "-c", _MEASURE, figures.name, *words],
            capture_output=True,
            text=True,
            errors="replace",
            cwd=cwd,
            env={**os.environ, "PATH": path, **(env or {})},
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
        wall, cpu, peak = map(float, figures.read().split())
    return Usage(wall, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout)


def wav_copy(set_name: str, scratch: Path) -> Path:
    """Return a copy of `SPEECH / set_name` in 16-bit WAV, Kaldi's best case. All areas share it."""
    import soundfile

    source, copy = SPEECH / set_name, scratch.parent / "wav" / set_name
    if not copy.exists():
        partial = copy.with_name(f"{copy.name}.partial")
        for path in source.rglob("*.mp3"):
            target = (partial / path.relative_to(source)).with_suffix(".wav")
            target.parent.mkdir(parents=True, exist_ok=True)
            samples, rate = soundfile.read(path, dtype="float32")
            soundfile.write(target, samples.clip(-1, 1), rate, "PCM_16")
        for path in source.glob("spk2gender"):
            (partial / path.name).write_bytes(path.read_bytes())
        partial.rename(copy)
    return copy


def svkit(*words: object, cwd: Path | None = None) -> Usage:
    """Run one of svkit's tools."""
    return run(sys.executable, "-m", "svkit", *words, cwd=cwd)


def recipe(work: Path, *options: object, nj: int = 1, script: str = "run.sh") -> Usage:
    """Run a recipe in `work`, with this interpreter."""
    words = ROOT / script, "--work-dir", work, "--nj", nj, *options
    return run(*words, env={"SVKIT_PYTHON": sys.executable})


def fresh(path: Path) -> Path:
    """Return `path`, with nothing there."""
    shutil.rmtree(path, ignore_errors=True)
    return path


def librispeech(scratch: Path, suffix: str = "") -> list[object]:
    """Return run.sh's options for WAV copies of the list `trials`, or with `-lowpass` the other."""
    trials = scratch.parent / f"trials{suffix}"
    trials.write_text((SPEECH / f"librispeech/trials{suffix}").read_text().replace(".mp3", ".wav"))
    train, corpus = (wav_copy(f"librispeech/{n}", scratch) for n in ("background", f"eval{suffix}"))
    return ["--train-corpus", train, "--corpus", corpus, "--trials", trials]


def shell(script: str, directory: Path, *arguments: object) -> Usage:
    """Run lines of bash in `directory`."""
    return run("bash", "-euo", "pipefail", "-c", script, "bash", *arguments, cwd=directory)


def write_wav_scp(path: Path, files: Iterable[Path]) -> None:
    path.write_text("".join(f"u{number:06} {file}\n" for number, file in enumerate(files)))


# The front end of Kaldi's i-vector baseline, from $1.scp to $1.raw and then to $1.ark.
KALDI_MFCC = """
compute-mfcc-feats --dither=0 --high-freq=7600 --num-mel-bins=30 --num-ceps=24 --snip-edges=false \
  "scp:$1.scp" "ark:$1.raw"
"""
KALDI_VAD = """
compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 "ark:$1.raw" "ark:$1.vad"
"""
KALDI_FINISH = """
add-deltas --delta-window=3 "ark:$1.raw" ark:- |
  apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- |
  select-voiced-frames ark:- "ark:$1.vad" "ark:$1.ark"
"""
KALDI_FRONT_END = KALDI_MFCC + KALDI_VAD + KALDI_FINISH
