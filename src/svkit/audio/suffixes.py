"""The endings of audio files' names, in lower case."""

HEADERLESS = {
    ".gsm": ("GSM610", 8000),
    ".g722": ("G722", 16000),
    ".ulaw": ("ULAW", 8000),
    ".ul": ("ULAW", 8000),
    ".alaw": ("ALAW", 8000),
    ".al": ("ALAW", 8000),
    ".sln": ("PCM_16", 8000),
    ".sln44": ("PCM_16", 44100),
} | {f".sln{khz}": ("PCM_16", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)}
"""Asterisk's mono formats, whose ending gives the coding and the rate."""

UNSPECIFIED = (".pcm", ".raw")
"""Headerless too, but of any coding and rate. They are found only to be named as unreadable."""

AUDIO_SUFFIXES = frozenset({
    ".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka",
    ".mkv", ".mov", ".mp3", ".mp4", ".nist", ".oga", ".ogg", ".opus", ".rf64", ".sph", ".w64",
    ".wav", ".wave", ".webm", ".wma", ".wv1", ".wv2", *HEADERLESS, *UNSPECIFIED,
})  # fmt: skip
"""The endings by which files are found in folders. A file's header decides how it is read."""
