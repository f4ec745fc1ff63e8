"""Room tone: a faint, steady noise, so that a pause does not sound like a dropout."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from speechqueue.jobs.output.audio.pcm import Samples

_LOOP_SECONDS = 7
_LOWEST_HZ, _HIGHEST_HZ = 80, 8_000  # Every codec keeps this band, and so the tone's level.


def add_room_tone(chunks: Iterable[bytes], rate: int, rms_db: float) -> Iterator[bytes]:
    """Lay the tone under all of the audio. It is the same however the audio is cut into chunks."""
    import numpy as np

    tone, position = _pink_noise(rate) * (32768 * 10 ** (rms_db / 20)), 0
    for chunk in chunks:
        samples = np.frombuffer(chunk, "<i2")
        mixed = samples + tone[np.arange(position, position + len(samples)) % len(tone)]
        position += len(samples)
        yield mixed.round().clip(-32768, 32767).astype("<i2").tobytes()


@lru_cache(maxsize=2)
def _pink_noise(rate: int) -> Samples:
    """Make noise with an RMS of 1. It is made from its spectrum, so it loops with no seam."""
    import numpy as np

    hertz = np.fft.rfftfreq(_LOOP_SECONDS * rate, 1 / rate)
    in_band = (hertz >= _LOWEST_HZ) & (hertz <= _HIGHEST_HZ)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(hertz)))
    noise = np.fft.irfft(in_band * phases / np.sqrt(hertz.clip(_LOWEST_HZ)))
    return np.asarray(noise / noise.std(), np.float32)
