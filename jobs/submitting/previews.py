"""What a dry run shows of a job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from speechqueue.domain.jobs import Job
from speechqueue.domain.segments import Segment

_LETTERS_A_SECOND = 17.6  # The default voice's pace on a novel, spaces included.
_SYLLABLE_SIGN = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_LETTERS_A_SYLLABLE = 3.5


@dataclass(frozen=True)
class Preview:
    """A job as it would be spoken."""

    id: str
    """The name that it would have in its batch."""
    text: str
    """As it was submitted."""
    segments: Sequence[str]
    """What the voice would be given."""
    warnings: Sequence[str]
    """Such as of characters that the voice cannot say."""
    title: str | None
    """Its chapter's name in an audiobook."""
    is_chapter: bool
    """Whether it is one of a book's chapters."""
    estimated_seconds: float
    """The length of its audio, pauses included, at the default voice's pace."""


def preview_job(job: Job) -> Preview:
    spoken = [segment.spoken for segment in job.segments]
    seconds = round(sum(map(_estimate_seconds, job.segments)), 1)
    return Preview(job.name, job.text, spoken, job.warnings, job.title, job.is_chapter, seconds)


def _estimate_seconds(segment: Segment) -> float:
    syllables = len(_SYLLABLE_SIGN.findall(segment.spoken))
    letters = len(segment.spoken) + (_LETTERS_A_SYLLABLE - 1) * syllables
    pause_seconds = segment.pause_before_seconds + segment.pause_after_seconds
    return letters / _LETTERS_A_SECOND / segment.speed + pause_seconds
