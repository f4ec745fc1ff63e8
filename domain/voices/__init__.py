"""Voices, the models that they stand for, and the recordings that they clone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

PIPER_FAMILY = "piper_tts"


@dataclass(frozen=True)
class Voice:
    name: str
    family: str
    language: str | None
    """Such as `en_US`; None for a voice that speaks many."""
    segment_cap: int = 400
    """The most characters in one segment."""
    languages: Sequence[str] = ()
    """The codes that a voice of many languages takes."""
    speakers: Sequence[str] = ()
    plans: Sequence[str] = ()
    """Every plan that a worker has offered for it."""
    model: str | None = None
    """A hub name, a path or another voice; None if only workers' configurations say."""
    added: bool = False
    """It came from `voices add`, so any worker that has its model may serve it."""
    clone_digest: str | None = None
    """Identifies the recording of a cloned voice."""
    clones: bool = False
    """Its model has no voice of its own, and can only imitate a recording."""
    packs_sentences: bool = False
    """A segment holds as many sentences of a paragraph as fit, and not just one."""
    has_phonemiser: bool = True
    """It takes phonemes, and reads only its own language's alphabet."""
    model_digest: str | None = None
    """Of the model that it was last offered or added with, if that host had the files."""
    has_speed: bool = True
    """It can speak faster or slower than its own pace."""
    takes_instructions: bool = False
    designs: bool = False
    """Its model has no voice of its own, and makes one up from a description."""
    description: str | None = None
    """What a designed voice sounds like."""


@dataclass(frozen=True)
class VoiceInfo:
    """What users are told of a voice."""

    name: str
    """What a job gives as its `voice`."""
    family: str
    """The kind of model, such as `piper_tts`."""
    language: str | None
    """Such as `en_US`; None for a voice that speaks many."""
    languages: Sequence[str]
    """The codes that a voice of many languages takes."""
    speakers: Sequence[str]
    """Their names, by index. Empty if its model has only one."""
    plans: Sequence[str]
    """Every plan that is published for it, or that a worker has offered."""
    clone_digest: str | None
    """Identifies the recording of a cloned voice."""
    takes_instructions: bool
    """Whether its jobs may have `instructions`."""
    description: str | None
    """What a designed voice sounds like."""


@dataclass(frozen=True)
class Model:
    """A set of weights, as the user named it."""

    source: str
    """A hub name or a path."""
    weights: Literal["int8", "fp32"] | None = None
    """The precision of the acoustic model, where the family has a choice; None is its default."""


@dataclass(frozen=True)
class Recording:
    """The audio that a cloned voice imitates."""

    digest: str
    """Covers the audio and the transcript."""
    pcm: bytes
    """Mono, 16-bit, little-endian."""
    sample_rate: int
    transcript: str | None
