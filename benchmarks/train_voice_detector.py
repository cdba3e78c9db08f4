"""Train the networks of svkit.frontend.voice, and print how they do on sounds held out.

usage: train_voice_detector.py MUSIC_DIR...

Voices are the background sets of LibriSpeech and Common Voice, and synthetic ones like the demo's.
The rest is ESC-10's sounds, synthetic tones and noises, and the music. The shipped weights had that
of Debian's asterisk-moh-opsound-wav, drascula-music and hyperrogue-music. Needs scikit-learn.
"""

import sys
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
from harness import SPEECH
from scipy.signal import butter, fftconvolve, lfilter, sosfilt
from sklearn.neural_network import MLPClassifier

from svkit.audio.reader import resample
from svkit.corpora.demo import write_demo_corpus
from svkit.frontend import voice

RATE = 8000
rng = np.random.default_rng(0)
TIME = np.arange(4 * RATE) / RATE


def read(path: Path) -> np.ndarray:
    """Return four seconds from anywhere in a file."""
    samples = decoded(path)
    return samples[rng.integers(max(1, len(samples) - len(TIME))) :][: len(TIME)]


@lru_cache(maxsize=1)
def decoded(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample(samples[:, 0], rate, RATE)


def noise(size: int) -> np.ndarray:
    return lfilter([1], [1, -rng.choice([0, 0.7, 0.95, 0.999])], rng.standard_normal(size))


def degraded(sound: np.ndarray) -> np.ndarray:
    """Return `sound` through some of: a room, a tilt, noise, hum, and a telephone line."""
    if rng.random() < 0.25:
        size = rng.integers(1500, 7000)
        echo = rng.standard_normal(size) * np.logspace(0, -3, size)
        response = np.r_[1, echo / np.linalg.norm(echo) * rng.uniform(0.3, 1.5)]
        sound = fftconvolve(sound, response)[: len(sound)]
    if rng.random() < 0.4:
        sound = lfilter([1, rng.uniform(-0.9, 0.9)], [1], sound)
    hum = np.sin(2 * np.pi * rng.choice([50, 60]) * TIME[: len(sound)]) ** 15
    for share, added in ((0.45, noise(len(sound))), (0.1, hum)):
        if rng.random() < share:
            sound = sound + added / added.std() * sound.std() * 10 ** -rng.uniform(0.25, 2)
    if rng.random() < 0.3:
        sound = sosfilt(butter(6, [300, 3400], "band", fs=RATE, output="sos"), sound)
    return sound + 1e-6 * rng.standard_normal(len(sound))


def harmonics(pitch: np.ndarray, count: int, slope: float, step: int = 1) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    orders = [k for k in range(1, count + 1, step) if k * pitch.max() < RATE / 2]
    return sum(np.sin(k * phase) / k**slope for k in orders)


def sung_vowel() -> np.ndarray:
    """Return a held vowel that glides and swells, which is a voice too."""
    pitch = rng.uniform(85, 240) * (1 + rng.uniform(0.06, 0.14) * TIME[: 2 * RATE])
    swell = 1.02 + np.sin(rng.uniform(7, 11) * TIME[: 2 * RATE])
    return harmonics(pitch, 50, 1) * swell + rng.normal(0, 0.07, 2 * RATE)


def machine_sound() -> np.ndarray:
    """Return a tune, call tones, a sweep, typing or noise."""
    period = rng.choice([0.08, 0.125, 0.2, 0.3, 0.5, 1.0]) * rng.uniform(0.8, 1.2)
    note, within = (TIME // period).astype(int), TIME % period
    gate = within < period * rng.uniform(0.3, 1.1)
    decay = np.exp(-within * rng.uniform(0, 12))

    def pitches(low: float, high: float) -> np.ndarray:
        return np.exp(rng.uniform(np.log(low), np.log(high), 99))[note]

    match rng.integers(7):
        case 0 | 1:
            timbre = rng.choice([1, 4, 10, 30]), rng.uniform(0.5, 2), rng.choice([1, 2])
            parts = [harmonics(pitches(90, 900), *timbre) for _ in range(rng.choice([1, 1, 2, 3]))]
            return sum(parts) * gate * decay
        case 2:
            return (
                harmonics(pitches(690, 950), 1, 0) + harmonics(pitches(1200, 1640), 1, 0)
            ) * gate
        case 3:
            tones = [np.full(len(TIME), rng.uniform(90, 900)) for _ in range(rng.integers(1, 3))]
            return sum(harmonics(tone, rng.choice([1, 1, 20]), 1) for tone in tones) * gate
        case 4:
            wave = np.sin(2 * np.pi * TIME / period / 4) if rng.random() < 0.5 else TIME / 2 - 1
            return harmonics(rng.uniform(300, 1500) * 1.5**wave, rng.choice([1, 3]), 1)
        case 5:
            clicks = rng.uniform(0.2, 1, len(TIME)) * (rng.random(len(TIME)) < 1 / period / RATE)
            fall = np.exp(-TIME[:2000] * rng.uniform(30, 400))
            return fftconvolve(clicks, fall)[: len(TIME)] * noise(len(TIME))
    swell = np.interp(TIME, np.arange(0, 5, period), rng.random(len(np.arange(0, 5, period))))
    return noise(len(TIME)) * swell ** rng.choice([0, 1, 3])


def examples(music: list[Path]) -> list[tuple[str, int, bool, np.ndarray]]:
    """Return each clip's kind, the number of its source, whether it is a voice, and its frames."""
    with tempfile.TemporaryDirectory() as demo:
        write_demo_corpus(Path(demo), seed=1, speakers=300, sessions=1, takes=1)
        synthetic = [read(path) for path in sorted(Path(demo).rglob("*.wav"))]
    libri, common = (
        sorted((SPEECH / name / "background").rglob("*.mp3"))
        for name in ("librispeech", "commonvoice")
    )
    tracks = sorted(
        p for folder in music for p in folder.rglob("*") if p.suffix in (".ogg", ".wav")
    )
    kinds = [
        ("librispeech", True, libri[::2], 1, read),
        ("commonvoice", True, common[::3], 1, read),
        ("demo", True, synthetic, 2, lambda sound: sound),
        ("vowels", True, range(60), 1, lambda _: sung_vowel()),
        ("music", False, tracks, 20, read),
        ("sounds", False, sorted((SPEECH.parent / "sounds").rglob("*.mp3")), 15, read),
        ("machines", False, range(800), 1, lambda _: machine_sound()),
    ]
    found, jingles = [], []
    for kind, is_voice, sources, copies, make in kinds[::-1]:
        for number, source in enumerate(sources):
            for _ in range(copies):
                sound, start = degraded(make(source)), 0
                if not is_voice:
                    jingles.append(sound / sound.std())
                elif rng.random() < 0.4:  # What comes before changes the measured background.
                    jingle = jingles[rng.integers(len(jingles))] * 10 ** rng.uniform(-0.4, 0.4)
                    sound = np.r_[jingle * sound.std(), sound]
                    start = round(len(jingle) / RATE / voice.STEP) + 10
                features, loud = voice.describe(sound, RATE)
                kept = features[start:][loud[start:]] if is_voice else features
                found.append((kind, number, is_voice, kept[:: 3 if is_voice else 5]))
                if start:
                    found.append(("jingles", number, False, features[start - 60 : start - 15 : 4]))
    return [each for each in found if len(each[3]) > 8]


def train(clips: list[tuple[str, int, bool, np.ndarray]]) -> np.ndarray:
    features = np.concatenate([frames for *_, frames in clips])
    labels = np.concatenate([[is_voice] * len(frames) for *_, is_voice, frames in clips])
    mean, scale = features.mean(axis=0), features.std(axis=0)
    net = MLPClassifier((32,), alpha=0.1, batch_size=512, max_iter=40, random_state=0)
    net.fit((features - mean) / scale, labels)
    (first, second), (bias, last) = net.coefs_, net.intercepts_
    rows = [first / scale[:, None], bias - mean / scale @ first, second.T, 0 * bias + last / 32]
    return np.vstack(rows).astype(np.float32)


if __name__ == "__main__":
    sounds, networks = examples([Path(each) for each in sys.argv[1:]]), []
    voices = [(kind, n, kind == "demo", frames) for kind, n, is_voice, frames in sounds if is_voice]
    for name, clips in (("a voice", sounds), ("the demo's", voices)):
        weights = train([each for each in clips if each[1] % 4])
        for kind in dict.fromkeys(each[0] for each in clips):
            unheard = [each[3] for each in clips if each[0] == kind and not each[1] % 4]
            share = np.mean([np.median(voice.log_odds(each, weights)) > 0 for each in unheard])
            print(f"{kind}: {share:.1%} of {len(unheard)} unheard clips are taken for {name}")
        networks.append(train(clips))
    np.save(Path(voice.__file__).with_name("voice_weights.npy"), networks)
