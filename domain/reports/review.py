"""What a person reviews: suspect segments after a render, and rare words before it."""

from collections.abc import Sequence
from dataclasses import dataclass

from speechqueue.domain.states import State


@dataclass(frozen=True)
class StoredTake:
    """A take that passed the free checks, and can be played or gone back to."""

    take: int
    """Its number, from 1."""
    listen_score: float | None
    """From 0 to 1, if a listener has heard it."""


@dataclass(frozen=True)
class SegmentReview:
    batch: str
    """The batch's name."""
    id: str
    """The job's name in its batch."""
    segment: int
    """Its number in the job, from 1."""
    text: str
    """The user's own words."""
    spoken: str
    """What the voice was given."""
    state: State
    """Where the segment stands."""
    error: str | None
    """Why it failed."""
    start_seconds: float | None
    """Where it starts in the job's audio, once the job is done."""
    take: int | None
    """The number of the take in use."""
    listen_score: float | None
    """That take's, from 0 to 1, if it was listened to."""
    suspect: str | None
    """Why the listener doubts it, until a person accepts it."""
    doubted_words: Sequence[str]
    """The words that the listener did not hear as written."""
    doubted_places: Sequence[int]
    """Where those are among the words of `spoken`, from 0."""
    accepted: bool
    """Whether a person has accepted this take."""
    stored_takes: Sequence[StoredTake]
    """In order, with the one in use among them."""


@dataclass(frozen=True)
class RareWord:
    """A name, or a word that the dictionary lacks. A lexicon can settle how it is said."""

    word: str
    """As it is written."""
    phonemes: str | None
    """How the voice would say it. None for a voice that takes no phonemes."""
    count: int
    """How often it occurs."""
    first_id: str
    """The first job that has it."""
    voice: str
    """The voice that would say it."""
