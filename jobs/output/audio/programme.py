"""What one audio file holds, and when: a job or a whole batch, with its silences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.audio.pcm import convert, samples_at, silence, track_pcm
from speechqueue.jobs.output.audio.room_tone import add_room_tone


class Programme:
    """One or more tracks in a row, at the highest of their rates unless the options name one."""

    def __init__(self, tracks: Sequence[Track], options: ExportOptions) -> None:
        self.tracks, self.options = tracks, options
        self.encoding = options.encoding_for(max(track.sample_rate for track in tracks))
        self.rate = rate = self.encoding.rate
        self._pause = round(options.chapter_pause * rate)
        lengths = (samples_at(track, rate) + self._pause for track in tracks)
        *self.starts, end = accumulate(lengths, initial=round(options.head_silence * rate))
        self.samples = end - self._pause + round(options.tail_silence * rate)

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    @property
    def timeline(self) -> list[tuple[float, Track]]:
        """Each track, with the second that it starts at."""
        return [(at / self.rate, track) for at, track in zip(self.starts, self.tracks, strict=True)]

    def pcm(self, pcm_of: Callable[[Track], Iterable[bytes]] | None = None) -> Iterator[bytes]:
        """All of its samples. `pcm_of` gives a track's at the programme's rate, with some gain."""

        def tracks_and_pauses() -> Iterator[bytes]:
            for index, track in enumerate(self.tracks):
                yield from silence(self._pause if index else 0)
                yield from (pcm_of or self._unchanged)(track)

        return surround(tracks_and_pauses(), self.options, self.rate)

    def _unchanged(self, track: Track) -> Iterator[bytes]:
        return convert(track_pcm(track), track.sample_rate, self.rate)


def surround(chunks: Iterable[bytes], options: ExportOptions, rate: int) -> Iterator[bytes]:
    """Add the silence at the head and the tail, and the room tone."""
    head, tail = (silence(round(s * rate)) for s in (options.head_silence, options.tail_silence))
    whole = chain(head, chunks, tail)
    return whole if options.room_tone is None else add_room_tone(whole, rate, options.room_tone)
