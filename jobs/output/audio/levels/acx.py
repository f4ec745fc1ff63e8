"""ACX's technical rules for an audiobook's files, measured on the encoded MP3.

They are from "ACX audio submission requirements", at help.acx.com.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, NamedTuple

from speechqueue.domain.reports.exports import RuleCheck
from speechqueue.jobs.output.audio.formats import Encoding
from speechqueue.jobs.output.audio.levels.meter import Level, decode, open_written, power_db

if TYPE_CHECKING:
    from speechqueue.jobs.output.audio.pcm import Samples

_SPEECH_RMS_DB = -20.0
_LOWEST_AIM_DB = -22.4  # Its tolerance still keeps it within the rule.
_MAX_SECONDS = 120 * 60
_MP3_FRAME_SAMPLES = 1152
_WINDOWS_PER_SECOND = 100
_SOUND_DB = -50  # A window louder than this is no longer room tone.
_NOISE_WINDOWS = 50


class _Ends(NamedTuple):
    head_seconds: float
    tail_seconds: float
    noise_db: float
    """The RMS of the first or the last half second, whichever is louder."""
    total_seconds: float


def rms_target_db(speech_share: float) -> float:
    """Choose a file's RMS so that every chapter's speech is as loud, whatever its room tone takes.

    Only a file of a few seconds must be louder, since the rule counts the room tone too.
    """
    return max(_SPEECH_RMS_DB + power_db(speech_share), _LOWEST_AIM_DB)


def check_rules(file: IO[bytes], encoding: Encoding, level: Level) -> list[RuleCheck]:
    """Check a written file, whose level has been measured, against each rule."""
    with open_written(file, encoding) as container:
        stream = container.streams.audio[0]
        rate, sizes = stream.sample_rate, {p.size for p in container.demux(stream) if p.size}
    # At one bit rate, frames still differ by a byte of padding.
    rates_kbps = {round(8 * size * rate / _MP3_FRAME_SAMPLES / 1000) for size in sizes}
    kbps, is_constant = min(rates_kbps), len(rates_kbps) == 1
    head, tail, noise_db, seconds = _measure_ends(decode(file, encoding), rate)
    rms_db, peak_db = level.rms_db, level.peak_db
    return [
        RuleCheck("sample rate", rate, "Hz", "44100", rate == 44_100),
        RuleCheck("bit rate", kbps, "kbit/s", "192 or more, constant", kbps >= 192 and is_constant),
        RuleCheck("RMS", round(rms_db, 2), "dB", "-23 to -18", -23 <= rms_db <= -18),
        RuleCheck("peak", round(peak_db, 2), "dB", "-3 or lower", peak_db <= -3),
        RuleCheck("noise floor", round(noise_db, 2), "dB", "-60 or lower", noise_db <= -60),
        RuleCheck("room tone at the head", head, "s", "1 to 5", 1 <= head <= 5),
        RuleCheck("room tone at the tail", tail, "s", "1 to 5", 1 <= tail <= 5),
        RuleCheck(
            "length", round(seconds / 60, 2), "minutes", "120 or less", seconds <= _MAX_SECONDS
        ),
    ]


def _measure_ends(blocks: Iterable[Samples], rate: int) -> _Ends:
    opening: list[float] = []
    closing: deque[float] = deque(maxlen=_NOISE_WINDOWS)
    windows, first_sound, last_sound = 0, math.inf, 0
    for windows, power in enumerate(_window_powers(blocks, rate // _WINDOWS_PER_SECOND), 1):
        closing.append(power)
        if windows <= _NOISE_WINDOWS:
            opening.append(power)
        if power_db(power) > _SOUND_DB:
            first_sound, last_sound = min(first_sound, windows - 1), windows
    return _Ends(
        round(min(first_sound, windows) / _WINDOWS_PER_SECOND, 1),
        round((windows - last_sound) / _WINDOWS_PER_SECOND, 1),
        power_db(max(sum(opening), sum(closing)) / _NOISE_WINDOWS),
        windows / _WINDOWS_PER_SECOND,
    )


def _window_powers(blocks: Iterable[Samples], window: int) -> Iterator[float]:
    import numpy as np

    left = np.zeros(0, np.float32)
    for block in blocks:
        whole, left = np.split(
            np.append(left, block), [(len(left) + len(block)) // window * window]
        )
        yield from np.square(whole).reshape(-1, window).mean(axis=1).tolist()
