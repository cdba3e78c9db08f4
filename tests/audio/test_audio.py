"""Audio as people have it. Expected samples come from the signal written, or from FFmpeg."""

import io
import os
import shlex
import struct
import sys

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared

from svkit.audio import formats, streams
from svkit.audio import reader as audio
from svkit.audio.channels import TwoVoicesError
from svkit.audio.reader import AudioSource, audio_digest, audio_from_array, read_audio, resample
from svkit.errors import SvkitError, UnusableError

RATE = 16000


def voice(seconds=2.0, seed=0, rate=RATE):
    """Return harmonics in syllable-like bursts, on the 16-bit grid."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    pitch = rng.uniform(100, 200)
    tone = sum(np.sin(2 * np.pi * pitch * n * time + n * n) / n for n in range(1, 12))
    knots = np.arange(0, seconds + 0.2, 0.1)
    loudness = np.interp(time, knots, rng.uniform(0.1, 1, len(knots)) ** 3)
    return (0.2 * tone * loudness * 32768).astype(np.int16) / np.float32(32768)


def encoded(samples, rate=RATE, format="WAV", **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=format, **options)
    return file.getvalue()


def av_encoded(samples, container, codec, rate=RATE, options=None, coder=None):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options or {}) as output:
        track = output.add_stream(codec, rate=rate, layout="mono", options=coder or {})
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def ffmpeg_decoded(data):
    """Return what FFmpeg decodes; like its command line, this passes over a bad packet."""
    parts = []
    with av.open(io.BytesIO(data)) as file:
        for packet in file.demux(audio=0):
            try:
                parts += [frame.to_ndarray()[0] for frame in packet.decode()]
            except av.InvalidDataError:
                continue
    return np.concatenate(parts)


def variable_mp3(samples, rate=RATE, xing=True):
    options = {"write_xing": str(int(xing))}
    coder = {"flags": "+qscale", "global_quality": "236"}
    return av_encoded(samples, "mp3", "libmp3lame", rate, options, coder)


def snr(samples, reference):
    error = samples[: len(reference)] - reference
    return 10 * np.log10(np.sum(reference**2) / max(np.sum(error**2), 1e-20))


@pytest.fixture
def read(tmp_path):
    """Return a reader of bytes, which are always saved as `.WAV` whatever they are."""

    def read(data, channel=None, start=0.0, end=None, **options):
        path = tmp_path / "sound.WAV"
        if not path.exists() or path.read_bytes() != data:
            path.write_bytes(data)
        return read_audio(AudioSource(str(path), channel, start, end), **options)

    return read


@pytest.mark.parametrize(
    ("format", "subtype", "endian", "least_snr"),
    [
        ("WAV", "PCM_16", "FILE", 150),
        ("WAV", "PCM_16", "BIG", 150),
        ("WAVEX", "PCM_24", "FILE", 150),
        ("WAV", "FLOAT", "FILE", 150),
        ("RF64", "PCM_16", "FILE", 150),
        ("FLAC", "PCM_16", "FILE", 150),
        ("AIFF", "PCM_16", "FILE", 150),
        ("NIST", "PCM_16", "LITTLE", 150),
        ("NIST", "PCM_16", "BIG", 150),
        ("NIST", "ULAW", "FILE", 30),
        ("WAV", "PCM_U8", "FILE", 20),
        ("WAV", "ULAW", "FILE", 30),
        ("WAV", "ALAW", "FILE", 30),
        ("OGG", "VORBIS", "FILE", 15),
        ("OGG", "OPUS", "FILE", 10),
        ("MP3", "MPEG_LAYER_III", "FILE", 15),
    ],
)
def test_every_coding_gives_the_signal(read, format, subtype, endian, least_snr):
    signal = voice()
    found = read(encoded(signal, format=format, subtype=subtype, endian=endian))
    assert (found.rate, len(found.samples), found.notes) == (RATE, len(signal), ())
    assert found.samples.dtype == np.float32
    assert snr(found.samples, signal) > least_snr
    assert (audio_digest(found.samples) == audio_digest(signal)) == (least_snr == 150)


def test_m4a_and_its_segments(read):
    signal = voice()
    data = av_encoded(signal, "mp4", "aac")
    found = read(data)
    assert 0 <= len(found.samples) - len(signal) <= 1024 and not found.notes
    assert snr(found.samples, signal) > 15
    np.testing.assert_array_equal(read(data, start=0.5, end=1).samples, found.samples[8000:16000])


def test_a_missing_extra_says_how_to_install_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "desphere", None)
    with pytest.raises(UnusableError, match="pip install desphere"):
        read(b"NIST_1A\nulaw,embedded-shorten-v2.00")


@pytest.mark.parametrize(
    ("suffix", "subtype", "rate", "least_snr"),
    [
        (".gsm", "GSM610", 8000, 8),
        (".ulaw", "ULAW", 8000, 30),
        (".ALAW", "ALAW", 8000, 30),
        (".sln", "PCM_16", 8000, 150),
        (".sln16", "PCM_16", 16000, 150),
    ],
)
def test_asterisks_headerless_files_are_read_by_their_ending(
    tmp_path, suffix, subtype, rate, least_snr
):
    # In mu-law, the faint start looks like the start of an MP3.
    signal = np.append([0, 32 / 32768], voice(rate=rate)[2:]).astype(np.float32)
    path = tmp_path / f"call{suffix}"
    path.write_bytes(encoded(signal, rate, "RAW", subtype=subtype))
    found = read_audio(AudioSource(str(path)))
    assert (found.rate, len(found.samples), found.notes) == (rate, len(signal), ())
    assert snr(found.samples, signal) > least_snr
    part = read_audio(AudioSource(str(path), start=0.5, end=1)).samples
    np.testing.assert_array_equal(part, found.samples[rate // 2 : rate])
    assert suffix.lower() in audio.AUDIO_SUFFIXES


@pytest.mark.parametrize(
    ("suffix", "reason"), [(".pcm", "headerless"), (".raw", "headerless"), (".gsm", "corrupt")]
)
def test_bare_samples_of_unknown_coding_are_refused_but_a_header_counts(tmp_path, suffix, reason):
    path = tmp_path / f"call{suffix}"
    path.write_bytes(encoded(voice(), format="RAW", subtype="PCM_16"))
    with pytest.raises(UnusableError, match=reason):
        read_audio(AudioSource(str(path)))
    path.write_bytes(encoded(voice()))
    np.testing.assert_array_equal(read_audio(AudioSource(str(path))).samples, voice())
    assert suffix in audio.AUDIO_SUFFIXES


@pytest.mark.parametrize("coding", ["", "sample_coding -s4 ulaw\n"])
def test_sphere_whose_byte_format_is_mu_law(read, coding):
    sides = np.stack([voice(rate=8000), voice(seed=1, rate=8000)], axis=1)
    header = (
        "NIST_1A\n   1024\nchannel_count -i 2\nsample_count -i 16000\nsample_rate -i 8000\n"
        f"sample_n_bytes -i 1\nsample_byte_format -s6 mu-law\n{coding}end_head\n"
    )
    data = header.encode().ljust(1024) + encoded(sides, 8000, "RAW", subtype="ULAW")
    found = read(data, 1)
    assert (found.rate, len(found.samples), found.notes) == (8000, 16000, ())
    assert snr(found.samples, sides[:, 1]) > 30
    assert read(data[:-9000], 1).notes == (streams.TRUNCATED,)


@needs_shared
@pytest.mark.parametrize("stem", ["123_1pcle", "123_2ulaw"])
def test_shorten_is_decoded_exactly(read, stem):
    folder = SHARED / "formats" / "sphere"
    expected, _ = soundfile.read(folder / f"{stem}.wav", dtype="float32", always_2d=True)
    data = (folder / f"{stem}_shn.sph").read_bytes()
    last = expected.shape[1] - 1
    np.testing.assert_array_equal(read(data, last).samples, expected[:, last])
    try:
        assert read(data[:9000], last).notes == (streams.TRUNCATED,)
    except UnusableError as error:
        assert "corrupt" in str(error)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_rates_only_go_down(read, monkeypatch, rate):
    monkeypatch.setattr(streams, "BLOCK_SAMPLES", 5000)
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
    found = read(encoded(tone, rate), max_rate=RATE)
    assert (found.rate, found.original.rate) == (min(rate, RATE), rate)
    expected = 0.5 * np.sin(2 * np.pi * 440 * np.arange(found.rate) / found.rate)
    np.testing.assert_allclose(found.samples[200:-200], expected[200:-200], atol=1e-4)
    np.testing.assert_allclose(resample(tone, rate, found.rate), found.samples, atol=1e-4)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000])
@pytest.mark.parametrize("riff_size", [0, 36, 0xFFFFFFFF])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_streamed_wav_is_read_in_full(read, size, riff_size, subtype):
    data = bytearray(encoded(voice(), subtype=subtype))
    data[4:8], data[40:44] = struct.pack("<I", riff_size), struct.pack("<I", size)
    found = read(data)
    np.testing.assert_array_equal(found.samples, voice())
    assert not found.notes
    np.testing.assert_array_equal(read(data, start=1).samples, voice()[RATE:])


@pytest.mark.parametrize("format", ["WAV", "NIST", "MP3", "OGG"])
def test_truncation_is_reported(read, format):
    data = encoded(voice(6), format=format)
    found = read(data[: len(data) * 3 // 4])
    assert found.notes == (streams.TRUNCATED,)
    np.testing.assert_allclose(found.samples, read(data).samples[: len(found.samples)], atol=1e-6)


def test_samples_beyond_the_header_are_reported_but_tags_are_not(read):
    data = encoded(voice())
    assert not read(data + b"LIST" + struct.pack("<I", 4000) + bytes(4000)).notes
    assert "longer than its header" in read(data + bytes(4000)).notes[0]


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("xing", [False, True])
def test_variable_rate_mp3_in_blocks_matches_ffmpeg(read, monkeypatch, rate, xing):
    # A loud start makes the first frame large, and so a length guessed from it far too short.
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, rate // 2).astype(np.float32)
    data = variable_mp3(np.concatenate([noise, voice(3, rate=rate) / 50]), rate, xing)
    expected = ffmpeg_decoded(data)
    monkeypatch.setattr(streams, "BLOCK_SAMPLES", 3001)
    found = read(data + b"TAGJos\xe9".ljust(128))
    np.testing.assert_allclose(found.samples, expected, atol=1e-4)
    assert not found.notes


def test_ordinary_mp3_keeps_libsndfiles_samples_whose_digests_are_stored(read):
    data = av_encoded(voice(), "mp3", "libmp3lame")
    expected = streams._Sequential(io.BytesIO(data)).read(10 * RATE, "float32")
    for tag in (b"", b"TAGJos\xe9".ljust(128)):
        found = read(data + tag)
        np.testing.assert_array_equal(found.samples, expected)
        assert not found.notes


def test_joined_and_padded_mp3_files_are_read_to_the_end(read):
    first, second = variable_mp3(voice()), variable_mp3(voice(3, seed=1))
    alone = read(first).samples
    for tag in (b"", b"TAG".ljust(128)):
        joined = read(first + tag + second)
        assert len(joined.samples) >= 5 * RATE and not joined.notes
        np.testing.assert_allclose(joined.samples[: len(alone)], alone, atol=1e-5)
    np.testing.assert_array_equal(read(first + bytes(5000)).samples, alone)
    assert "damaged" in read(first + bytes(5000) + second).notes[0]
    with pytest.raises(UnusableError, match="part-way"):
        read(first + variable_mp3(voice(), 44100))
    unlabelled = first[first.index(b"\xff\xf3") :]
    assert 0 <= len(read(bytes(100) + unlabelled).samples) - len(alone) < 0.2 * RATE


def test_joined_ogg_files_are_read_to_the_end(read):
    data = encoded(voice(), format="OGG") + encoded(voice(seed=1), format="OGG")
    assert len(read(data).samples) >= 3.9 * RATE


@pytest.mark.parametrize("blocks", [1 << 19, 1500], ids=["held", "read twice"])
@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1), (0.25, 1)])
def test_one_voice_in_stereo_just_works(read, monkeypatch, gains, blocks):
    monkeypatch.setattr(streams, "BLOCK_SAMPLES", blocks)
    found = read(encoded(voice()[:, None] * gains, subtype="FLOAT"))
    np.testing.assert_array_equal(found.samples, voice())
    assert not found.notes


def test_two_microphones_on_one_voice_give_one_channel_and_a_note(read):
    found = read(encoded(np.stack([voice(), 0.9 * np.roll(voice(), 25)], axis=1)))
    np.testing.assert_array_equal(found.samples, voice())
    assert "only channel 1" in found.notes[0]


def test_two_speakers_need_a_channel(read):
    left, right = voice(), voice(seed=1)
    data = encoded(np.stack([left, right], axis=1))
    with pytest.raises(TwoVoicesError, match=r"different speakers.*reco2channel") as refusal:
        read(data)
    assert str(refusal.value.advising("with --channel")).endswith("name the channel with --channel")
    found = read(data, 1, other_channel=True)
    np.testing.assert_array_equal([found.samples, found.other_channel], [right, left])
    assert read(data, 1).other_channel is None
    with pytest.raises(UnusableError, match="channel 3"):
        read(data, 2)
    assert read(encoded(left), 1, other_channel=True).other_channel is None


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (lambda: encoded(np.zeros(3 * RATE)), "silent"),
        (lambda: encoded(np.zeros((RATE, 2))), "silent"),
        (lambda: encoded(np.full(48000, 0.1), 48000), "silent"),
        (lambda: encoded(voice()[:160]), "too short: 10 ms"),
        (lambda: encoded(voice()[:0]), "no samples"),
        (lambda: b"", "empty"),
        (lambda: b"a transcript\n" * 50, "not audio"),
        (lambda: np.random.default_rng(0).bytes(50000), "not audio"),
        (lambda: encoded(voice())[:30], "corrupt"),
        (lambda: encoded(voice(), format="FLAC")[:9000], "corrupt"),
        (lambda: av_encoded(voice(), "mp4", "aac")[:3000], "corrupt"),
        (lambda: encoded(np.append(voice(), np.nan), subtype="FLOAT"), "NaN"),
        (lambda: encoded(np.full((RATE, 2), np.inf), subtype="FLOAT"), "NaN"),
        (lambda: encoded(voice(), 10), "sample rate"),
    ],
)
def test_unusable_audio_gives_its_reason(read, data, reason):
    with pytest.raises(UnusableError, match=reason):
        read(data(), max_rate=RATE)


def test_a_missing_file_is_named_with_the_path_tried(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UnusableError, match=f"does not exist.*{tmp_path.name}/gone.wav"):
        read_audio(AudioSource("gone.wav"))
    with pytest.raises(UnusableError, match="folder"):
        read_audio(AudioSource("."))


def test_quiet_offset_and_clipped_speech_is_kept(read):
    for signal in (voice() / 100, voice() + 0.3, np.append(np.zeros(RATE), voice())):
        assert read(encoded(signal)).original.clipped == 0
    clipped = np.clip(voice() * 20, -1, 1)
    share = np.mean(np.abs(clipped) == 1)
    assert read(encoded(clipped)).original.clipped == pytest.approx(share, abs=0.01)


def test_floats_at_integer_scale_are_scaled_down(read):
    found = read(encoded(voice() * 32768, subtype="FLOAT"))
    np.testing.assert_array_equal(found.samples, voice())
    assert found.notes


@pytest.mark.parametrize("format", ["WAV", "FLAC", "NIST", "MP3", "OGG"])
def test_segments_are_slices_of_the_whole(read, format):
    data = encoded(voice(), format=format)
    whole = read(data).samples
    for start, end, part in [
        (1.25, 1.75, slice(20000, 28000)),
        (0, 0.5, slice(8000)),
        (1, 2.004, slice(16000, None)),
        (1, -1, slice(16000, None)),
    ]:
        found = read(data, start=start, end=end)
        np.testing.assert_array_equal(found.samples, whole[part])
        assert not found.notes
    for start, end in [(1, 9), (2.1, 2.2), (5, None), (1, float("inf"))]:
        with pytest.raises(UnusableError, match=r"past the end of the recording, at 2\.000 s"):
            read(data, start=start, end=end)
    for start, end in [(1, 1), (-1, 1), (float("nan"), 1)]:
        with pytest.raises(UnusableError, match="empty or negative"):
            read(data, start=start, end=end)


def test_a_recording_is_decoded_once_for_all_its_segments_until_it_changes(read, monkeypatch):
    opened, open_stream = [], formats.open_stream
    monkeypatch.setattr(formats, "open_stream", lambda *a: opened.append(1) or open_stream(*a))
    old, new = (encoded(voice(2 + seed, seed), format="MP3") for seed in (0, 1))
    parts = [read(old, start=start, end=start + 0.3).samples for start in (1.5, 0.2, 1.0)]
    assert len(opened) == 1
    assert not np.array_equal(read(new, start=1.0, end=1.3).samples, parts[2])


def sparse_wav(path, hours, rate):
    """Write a second of sound, and then zeros that take no disk."""
    size = round(hours * 3600 * rate) * 2
    data = bytearray(encoded(voice(1), rate))
    data[4:8], data[40:44] = struct.pack("<I", size + 36), struct.pack("<I", size)
    path.write_bytes(data)
    os.truncate(path, 44 + size)
    return str(path)


def test_the_length_limit(tmp_path, read, monkeypatch):
    path = sparse_wav(tmp_path / "long.wav", 5, 8000)
    assert len(read_audio(AudioSource(path, start=0.5, end=1.5)).samples) == 8000
    with monkeypatch.context() as patch, pytest.raises(UnusableError, match="limit of 4 hours"):
        patch.setattr(streams.Stream, "blocks", None)
        read_audio(AudioSource(path))
    monkeypatch.setattr(audio, "MAX_HOURS", 1 / 3600)
    with pytest.raises(UnusableError, match="limit"):
        read(variable_mp3(voice(), xing=False))


@pytest.mark.parametrize(
    "name", ["-a b;$(touch ran)'\"<b>é JOB.wav", "concat:x|", "http:x.m4a", "caf\udce9.wav"]
)
def test_names_are_only_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for data in (encoded(voice(0.3)), av_encoded(voice(0.3), "mp4", "aac")):
        try:
            (tmp_path / name).write_bytes(data)
        except OSError:
            pytest.skip("this file system refuses the name")
        assert read_audio(AudioSource(name), allow_commands=True).rate == RATE
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_commands_run_only_when_allowed_and_once_for_all_segments(tmp_path):
    sound, runs = tmp_path / "a.flac", tmp_path / "runs"
    sound.write_bytes(encoded(voice(), format="FLAC"))
    command = f"echo >> {shlex.quote(str(runs))}; cat {shlex.quote(str(sound))} |"
    with pytest.raises(SvkitError, match="--allow-commands") as refusal:
        read_audio(AudioSource(command, command=True))
    assert not isinstance(refusal.value, UnusableError) and not runs.exists()
    for start in (1, 0):
        found = read_audio(AudioSource(command, None, start, start + 1, True), allow_commands=True)
        np.testing.assert_array_equal(found.samples, voice()[start * RATE :][:RATE])
    assert runs.read_text() == "\n"
    with pytest.raises(UnusableError, match=r"status 1: .*gone\.wav"):
        read_audio(AudioSource("cat gone.wav | cat |", command=True), allow_commands=True)


def test_arrays_follow_the_rules_of_files():
    signal = voice()
    integers = (signal * 32768).astype(np.int16)
    stereo = np.stack([signal, -signal])
    for given_as in (signal, signal.astype(float), integers, integers.tolist(), stereo, stereo.T):
        np.testing.assert_array_equal(audio_from_array(given_as, RATE).samples, signal)
    assert audio_from_array(signal, 48000, RATE).rate == RATE
    two_speakers = np.stack([signal, voice(seed=1)])
    for bad in (two_speakers, [], signal * np.nan, signal[:9], "words", np.zeros((2, 2, 2))):
        with pytest.raises(UnusableError):
            audio_from_array(bad, RATE)
    for rate in (0, 16.5, "16000", float("nan")):
        with pytest.raises(UnusableError, match="sample rate"):
            audio_from_array(signal, rate)


@pytest.mark.parametrize("format", ["WAV", "NIST", "FLAC", "MP3", "OGG"])
def test_damage_gives_finite_audio_or_a_reason(tmp_path, format):
    clean = encoded(voice(0.4), format=format)

    @given(st.dictionaries(st.integers(0, 200), st.integers(0, 255)), st.integers(0, len(clean)))
    def check(changes, cut):
        data = bytearray(clean)
        for index, byte in changes.items():
            data[index] = byte
        (tmp_path / "sound").write_bytes(data[: len(data) - cut])
        try:
            found = read_audio(AudioSource(str(tmp_path / "sound")), max_rate=RATE)
        except UnusableError:
            return
        assert np.isfinite(found.samples).all()

    check()
