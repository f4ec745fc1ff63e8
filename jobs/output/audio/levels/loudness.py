"""Finding the gain, and the limiting, that bring audio to its target as it is finally heard."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.audio.encoder import write_pcm
from speechqueue.jobs.output.audio.formats import Encoding
from speechqueue.jobs.output.audio.levels.limiter import limit
from speechqueue.jobs.output.audio.levels.meter import (
    LOOPED_SECONDS,
    Level,
    decode,
    is_too_short,
    measure,
)
from speechqueue.jobs.output.audio.pcm import convert, quantize, resample, track_pcm

TOLERANCE_DB = 0.5
_ACCEPTED_DB = 0.45  # Still within the tolerance on a meter that shows one decimal.
_AIMED_DB = 0.2
_UNHEARD_DB = 0.05
_CLOSE_STEPS, _MAX_STEPS = 4, 12
_MAX_DRIVE_DB = 12  # Past this, more gain into the limiter brings only distortion.
# The loudness that a decibel of gain adds.
_MIN_SLOPE, _SATURATED_SLOPE, _LIMITED_SLOPE = 0.25, 0.35, 0.7
_SPEED_STEP, _MAX_SPEED = 3, 9


@dataclass(frozen=True)
class Target:
    peak_db: float
    level_db: float | None = None
    """In LUFS, or with `by_rms` in dB. None leaves the level alone."""
    by_rms: bool = False

    def shortfall_db(self, level: Level) -> float:
        if self.level_db is None or level.is_silent:
            return 0
        return self.level_db - (level.rms_db if self.by_rms else level.lufs)

    def room_db(self, level: Level) -> float:
        """How far the peak is below its limit."""
        return self.peak_db - level.peak_db


class Gain(NamedTuple):
    db: float = 0
    limiter_speed: float = 0
    """0 is no limiter, and 1 its gentlest."""


def amplify(track: Track, gain: Gain, target: Target, encoding: Encoding) -> Iterator[bytes]:
    """The track at the encoding's rate, with the gain applied."""
    pcm, rate = track_pcm(track), encoding.rate
    if not gain.limiter_speed:
        return convert(pcm, track.sample_rate, rate, _factor(gain.db))
    louder = (block * _factor(gain.db) for block in resample(pcm, track.sample_rate, rate))
    ceiling = _factor(target.peak_db - encoding.format.overshoot_db)
    return quantize(limit(louder, rate, ceiling, gain.limiter_speed))


def estimate_gain(track: Track, target: Target, encoding: Encoding) -> Gain | None:
    """Estimate the gain from the track as heard, since a lower rate or a codec makes it quieter.

    None means that it is too quiet to measure.
    """
    if target.level_db is None:
        return Gain()
    rate, tried_db = encoding.rate, 0.0
    level = measure(resample(_looped(track, rate), track.sample_rate, rate), rate)
    if level.is_silent:
        return None
    if encoding.bits_per_second:
        tried_db = min(target.shortfall_db(level), target.room_db(level))
        with tempfile.TemporaryFile() as file:
            trial = convert(_looped(track, rate), track.sample_rate, rate, _factor(tried_db))
            write_pcm(trial, encoding, file)
            level = measure(decode(file, encoding), encoding.playing_rate)
    shortfall_db, room_db = target.shortfall_db(level), target.room_db(level)
    if shortfall_db - room_db < _UNHEARD_DB:
        return Gain(tried_db + min(shortfall_db, room_db))
    return Gain(tried_db + shortfall_db, limiter_speed=1)


class GainSearch:
    """Steps towards the target's level by how each attempt measures.

    A limiter takes back part of each step, and how much cannot be foreseen.
    """

    def __init__(self, gain: Gain, target: Target) -> None:
        self.gain, self._target = gain, target
        self._most_db = gain.db + _MAX_DRIVE_DB
        self._slope, self._steps = _LIMITED_SLOPE if gain.limiter_speed else 1, 0
        self._before: tuple[Gain, float] | None = None

    def step(self, level: Level) -> bool:
        """Choose the next gain from the present one's level. False if none would be better."""
        shortfall_db, room_db = self._target.shortfall_db(level), self._target.room_db(level)
        self._learn_slope(shortfall_db)
        db, speed = self.gain
        aims_close = speed and self._steps < _CLOSE_STEPS
        if abs(shortfall_db) > (_AIMED_DB if aims_close else _ACCEPTED_DB):
            is_saturated = self._slope < _SATURATED_SLOPE or db == self._most_db
            if is_saturated and shortfall_db > _ACCEPTED_DB and 0 < speed < _MAX_SPEED:
                speed, self._slope = speed * _SPEED_STEP, _LIMITED_SLOPE
            else:
                db = min(db + shortfall_db / self._slope, self._most_db)
        if not speed and db - self.gain.db > room_db:
            speed = 1
        if (db, speed) == self.gain or self._steps == _MAX_STEPS:
            return False
        self._before, self.gain = (self.gain, shortfall_db), Gain(db, speed)
        self._steps += 1
        return True

    def _learn_slope(self, shortfall_db: float) -> None:
        if self._before:
            (gain, earlier_db), self._before = self._before, None
            step_db = self.gain.db - gain.db
            if gain.limiter_speed == self.gain.limiter_speed and abs(step_db) > _AIMED_DB:
                self._slope = min(max((earlier_db - shortfall_db) / step_db, _MIN_SLOPE), 1)


def _looped(track: Track, rate: int) -> Iterable[bytes]:
    seconds = track.samples / track.sample_rate
    if is_too_short(seconds, rate):
        return list(track_pcm(track)) * math.ceil(LOOPED_SECONDS / seconds)
    return track_pcm(track)


def _factor(gain_db: float) -> float:
    return float(10 ** (gain_db / 20))
