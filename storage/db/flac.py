"""The form in which clips' audio is stored: FLAC, checked against its own MD5 when it is read.

Every command imports this module, so soundfile and NumPy are imported only where they are used.
"""

import hashlib
import os
from typing import BinaryIO

CODEC = "flac"

_MAX_RATE = 65535
"""libsndfile refuses many higher rates. Only a clip's row is ever asked for its rate."""
_MD5 = slice(26, 42)
"""Where a stream's header has the digest of its samples, which libsndfile does not check."""


def encode(pcm: bytes, sample_rate: int) -> bytes:
    """Compress mono 16-bit samples. Noise grows by under 1%, and no samples make no bytes."""
    import soundfile

    rate = min(sample_rate, _MAX_RATE)
    with _memory_file() as file:
        with soundfile.SoundFile(
            os.dup(file.fileno()), "w", rate, 1, "PCM_16", format="FLAC"
        ) as stream:
            stream.buffer_write(pcm, "int16")
        file.seek(0)
        return file.read()


def decode(data: bytes, samples: int) -> bytes | None:
    """Return the samples that were encoded, reading at most that many. None if they are damaged."""
    import soundfile

    if not data:
        return b""
    with _memory_file() as file:
        file.write(data)
        file.seek(0)
        try:
            with soundfile.SoundFile(os.dup(file.fileno())) as stream:
                pcm = bytes(stream.buffer_read(samples, "int16"))
        except soundfile.SoundFileError:
            return None
    return pcm if hashlib.md5(pcm, usedforsecurity=False).digest() == data[_MD5] else None


def _memory_file() -> BinaryIO:
    """Open a file in memory. libsndfile gets a copy of its descriptor, and always closes that.

    It would reach a `BytesIO` through callbacks, which swallow Ctrl-C and cut the stream short.
    """
    return os.fdopen(os.memfd_create("speechqueue-clip"), "w+b", buffering=0)
