"""The types of the client's keyword arguments. Pydantic models elsewhere check their values."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

PathLike = str | os.PathLike[str]


class OptionValues(TypedDict, total=False):
    """`Options` as keyword arguments."""

    voice: str
    plan: str | None
    mode: Literal["offline", "streaming"]
    language: str | None
    speaker: str | int | None
    seed: int
    speed: float
    priority: int
    verify: Literal["all", "sample", "none"]
    reference: Literal["offline", "window"] | None
    min_snr_db: float | None
    greedy: bool
    no_reuse: bool
    no_normalize: bool
    stream_frames_per_event: int
    sentence_pause: float
    paragraph_pause: float


class SubmitValues(OptionValues, total=False):
    """The request options, which a row's own columns override, and how inputs are read."""

    lexicon: Mapping[str, str] | PathLike | None
    """Words and their respellings or phonemes, or a file of them."""
    text_column: str | None
    id_column: str | None
    sheet: str | None
    skip_empty: bool
    only: str | Sequence[str] | None
    skip: str | Sequence[str] | None
    all_pages: bool


class ExportValues(TypedDict, total=False):
    """`ExportOptions` as keyword arguments."""

    format: str | None
    sample_rate: int | None
    loudness: float | None
    """In LUFS."""
    subtitles: str | None
    chapter_pause: float | None


class WorkerValues(TypedDict, total=False):
    """The settings of a worker that are also flags."""

    name: str | None
    slots: int | None
    threads: int | None
    min_free_memory_mb: int | None


class RenderValues(SubmitValues, ExportValues, WorkerValues, total=False):
    config: PathLike | None
    """The worker's configuration file, if not the environment's."""
