"""Plot a VAD's decisions over a recording's waveform, as PICTURE.png and PICTURE.pdf.

The line is high where the VAD finds speech, as in figure 4 of Sanderson (2002). For example:

  svkit plot-vad --config sanderson a.wav vad
  svkit plot-vad --config techila --set vad.drop_rival=true --channel A interview.sph vad
"""

import argparse
import logging
import math
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.audio.channels import TwoVoicesError
from svkit.audio.reader import AudioSource, read_audio
from svkit.cli import _front_end as shared
from svkit.errors import SvkitError, UnusableError, UsageError
from svkit.frontend.frames import frame_start
from svkit.io.file_kinds import PDF_PLOT, PNG_PLOT
from svkit.io.outputs import add_overwrite, check_outputs
from svkit.long_arrays import pieces

log = logging.getLogger(__name__)

_COLUMNS = 3000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", help="an audio file")
    parser.add_argument("picture", type=Path, help="where to write, with or without .png")
    shared.add_front_end_options(parser)
    parser.add_argument("--channel", choices=("A", "B"), help="the side of a two-channel file")
    parser.add_argument("--start", type=float, default=0.0, metavar="S", help="show from here")
    parser.add_argument("--end", type=float, default=math.inf, metavar="S", help="show up to here")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    from svkit.report.figure import COLOURS, add_legend, drawing

    front_end, read_rate = shared.chosen_front_end(args)
    features = front_end.features
    base = args.picture.with_suffix("") if args.picture.suffix in (".png", ".pdf") else args.picture
    outputs = [(f"{base}.png", PNG_PLOT), (f"{base}.pdf", PDF_PLOT)]
    check_outputs(outputs, [args.audio], args.overwrite)
    source = AudioSource(args.audio, {"A": 0, "B": 1}.get(args.channel))
    try:
        audio = read_audio(source, max_rate=read_rate, other_channel=front_end.needs_other_channel)
        _, vad_inputs, notes = shared.analyse(audio, front_end.vad_only(), read_rate)
        speech, note = front_end.detect(vad_inputs)
    except TwoVoicesError as reason:
        raise SvkitError(f"cannot use {args.audio}: {reason.advising('with --channel')}") from None
    except UnusableError as reason:
        raise SvkitError(f"cannot use {args.audio}: {reason}") from None
    for each in filter(None, (*notes, note)):
        log.warning("%s: %s", args.audio, each)
    duration = len(audio.samples) / audio.rate
    start, end = args.start, min(args.end, duration)
    if not 0 <= start <= end - 0.01:
        raise UsageError(f"--start and --end must mark a stretch between 0 and {duration:.2f} s")

    times, lows, highs = _envelope(audio.samples[int(start * audio.rate) : int(end * audio.rate)])
    top = max(float(highs.max()), -float(lows.min()), 1e-6)
    # A decision covers the shift at the centre of its frame.
    first = frame_start(0, features) + (features.frame_length - features.frame_shift) / 2
    changes = np.flatnonzero(np.diff(speech, prepend=not speech[0], append=not speech[-1]))
    edges = (first + changes * features.frame_shift) / features.sample_rate

    with drawing(base, "Time (s)", "Amplitude", width=10) as axes:
        axes.fill_between(start + times / audio.rate, lows, highs, color=COLOURS[0], linewidth=0.4)
        line = axes.stairs(
            1.1 * top * speech[changes[:-1]], edges, baseline=None, color=COLOURS[1], linewidth=1.2
        )
        axes.set(xlim=(start, end), ylim=(-1.1 * top, 1.4 * top))
        add_legend(axes, {f"Speech: {speech.mean():.0%} of frames": line}, "upper right")
        caption = note or f"{front_end.vad.method} VAD"
        axes.text(0.01, 0.97, caption, transform=axes.transAxes, verticalalignment="top")
    log.info(
        "Kept %s of %s frames. Wrote %s.png and .pdf.",
        f"{speech.sum():,}",
        f"{len(speech):,}",
        base,
    )


def _envelope(samples: Array) -> tuple[Array, Array, Array]:
    """Return the first sample, minimum and maximum of each column of the picture."""
    step = -(-len(samples) // _COLUMNS)
    lows, highs = np.array([(piece.min(), piece.max()) for piece in pieces(samples, step)]).T
    return np.arange(0, len(samples), step), lows, highs
