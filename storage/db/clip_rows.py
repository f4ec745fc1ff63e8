"""A clip's audio as it is stored, which is also how it travels to a remote client."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from speechqueue.domain.clips import SAMPLE_BYTES, Clip, StoredTrack, Track
from speechqueue.domain.errors import DamagedClipError, NotReadyError
from speechqueue.domain.segments import Segment
from speechqueue.storage.db import flac


class ClipRow(NamedTuple):
    data: bytes
    codec: str | None
    """`flac`, or None for plain PCM."""
    samples: int
    sample_rate: int
    word_spans: Sequence[Sequence[int]] | None
    id: int


SegmentRow = tuple[Segment, ClipRow]


def from_row(row: Any) -> Clip:
    """Decode anything that has the fields of a `ClipRow`, or raise `DamagedClipError`."""
    pcm = row.data if row.codec is None else flac.decode(row.data, row.samples)
    if pcm is None or len(pcm) != row.samples * SAMPLE_BYTES:
        raise DamagedClipError(
            f"clip {row.id} is damaged in the database; restore a backup, "
            "or submit its text again with --no-reuse"
        )
    return Clip(pcm, row.sample_rate, row.word_spans, row.id)


def open_track(stored: StoredTrack, read_rows: Callable[[], Iterator[SegmentRow]]) -> Track:
    """Give a track its audio, which is checked to be all there. Each pass calls `read_rows`."""

    def read() -> Iterator[tuple[Segment, Clip]]:
        count = samples = 0
        for count, (segment, row) in enumerate(read_rows(), 1):
            try:
                clip = from_row(row)
            except DamagedClipError as error:
                raise DamagedClipError(f"segment {count} of job {stored.id!r}: {error}") from None
            samples += clip.samples + sum(segment.pauses(clip.sample_rate))
            yield segment, clip
        if (count, samples) != (stored.segments, stored.samples):
            raise NotReadyError(f"job {stored.id!r} was changed or deleted while it was being read")

    audio = stored.sample_rate, stored.samples, stored.digest
    return Track(stored.id, stored.title, *audio, read, stored.language, stored.packs_sentences)
