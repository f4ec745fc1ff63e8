"""A job's result, groups of results, and what a deletion removed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypedDict

from speechqueue.domain.errors import InputError
from speechqueue.domain.states import STATES, State

GroupBy = Literal["plan", "worker", "voice", "function"]


@dataclass(frozen=True)
class Result:
    """A job. A column with no value is "not known", and never means zero."""

    batch: str
    """The batch's name."""
    id: str
    """The job's name in its batch."""
    text: str
    """As it was submitted."""
    voice: str
    """As requested."""
    plan: str | None
    """The one requested, or else the choice of the worker that made its clips."""
    mode: str
    """`offline` or `streaming`, as requested."""
    seed: int
    """As requested."""
    state: State
    """Where it stands. Only a job that is `done` has audio."""
    error: str | None
    """Why it failed."""
    warnings: list[str]
    """Such as of characters that the voice cannot say."""
    attempts: int
    """The most attempts that any of its segments took."""
    segments: int
    """How many segments it has."""
    segments_reused: int
    """How many of them took a stored clip."""
    worker: str | None
    """Who rendered it. Several names are joined with commas."""
    impl: str | None
    """What decoded its clips: `default`, `onnx` or `rknn`."""
    decode_function: str | None
    """`offline`, `stateful` or `window`."""
    estimated_bytes: int | None
    """What the guard priced the slot at."""
    peak_rss_bytes: int | None
    """The most memory that the slot held."""
    sample_rate: int | None
    """The voice's own rate, in Hz."""
    samples: int | None
    """Its length at that rate, pauses included."""
    audio_seconds: float | None
    """Its length, pauses included."""
    submitted_at: datetime
    """When it was queued."""
    started_at: datetime | None
    """When a slot first claimed it."""
    finished_at: datetime | None
    """When it ended."""
    queue_seconds: float | None
    """From submission to the first claim."""
    load_seconds: float | None
    """Loading models. It falls to the first job that needed them."""
    acoustic_seconds: float | None
    """From text to frames."""
    decoder_seconds: float | None
    """From frames to samples."""
    decoder_steps: int | None
    """The engine calls that decoding took."""
    first_audio_seconds: float | None
    """From the start of its first rendered segment to that segment's first samples."""
    wall_seconds: float | None
    """Rendering, without loading or the reference decoder."""
    rtf: float | None
    """`wall_seconds` over the seconds of audio rendered, without pauses or reused clips."""
    snr_db: float | None
    """SNR against the untouched decoder, over its measured segments."""
    snr_reference: str | None
    """The decode function that the reference used."""
    max_sample_delta: int | None
    """The largest difference from the reference, in 16-bit steps."""
    extra: dict[str, Any]
    """The manifest's other columns."""
    speaker: str | None
    """The name of the speaker that was chosen, if one was."""
    speed: float | None
    """As requested."""
    language: str | None
    """The one requested, or else the voice's own."""
    model_digest: str | None
    """Identifies the model that spoke it."""
    instructions: str | None
    """As requested, without the voice's description."""
    takes: int | None
    """The most takes that any of its segments has had."""
    listen_score: float | None
    """The lowest of its segments', from 0 to 1, if they were listened to."""
    listen_seconds: float | None
    """Listening, which `wall_seconds` and `rtf` leave out."""
    suspect: str | None
    """Why the listener doubts its worst segment. The job is done, but a person should listen."""
    suspect_segments: int | None
    """How many of its segments are suspect."""
    plan_version: int | None
    """The version of the published plan that made its clips, or the newest of them."""
    plan_check_rtf: float | None
    """That plan's decoder RTF in its check on the worker, by which the worker chose it."""
    plan_check_snr_db: float | None
    """Its SNR in that check."""


@dataclass(frozen=True)
class Group:
    """The jobs that share a plan, worker, voice or decode function."""

    name: str | None
    """What they share; None for the jobs that have none."""
    jobs: int
    """How many they are."""
    done: int
    """How many of them are done."""
    failed: int
    """How many of them failed."""
    median_rtf: float | None
    """Over those that rendered anything."""
    p95_rtf: float | None
    """The 95th percentile of the same."""
    min_snr_db: float | None
    """The lowest that was measured."""


class Filter(TypedDict, total=False):
    """Which jobs. Each key that is there and not None narrows the choice."""

    id: str | None
    state: State | None
    voice: str | None
    plan: str | None
    worker: str | None
    since: datetime | None
    """Finished at or after."""
    until: datetime | None
    """Finished before."""
    snr_below: float | None
    snr_above: float | None
    suspect: bool | None
    """True for only the jobs with a suspect segment, which then come worst first."""
    search: str | None
    """Part of its id, text or error, in any letter case."""


def check_filter(which: Filter) -> Filter:
    for name in which:
        if name not in (known := Filter.__annotations__):
            raise InputError(f"cannot filter by {name!r}; choose from {', '.join(known)}")
    if (state := which.get("state")) not in (None, *STATES):
        raise InputError(f"there is no state {state!r}; choose from {', '.join(STATES)}")
    return which


def p95(ascending: Sequence[float]) -> float | None:
    """Return the 95th percentile by nearest rank, or None if there are no values."""
    return ascending[(95 * len(ascending) - 1) // 100] if ascending else None


@dataclass(frozen=True)
class Deletion:
    """What was deleted, or in a dry run what would be."""

    deleted: int
    """How many jobs."""
    clips_freed: int
    """How many clips, whose audio is gone for good."""
    batches: Sequence[str]
    """The names of the batches that went whole."""
    ids: Sequence[str]
    """The ids of the jobs that were chosen by id."""
