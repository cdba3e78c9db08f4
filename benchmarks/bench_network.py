"""From samples to an embedding, against sherpa-onnx with the same network and one thread.

It needs the network's file in SVKIT_TEST_NETWORK. Loading is not timed on either side.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from harness import SPEECH, Row, best_of

from svkit.arrays import Array
from svkit.system.lookup import load_conf
from svkit.training.dataset import MemorySet, Recording

NETWORK = os.environ.get("SVKIT_TEST_NETWORK")
Embedder = Callable[[Array], Array]


def recordings(set_name: str, count: int) -> list[Array]:
    files = sorted((SPEECH / set_name).rglob("*.mp3"))
    return [soundfile.read(path, dtype="float32")[0] for path in files[:: len(files) // count]]


def ours(precision: str, training: list[Array]) -> Embedder:
    conf = load_conf("onnx", [f"onnx.model={NETWORK}", f"onnx.precision={precision}"])
    (system,) = conf.subsystems

    def frames(samples: Array) -> Array:
        static, vad_inputs = system.front_end.analyse(samples)
        return system.front_end.finish(static, system.front_end.detect(vad_inputs)[0])

    items = [{"frames": frames(samples)} for samples in training]
    known = [Recording(str(i), "", "", None, len(item["frames"])) for i, item in enumerate(items)]
    arrays = system.family.train(system.options, MemorySet(known, items), 0)
    family = system.family(system.options, arrays)
    return lambda samples: family.accumulate([frames(samples)])[0]["vector"]


def sherpa() -> Embedder:
    import sherpa_onnx

    settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(NETWORK, num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(settings)

    def embed(samples: Array) -> Array:
        stream = extractor.create_stream()
        stream.accept_waveform(16000, samples)
        stream.input_finished()
        return np.array(extractor.compute(stream))

    return embed


def unit_vectors(embed: Embedder, signals: list[Array]) -> Array:
    vectors = np.array([embed(samples) for samples in signals])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def rows(scratch: Path) -> Iterator[Row]:
    if not NETWORK:
        print("SVKIT_TEST_NETWORK is not set, so the network is not timed", file=sys.stderr)
        return
    os.environ.update(SVKIT_DEVICE="cpu", SVKIT_THREADS="1", ORT_DISABLE_TELEMETRY="1")
    training = recordings("librispeech/background", 24) + recordings("commonvoice/background", 24)
    embedders = {name: ours(name, training) for name in ("float32", "int8")}
    peer = sherpa()
    for corpus, count in (("librispeech", 20), ("commonvoice", 50)):
        signals = recordings(f"{corpus}/eval", count)
        duration = sum(map(len, signals)) / 16000
        exact = unit_vectors(embedders["float32"], signals)
        # sherpa-onnx ends its filters at 7.6 kHz, where 3D-Speaker does not.
        if np.vecdot(exact, unit_vectors(peer, signals)).mean() < 0.85:
            raise RuntimeError("our embeddings differ from sherpa-onnx's")
        theirs = best_of(partial(unit_vectors, peer, signals))
        for precision, embed in embedders.items():
            cosine = np.vecdot(exact, unit_vectors(embed, signals)).mean()
            seconds = best_of(partial(unit_vectors, embed, signals))
            work = f"embed {corpus} in {precision}, {duration / len(signals):.0f} s a recording"
            note = f"{duration / seconds:.0f}x real time; cosine {cosine:.4f} with float32"
            yield Row(work, seconds, "sherpa-onnx", theirs, 2, note)
