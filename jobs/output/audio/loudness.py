"""The gain that brings a track to a loudness target, measured by FFmpeg's EBU R 128 meter."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.audio.encoder import Encoder
from speechqueue.jobs.output.audio.formats import FORMATS, ExportOptions, Format
from speechqueue.jobs.output.audio.pcm import convert, resample, track_pcm

if TYPE_CHECKING:
    from speechqueue.jobs.output.audio.pcm import Samples

_PEAK_LIMIT_DB = -1.0  # Of the true peak, which leaves room for what a player's resampler adds.
_WINDOW_SECONDS = 0.4  # The meter reads nothing from less.
_LOOPED_SECONDS = 4
_SILENT_LUFS = -70


class Gain(NamedTuple):
    factor: float = 1
    warnings: tuple[str, ...] = ()


class _Level(NamedTuple):
    lufs: float
    peak_db: float

    def step_db(self, target_lufs: float) -> float:
        """How far to go towards the target. The peak limit wins."""
        return min(target_lufs - self.lufs, _PEAK_LIMIT_DB - self.peak_db)


def find_gain(track: Track, options: ExportOptions, rate: int) -> Gain:
    """Find the gain for the track as heard: a lower `rate` or a lossy codec makes it quieter."""
    if (target := options.loudness) is None:
        return Gain()
    level = _measure(resample(_looped(track), track.sample_rate, rate), rate)
    if level.lufs <= _SILENT_LUFS:
        return Gain(1, ("too quiet to measure, so its loudness is unchanged",))
    gain_db = level.step_db(target)
    if (format := FORMATS[options.format]).bits_per_second:
        trial = convert(_looped(track), track.sample_rate, rate, 10 ** (gain_db / 20))
        level = _measure(_codec_round_trip(trial, format, rate), format.default_rate or rate)
        gain_db += level.step_db(target)
    reached = level.lufs + level.step_db(target)
    warning = (
        f"its loudness is {reached:.1f} LUFS, not {target:g}, "
        f"to keep its peak at {_PEAK_LIMIT_DB:g} dB"
    )
    return Gain(10 ** (gain_db / 20), (warning,) if target - reached >= 0.05 else ())


def _looped(track: Track) -> Iterable[bytes]:
    seconds = track.samples / track.sample_rate
    if 0 < seconds < _WINDOW_SECONDS:
        return list(track_pcm(track)) * math.ceil(_LOOPED_SECONDS / seconds)
    return track_pcm(track)


def _codec_round_trip(chunks: Iterable[bytes], format: Format, rate: int) -> Iterator[Samples]:
    """Encode and decode the audio as a player would. Opus always decodes at its default rate."""
    import av

    with tempfile.TemporaryFile() as file:
        with Encoder(file, format, rate) as encoder:
            encoder.write(chunks)
        file.seek(0)
        with av.open(file, "r", format.container) as container:
            for frame in container.decode(audio=0):
                yield frame.to_ndarray()[0].astype("float32", copy=False)


def _measure(blocks: Iterable[Samples], rate: int) -> _Level:
    """Measure loudness and true peak. The meter keeps a histogram, so its memory does not grow."""
    import av

    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(sample_rate=rate, format="flt", layout="mono"),
        graph.add("ebur128", "metadata=1:peak=true"),
        graph.add("abuffersink"),
    ).configure()
    readings = {"lavfi.r128.I": str(_SILENT_LUFS), "lavfi.r128.true_peak": "0"}
    sample_peak = 1e-9  # The meter reports every 100 ms, and so misses a peak at the very end.
    for block in filter(len, blocks):
        sample_peak = max(sample_peak, float(abs(block).max()))
        frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
        frame.sample_rate = rate
        graph.push(frame)
        with suppress(BlockingIOError):  # How the graph says that it wants more.
            while True:
                readings.update(graph.pull().metadata)
    peak = max(sample_peak, float(readings["lavfi.r128.true_peak"]))
    return _Level(float(readings["lavfi.r128.I"]), 20 * math.log10(peak))
