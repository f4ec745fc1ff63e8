"""Writing a programme into a file, again and again until the file itself measures right."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import IO

from speechqueue.domain.clips import Track
from speechqueue.domain.reports.exports import RuleCheck
from speechqueue.jobs.output.audio.encoder import Encoder, write_pcm
from speechqueue.jobs.output.audio.formats import Encoding, ExportOptions
from speechqueue.jobs.output.audio.levels import acx
from speechqueue.jobs.output.audio.levels.dips import Dips, apply_dips, deepen
from speechqueue.jobs.output.audio.levels.loudness import (
    TOLERANCE_DB,
    Gain,
    GainSearch,
    Target,
    amplify,
    estimate_gain,
)
from speechqueue.jobs.output.audio.levels.meter import Level, decode, measure_file
from speechqueue.jobs.output.audio.programme import Programme
from speechqueue.jobs.output.audio.tags import Tags
from speechqueue.jobs.output.audio.wav import wav_header

_DEFAULT_PEAK_DB = -1.0  # Leaves room for what a player's resampler adds.
_MAX_ATTEMPTS = 24


@dataclass(frozen=True)
class Findings:
    """What was learnt by writing a file."""

    warnings: dict[str, list[str]] = field(default_factory=dict)
    """By job id. The whole batch's have the empty id."""
    checks: Sequence[RuleCheck] = ()
    """Each rule of a preset, or else the targets that were missed."""


def has_target(options: ExportOptions) -> bool:
    """Whether a file must be measured, and so cannot be written in one pass."""
    return options.loudness is not None or options.peak is not None


def write_programme(programme: Programme, tags: Tags | None, file: IO[bytes]) -> Findings:
    """Write into an empty file on disk, which can also be read."""
    if not has_target(programme.options):
        _write(programme.pcm(), programme, programme.encoding, tags, file)
        return Findings()
    programme = _at_safe_rate(programme)
    master = _Master(programme, tags, file)
    level = master.write()
    if programme.options.preset:
        return Findings(master.warnings, acx.check_rules(file, programme.encoding, level))
    return Findings(master.warnings, _misses(master.target, level))


class _Master:
    """Brings each track to the target, and corrects them all by how the whole file measures."""

    def __init__(self, programme: Programme, tags: Tags | None, file: IO[bytes]) -> None:
        self._programme, self._encoding = programme, programme.encoding
        self._tags, self._file = tags, file
        self.target = _target_of(programme)
        self.warnings: dict[str, list[str]] = {}
        self._own_gains: dict[str, Gain] = {}

    def write(self) -> Level:
        """Write until the file meets the target, or nothing more would help. Return its level."""
        first, *others = self._programme.tracks
        search = GainSearch(Gain() if others else self._estimate(first), self.target)
        dips: Dips = {}
        level = self._attempt(search.gain, dips)
        for _ in range(_MAX_ATTEMPTS):
            if not search.step(level):
                if self.target.room_db(level) >= 0:
                    break
                heard = decode(self._file, self._encoding)
                dips = deepen(dips, heard, self._encoding.playing_rate, self.target.peak_db)
            level = self._attempt(search.gain, dips)
        return level

    def _attempt(self, shared: Gain, dips: Dips) -> Level:
        programme, encoding = self._programme, self._encoding

        def gain_of(track: Track) -> Gain:
            own = self._own_gain(track) if len(programme.tracks) > 1 else Gain()
            return Gain(own.db + shared.db, max(own.limiter_speed, shared.limiter_speed))

        if encoding.format.limited_codec_options:  # Only then is every gain needed beforehand.
            is_limited = any(gain_of(track).limiter_speed for track in programme.tracks)
            encoding = replace(encoding, is_limited=is_limited)
        pcm = programme.pcm(lambda track: amplify(track, gain_of(track), self.target, encoding))
        dipped = apply_dips(pcm, programme.rate, dips)
        _write(dipped, programme, encoding, self._tags, _emptied(self._file))
        return measure_file(self._file, encoding, programme.seconds)

    def _own_gain(self, track: Track) -> Gain:
        """Find a track's gain when it is first needed, so that its passes follow each other."""
        if track.id not in self._own_gains:
            gain = self._estimate(track)
            self._own_gains[track.id] = self._refine(track, gain) if gain.limiter_speed else gain
        return self._own_gains[track.id]

    def _estimate(self, track: Track) -> Gain:
        if (gain := estimate_gain(track, self.target, self._encoding)) is None:
            self.warnings[track.id] = ["too quiet to measure, so its loudness is unchanged"]
        return gain or Gain()

    def _refine(self, track: Track, gain: Gain) -> Gain:
        search, encoding = GainSearch(gain, self.target), replace(self._encoding, is_limited=True)
        with tempfile.TemporaryFile() as file:
            while True:
                pcm = amplify(track, search.gain, self.target, encoding)
                write_pcm(pcm, encoding, _emptied(file))
                if not search.step(measure_file(file, encoding, track.samples / track.sample_rate)):
                    return search.gain


def _at_safe_rate(programme: Programme) -> Programme:
    """Keep a limited MP3 off 24 kHz, where FFmpeg 5.1 decodes peaks up to 2 dB above others'."""
    options, (first, *others) = programme.options, programme.tracks
    if (options.format, options.sample_rate, programme.rate) != ("mp3", None, 24_000):
        return programme
    if options.loudness is not None and not others:
        gain = estimate_gain(first, _target_of(programme), programme.encoding)
        if not (gain and gain.limiter_speed):
            return programme
    return Programme(programme.tracks, options.model_copy(update={"sample_rate": 22_050}))


def _target_of(programme: Programme) -> Target:
    options = programme.options
    peak_db = _DEFAULT_PEAK_DB if options.peak is None else options.peak
    if not options.preset:
        return Target(peak_db, options.loudness)
    speech_seconds = programme.seconds - options.head_silence - options.tail_silence
    return Target(peak_db, acx.rms_target_db(speech_seconds / programme.seconds), by_rms=True)


def _write(
    pcm: Iterable[bytes],
    programme: Programme,
    encoding: Encoding,
    tags: Tags | None,
    file: IO[bytes],
) -> None:
    format = programme.options.format
    if format == "wav":
        file.write(wav_header(programme.samples, programme.rate))
        file.writelines(pcm)
        file.flush()
        return
    with Encoder(file, encoding) as encoder:
        if format == "m4b":
            bounds = [0, *programme.starts[1:], programme.samples]
            encoder.container.set_chapters(
                [
                    {
                        "id": index,
                        "start": bounds[index],
                        "end": bounds[index + 1],
                        "time_base": Fraction(1, programme.rate),
                        "metadata": {"title": track.title or track.id},
                    }
                    for index, track in enumerate(programme.tracks)
                ]
            )
        if tags:
            tags.write(encoder.container, format)
        encoder.write(pcm)


def _emptied(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    file.truncate()
    return file


def _misses(target: Target, level: Level) -> list[RuleCheck]:
    misses = []
    if abs(target.shortfall_db(level)) > TOLERANCE_DB:
        wanted = f"{target.level_db:g} ± {TOLERANCE_DB}"
        misses.append(RuleCheck("loudness", round(level.lufs, 2), "LUFS", wanted, False))
    if target.room_db(level) < 0:
        wanted = f"{target.peak_db:g} or lower"
        misses.append(RuleCheck("peak", round(level.peak_db, 2), "dB", wanted, False))
    return misses
