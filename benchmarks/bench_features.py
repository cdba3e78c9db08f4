"""The front end against Kaldi's programs and kaldi-native-fbank, on 2.9 h of WAV files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import kaldi_native_fbank as knf
import numpy as np
import soundfile
from harness import (
    KALDI_FINISH,
    KALDI_MFCC,
    KALDI_VAD,
    Row,
    best_of,
    least_cpu,
    shell,
    svkit,
    wav_copy,
    write_wav_scp,
)

from svkit.arrays import Array
from svkit.audio.reader import AudioSource
from svkit.frontend.front_end import FrontEnd
from svkit.frontend.recording import Wanted, compute_features
from svkit.io.archive import read_table
from svkit.system.lookup import load_conf

T = TypeVar("T")

SAMPLE = 10  # The rows without a Kaldi peer take every tenth file.


def front_end(conf: str, *assignments: str) -> FrontEnd:
    return load_conf(conf, assignments).subsystems[0].front_end


def check(ours: Path, theirs: Path) -> None:
    """Check that two archives agree, but for the odd frame that lies on the VAD's threshold."""
    pairs = zip(read_table(f"ark:{ours}"), read_table(f"ark:{theirs}"), strict=True)
    agree = [a.shape == b.shape and np.abs(a - b).mean() < 1e-3 for (_, a), (_, b) in pairs]
    if np.mean(agree) < 0.99:
        raise RuntimeError(f"{ours} and {theirs} differ")


def rows(scratch: Path) -> Iterator[Row]:
    paths = sorted(wav_copy("librispeech/background", scratch).rglob("*.wav"))
    write_wav_scp(scratch / "kaldi.scp", paths)
    yield from against_kaldi(paths, scratch)
    signals = [soundfile.read(path, dtype="float32")[0] for path in paths[::SAMPLE]]
    yield against_native(signals)
    yield from whole_recordings(paths[::SAMPLE])
    yield from without_peer(signals)


def against_kaldi(paths: list[Path], work: Path) -> Iterator[Row]:
    ours = front_end("ivector")
    tool = "compute-feats", "--config", "ivector", "scp:kaldi.scp"
    signals = [soundfile.read(path, dtype="float32")[0] for path in paths]

    def whole(samples: Array) -> None:
        static, vad_inputs = ours.analyse(samples)
        ours.finish(static, ours.detect(vad_inputs)[0])

    mfcc, peer = least_cpu(lambda: shell(KALDI_MFCC, work, "kaldi")), "compute-mfcc-feats"
    in_memory = "in memory; Kaldi's time includes its files"
    yield Row("MFCC", over(signals, ours.analyse), peer, mfcc, 3, in_memory)
    command = least_cpu(lambda: svkit(*tool, "ark:ours.raw", cwd=work))
    check(work / "ours.raw", work / "kaldi.raw")
    yield Row("svkit compute-feats", command, peer, mfcc, 3, "CPU time with start-up and files")

    pipeline = mfcc + least_cpu(lambda: shell(KALDI_VAD + KALDI_FINISH, work, "kaldi"))
    peer = "Kaldi's five programs"
    yield Row("Whole front end", over(signals, whole), peer, pipeline, 3, in_memory)
    command = least_cpu(lambda: svkit(*tool, "--finish", "ark:ours.final", cwd=work))
    check(work / "ours.final", work / "kaldi.ark")
    yield Row(
        "svkit compute-feats --finish",
        command,
        peer,
        pipeline,
        3,
        "CPU time with start-up and files",
    )


def against_native(signals: list[Array]) -> Row:
    ours, options = front_end("onnx"), knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.mel_opts.num_bins = 80
    # Its best case: the samples are already lists, and no frame is fetched.
    lists = [(32768 * samples).tolist() for samples in signals[::4]]

    def native(samples: list[float]) -> knf.OnlineFbank:
        online = knf.OnlineFbank(options)
        online.accept_waveform(16000, samples)
        return online

    online = native(lists[0])
    theirs = [online.get_frame(i) for i in range(online.num_frames_ready)]
    if np.abs(ours.analyse(signals[0])[0] - theirs).mean() > 1e-3:
        raise RuntimeError("our filter banks differ from kaldi-native-fbank's")
    seconds = over(signals[::4], ours.analyse)
    peer = best_of(lambda: [native(samples) for samples in lists], 2)
    return Row("80 filter banks", seconds, "kaldi-native-fbank", peer, 2)


def whole_recordings(paths: list[Path]) -> Iterator[Row]:
    """Time what stage 1 does to a file: decoding, digest, bandwidth and all features."""
    per_hour = 3600 / sum(soundfile.info(path).duration for path in paths)
    sources = [AudioSource(str(path)) for path in paths]
    for name in ("default", "ivector"):
        conf = load_conf(name)
        wanted = [Wanted(each.front_end) for each in conf.subsystems]
        seconds = over(sources, partial(compute_features, wanted=wanted, read_rate=conf.read_rate))
        yield Row(f"WAV to features, {name}", per_hour * seconds, note="for an hour")


def without_peer(signals: list[Array]) -> Iterator[Row]:
    narrow = [np.ascontiguousarray(samples[::2]) for samples in signals]
    per_hour = 3600 * 8000 / sum(map(len, narrow))

    def row(work: str, inputs: Sequence[T], function: Callable[[T], object]) -> Row:
        return Row(work, per_hour * over(inputs, function), note="for an hour at 8 kHz")

    for name in ("mfcc", "macv", "ssc", "zcpa"):
        ours = front_end("sanderson", f"features.types=[{name}]")
        yield row(f"Sanderson's {name.upper()}", narrow, ours.analyse)
    techila = front_end("techila")
    rasta = front_end("techila", "postprocess.rasta=true", "postprocess.normalise=none")
    statics, vad_inputs = zip(*map(techila.analyse, narrow), strict=True)
    yield row("Three-Gaussian frame removal", vad_inputs, techila.detect)
    kept = [
        (static, techila.detect(each)[0]) for static, each in zip(statics, vad_inputs, strict=True)
    ]
    yield row("Deltas and warping", kept, lambda pair: techila.finish(*pair, compiled=True))
    yield row("Deltas and warping without numba", kept, lambda pair: techila.finish(*pair))
    yield row("RASTA and deltas", kept, lambda pair: rasta.finish(*pair))


def over[T](inputs: Sequence[T], function: Callable[[T], object], repeats: int = 2) -> float:
    """Return the seconds that `function` takes over all `inputs`, keeping no result."""

    def once() -> None:
        for each in inputs:
            function(each)

    function(inputs[0])
    return best_of(once, repeats)
