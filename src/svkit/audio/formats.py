"""Recognising an audio file by its first bytes, and opening it so that all of it is read.

Where a header would mislead libsndfile, it is given a corrected temporary copy. Python callbacks
would save the copy, but they swallow Ctrl-C and turn it into a short read.
"""

import os
import re
import shlex
import struct
import sys
from contextlib import ExitStack
from itertools import chain
from typing import IO

from svkit.audio.streams import (
    TRUNCATED,
    Stream,
    av_errors,
    av_stream,
    open_container,
    sndfile_stream,
    undecodable,
)
from svkit.audio.suffixes import HEADERLESS, UNSPECIFIED
from svkit.audio.waveform import MAX_HOURS, TOO_LONG
from svkit.errors import UnusableError

_AV_FORMATS = (
    (rb"....(ftyp|moov|mdat|wide|free)", "MP4", "mov"),
    (rb"\x1a\x45\xdf\xa3", "WebM", "matroska"),
    (rb"\xff[\xf0\xf1\xf8\xf9]", "AAC", "aac"),
    (rb"#!AMR", "AMR", "amr"),
    (rb"\x30\x26\xb2\x75", "WMA", "asf"),
)
_SNDFILE_MAGIC = (b"fLaC", b"FORM", b"RF64", b"riff", b"caff", b".snd")
_ANY_MAGIC = (b"RIFF", b"RIFX", b"NIST_1A", b"OggS", *_SNDFILE_MAGIC)
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")  # Layer III of MPEG 2.5, 2 and 1.
# A Xing header, whose flags say that it gives the stream's frames and then its bytes.
_XING = re.compile(rb"\xff.{12,35}?(?:Xing|Info)\0\0\0[\3\7\13\17]....(....)", re.DOTALL)
_GSM_FRAME_BYTES = 33
# What programs that write WAV to a pipe put for the size: 0, or one of several near 2 or 4 GiB.
_FALSE_SIZES = (range(1), range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 1 << 32))
# What may follow the samples of a WAV: a padding byte, then a chunk of modest size or a tag.
_TRAILER = re.compile(rb".?([ -~]{4}...[\0\1]|ID3|APET)", re.DOTALL)
_HEAD_BYTES = 1 << 14
_MAX_CHUNKS = 1000
_LARGEST_OGG_PAGE = 65307


def open_stream(file: IO[bytes], suffix: str, stack: ExitStack) -> Stream:
    """Return the audio in a regular `file`, open until `stack` closes.

    The lower-case `suffix` of its name counts only where the file has no header.
    """
    size = os.fstat(file.fileno()).st_size
    if not size:
        raise UnusableError("the file is empty")
    start = 0
    while tag := re.match(rb"ID3[\2-\4].(.)([\0-\x7f]{4})", _at(file, start, 10), re.DOTALL):
        start += 20 if tag[1][0] & 0x10 else 10  # With or without a footer.
        start += sum(byte << 7 * place for place, byte in enumerate(reversed(tag[2])))
    head = _at(file, start, _HEAD_BYTES)

    if suffix in (*HEADERLESS, *UNSPECIFIED) and not (start or head.startswith(_ANY_MAGIC)):
        return _open_headerless(file, suffix, head, stack)
    if head.startswith((b"RIFF", b"RIFX")):
        return _open_wav(file, start, size, stack)
    if head.startswith(b"NIST_1A"):
        return _open_sphere(file, head.partition(b"end_head")[0], size, stack)
    if head.startswith(b"OggS"):
        return _open_ogg(file, head, size, stack)
    if not head.startswith(_SNDFILE_MAGIC):
        for magic, coding, demuxer in _AV_FORMATS:
            if re.match(magic, head, re.DOTALL):
                return av_stream(file, coding, demuxer, stack)
        if start or suffix == ".mp3" or _MP3_FRAME.match(head.lstrip(b"\0")):
            return _open_mp3(file, start, head, size, stack)
    return sndfile_stream(file, stack)


def temporary_copy(source: IO[bytes] | None, stack: ExitStack, prefix: bytes = b"") -> IO[bytes]:
    """Return a nameless file that holds `prefix` and then the rest of `source`."""
    import shutil
    import tempfile

    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.write(prefix)
    if source:
        shutil.copyfileobj(source, copy)
    copy.flush()
    return copy


def _at(file: IO[bytes], offset: int, count: int) -> bytes:
    return os.pread(file.fileno(), count, offset)


def _open_headerless(file: IO[bytes], suffix: str, head: bytes, stack: ExitStack) -> Stream:
    if suffix in UNSPECIFIED:
        raise UnusableError(
            f"it is headerless, and {suffix} does not give its rate or coding; convert it to WAV, "
            "or rename it to .sln (16-bit, 8 kHz), .sln16 (16 kHz), .ulaw or .alaw"
        )
    subtype, rate = HEADERLESS[suffix]
    if subtype == "G722":
        return av_stream(file, subtype, "g722", stack)
    if subtype == "GSM610" and any(byte >> 4 != 0xD for byte in head[::_GSM_FRAME_BYTES]):
        raise undecodable("its frames lack GSM's signature")
    return _raw_stream(file, subtype, rate, 1, stack)


def _raw_stream(
    file: IO[bytes], subtype: str, rate: int, channels: int, stack: ExitStack
) -> Stream:
    layout = {"samplerate": rate, "channels": channels, "endian": "LITTLE"}
    if not subtype.startswith("PCM"):
        del layout["endian"]
    return sndfile_stream(file, stack, format="RAW", subtype=subtype, **layout)


def _open_wav(file: IO[bytes], start: int, size: int, stack: ExitStack) -> Stream:
    order = ">" if _at(file, start, 4) == b"RIFX" else "<"
    data = start + 12
    for _ in range(_MAX_CHUNKS):
        chunk = _at(file, data, 8)
        if len(chunk) < 8:
            break
        name, claimed = struct.unpack(order + "4sI", chunk)
        data += 8
        if name == b"data":
            break
        data += claimed + claimed % 2
    if not chunk.startswith(b"data") or len(chunk) < 8:
        return sndfile_stream(file, stack)

    streamed = any(claimed in sizes for sizes in _FALSE_SIZES)
    beyond = size - data - claimed
    if streamed and beyond > 0:
        header = _at(file, start, data - 4 - start) + b"\xff" * 4
        file.seek(data)
        stream = sndfile_stream(temporary_copy(file, stack, header), stack)
        stream.seek = None  # Copying the file again for each segment would take quadratic time.
    else:
        stream = sndfile_stream(file, stack)
    if not streamed and beyond < 0:
        stream.note(TRUNCATED)
    elif not streamed and beyond > 1024 and not _TRAILER.match(_at(file, data + claimed, 9)):
        stream.note("the file is longer than its header says; the rest was not read")
    return stream


def _open_sphere(file: IO[bytes], header: bytes, size: int, stack: ExitStack) -> Stream:
    fields = {name: int(n) for name, n in re.findall(rb"\n(\w+) -i (\d{1,18})", header)}
    count, rate = fields.get(b"sample_count", 0), fields.get(b"sample_rate", 0)
    if b"embedded-shorten" in header and b"pcm,embedded" not in header:
        if rate and count > MAX_HOURS * 3600 * rate:  # Now, because desphere decodes all at once.
            raise UnusableError(TOO_LONG)
        stream = _open_shorten_mu_law(file, size, stack)
    elif b"embedded-shorten" in header:
        stream = av_stream(file, "SPHERE", "nistsphere", stack)
        stream.frames = count or None
    elif re.search(rb"\nsample_byte_format -s6 mu-law", header):  # libsndfile refuses this.
        stated = re.match(rb"NIST_1A\s+(\d{1,9})\s", header)
        channels = fields.get(b"channel_count", 1)
        if not (stated and 0 < rate < 2**31 and 0 < channels < 2**31):
            raise undecodable("its SPHERE header lacks a size, a rate or channels")
        file.seek(int(stated[1]))
        stream = _raw_stream(temporary_copy(file, stack), "ULAW", rate, channels, stack)
        stream.seek = None
    else:
        stream = sndfile_stream(file, stack)
    stream.coding = "SPHERE"
    if count > (stream.frames or 0):
        stream.note(TRUNCATED)
    return stream


def _open_shorten_mu_law(file: IO[bytes], size: int, stack: ExitStack) -> Stream:
    """Open the one kind of SPHERE that neither libsndfile nor FFmpeg decodes."""
    try:
        import desphere
    except ImportError:
        raise UnusableError(
            "reading shorten-coded mu-law SPHERE needs the package desphere (svkit's extra "
            f"'shorten'); install it with: {shlex.quote(sys.executable)} -m pip install desphere"
        ) from None
    try:
        wav = desphere.transcode_bytes(_at(file, 0, size))
    except Exception as error:  # On damaged bits it also raises IndexError, OverflowError...
        raise undecodable(error) from None
    stream = sndfile_stream(temporary_copy(None, stack, wav), stack)
    stream.seek = None
    return stream


def _open_ogg(file: IO[bytes], head: bytes, size: int, stack: ExitStack) -> Stream:
    if not re.search(rb"\x01vorbis|OpusHead", head[:64]):  # FLAC, Speex, or video first.
        return av_stream(file, "OGG", "ogg", stack)
    tail = _at(file, max(0, size - _LARGEST_OGG_PAGE), _LARGEST_OGG_PAGE)
    last_page = tail[tail.rfind(b"OggS\0") :]
    if len(last_page) >= 27 and last_page[14:18] != head[14:18]:
        # Another serial number: streams were joined, and libsndfile would stop after the first.
        return av_stream(file, "OGG", "ogg", stack)
    stream = sndfile_stream(file, stack)
    if len(last_page) < 27 or not last_page[5] & 4:  # The flag that ends a stream.
        stream.note(TRUNCATED)
    return stream


def _open_mp3(file: IO[bytes], start: int, head: bytes, size: int, stack: ExitStack) -> Stream:
    """Open an MP3 with libsndfile or, if it is damaged or joined from several, with PyAV.

    libsndfile silently stops at the length in a Xing header, or at one guessed from the first
    frame. It comes first because FFmpeg rounds differently, and digests of samples are stored.
    """
    if xing := _XING.search(head):
        end = start + int.from_bytes(xing[1])
        more = size - end > _HEAD_BYTES or _MP3_FRAME.search(_at(file, end, _HEAD_BYTES))
        if not (xing.start() or more):
            return sndfile_stream(file, stack)
    elif stream := _open_bare_mp3(file, stack):
        return stream
    return av_stream(file, "MP3", "mp3", stack)


def _open_bare_mp3(file: IO[bytes], stack: ExitStack) -> Stream | None:
    """Open a copy of an MP3 without a Xing header, if PyAV finds one run of like frames in it.

    The copy starts with a silent frame of the least size, so that the guessed length is ample.
    """
    container = open_container(file, "mp3", stack)
    track = container.streams.audio[0].codec_context
    frames = map(bytes, container.demux())
    with av_errors():
        first = next(frames, b"")
        if not _mp3_kind(first) or not track.sample_rate:
            return None
        samples, least_kbits = (1152, 32) if track.sample_rate >= 32000 else (576, 8)
        silent = bytes((0xFF, first[1] | 1, first[2] & 0x0C | 0x10, first[3]))
        silent = silent.ljust(125 * samples * least_kbits // track.sample_rate, b"\0")
        copy, count = temporary_copy(None, stack, silent), 0
        for frame in chain([first], frames):
            if _mp3_kind(frame) != _mp3_kind(first):
                break
            copy.write(frame)
            count += 1
        if _mp3_kind(frame) or any(frames):  # More than a tag follows.
            return None
    stream = sndfile_stream(copy, stack)
    stream.frames = count * samples
    stream.read(samples)
    return stream


def _mp3_kind(frame: bytes) -> tuple[int, int, bool] | None:
    """Return the bits of a frame's version and rate, and whether it is mono; None for no frame."""
    if len(frame) < 4 or not _MP3_FRAME.match(frame):
        return None
    return frame[1] & 0x18, frame[2] & 0x0C, frame[3] >= 0xC0
