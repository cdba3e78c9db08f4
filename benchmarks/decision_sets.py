"""The sets of recordings that bench_decisions.py judges: real corpora, and shared conditions."""

import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from harness import SPEECH
from scipy.signal import fftconvolve, resample_poly

MUSIC = Path("/usr/share/asterisk/moh")  # Debian's asterisk-moh-opsound-wav.
RATE = 16000

CORPORA = {  # Folder, most speakers, and recordings of each.
    "librispeech": ("librispeech/eval", 18, 6),
    "lowpass": ("librispeech/eval-lowpass", 20, 6),
    "commonvoice": ("commonvoice/eval", 70, 3),
    "emodb": ("emodb/eval", 10, 10),
    "speechocean": ("speechocean", 40, 4),
}
SETS = [
    *CORPORA,
    *(f"librispeech+{each}" for each in ("gsm", "hiss20", "hiss30", "hum", "room", "jingle")),
    *("speechocean+phone", "commonvoice+phone", "lowpass+rain"),
]


@dataclass(frozen=True)
class Clip:
    path: Path
    speaker: str
    group: str
    """Strangers are compared within a group: a gender, and in Common Voice a language."""
    session: str
    """A speaker's own recordings are compared across sessions."""


def clips(name: str, scratch: Path) -> list[Clip]:
    """Return a set's recordings, each speaker's in turn from their sessions."""
    corpus, _, condition = name.partition("+")
    folder, most, each = CORPORA[corpus]
    root = SPEECH / folder
    genders = dict(line.split() for line in (root / "spk2gender").read_text().splitlines())
    speakers = sorted(genders)
    if corpus == "speechocean":  # Its names start with the gender.
        speakers = speakers[: most // 2] + speakers[-most // 2 :]
    found = []
    for speaker in speakers[:most]:
        sessions = defaultdict(list)
        for path in sorted((root / speaker).rglob("*.mp3")):
            sessions[path.parent.name if "libri" in folder else path.stem].append(path)
        turns = [(n, key, path) for key in sessions for n, path in enumerate(sessions[key])]
        if corpus == "emodb":  # Every other take, so that the sentences differ.
            turns = turns[::2]
        group = genders[speaker] + (speaker.split("_")[0] if corpus == "commonvoice" else "")
        for _, session, path in sorted(turns)[:each]:
            copy = scratch / name / speaker / f"{path.stem}.wav"
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                rng = np.random.default_rng(len(found))
                _write(copy, soundfile.read(path)[0], condition, rng)
            found.append(Clip(copy, speaker, group, session))
    return found


def _write(path: Path, speech: np.ndarray, condition: str, rng: np.random.Generator) -> None:
    def with_noise(noise: np.ndarray, snr_db: float) -> np.ndarray:
        return speech + noise * speech.std() / noise.std() * 10 ** (-snr_db / 20)

    time = np.arange(len(speech)) / RATE
    match condition:
        case "hiss20" | "hiss30":
            speech = with_noise(rng.standard_normal(len(speech)), int(condition[4:]))
        case "hum":
            phases = 2 * np.pi * 50 * (time + rng.random())
            speech = with_noise(sum(np.sin(k * phases) / k for k in range(1, 12)), 15)
        case "rain":
            rain = soundfile.read(sorted((SPEECH.parent / "sounds/rain").iterdir())[0])[0]
            speech = with_noise(np.resize(np.roll(rain, rng.integers(len(rain))), len(speech)), 15)
        case "room":  # A reverberation time of 0.5 s, with as much echo as direct sound.
            echo = np.random.default_rng(0).standard_normal(8000) * np.logspace(0, -3, 8000)
            response = np.r_[1, np.zeros(80), echo / np.linalg.norm(echo)]
            speech = fftconvolve(speech, response)[: len(speech)]
        case "jingle":
            music = soundfile.read(MUSIC / "reno_project-system.wav", 24000, 8000 * 40)[0]
            music = resample_poly(music, 2, 1)
            speech = np.r_[music * speech.std() / music.std(), speech]
    speech = speech * min(1, 0.95 / np.abs(speech).max())
    soundfile.write(path, speech, RATE, "PCM_16")
    if line := {"gsm": ("gsm", []), "phone": ("ul", ["sinc", "300-3400"])}.get(condition):
        coded = path.with_suffix(f".{line[0]}")
        subprocess.run(["sox", "-V1", "-R", path, "-r", "8000", coded, *line[1]], check=True)
        subprocess.run(["sox", "-V1", "-R", coded, "-e", "signed", "-b", "16", path], check=True)
        coded.unlink()
