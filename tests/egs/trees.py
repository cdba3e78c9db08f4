"""Small copies of the published corpora: their true layouts and formats, with synthetic voices."""

import av
import numpy as np
import soundfile
from pipeline import QUICK, run_sh
from support import ROOT

from svkit.audio.reader import resample
from svkit.corpora.demo import RATE, write_demo_corpus


def recipe(name, work, *options, **more):
    script = ROOT / "egs" / name / "run.sh"
    return run_sh(work, "--nj", 1, *QUICK, *options, script=script, **more)


class Voices:
    """Hands out recordings that all differ; speakers alternate between women and men."""

    def __init__(self, directory, speakers, takes):
        write_demo_corpus(directory, speakers=speakers, sessions=takes, takes=1, seconds=1.2)
        folders = {gender: sorted(directory.glob(f"{gender}*/")) for gender in "fm"}
        self._unused = {gender: iter(found) for gender, found in folders.items()}
        self._files = {}

    def take(self, speaker, gender, rate=RATE):
        if speaker not in self._files:
            self._files[speaker] = iter(sorted(next(self._unused[gender]).glob("*/*.wav")))
        return resample(soundfile.read(next(self._files[speaker]))[0], RATE, rate)


def write(path, samples=None, rate=RATE, **how):
    """Write audio, or with no samples an empty file, which stage 0 never opens."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if samples is None:
        path.touch()
    elif path.suffix == ".mp4":
        with av.open(str(path), "w") as file:
            stream = file.add_stream("aac", rate, layout="mono")
            frame = av.AudioFrame.from_ndarray(np.float32(samples[None]), "fltp", "mono")
            frame.sample_rate = rate
            file.mux([*stream.encode(frame), *stream.encode()])
    else:
        soundfile.write(path, samples, rate, **how)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def trial_rows(path):
    return [line.split() for line in path.read_text().splitlines()]
