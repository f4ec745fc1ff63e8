"""The state of the queue: its batches, its workers, and why jobs wait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from speechqueue.domain.lanes import Lane, ObstacleKind
from speechqueue.domain.states import State
from speechqueue.domain.wording import first_few

Cause = Literal["busy", "retry", "no_worker", "broker", "obstacle"]
PlanState = Literal["chosen", "passed", "failed", "skipped", "unchecked"]


@dataclass(frozen=True)
class BatchCounts:
    """The sums of a batch's lanes."""

    name: str
    """The batch's name."""
    submitted_at: datetime
    """When it was first submitted."""
    jobs: int
    """Its jobs, in all states."""
    queued: int
    """Jobs that wait for a slot."""
    running: int
    """Jobs that a slot is rendering."""
    done: int
    """Jobs whose audio is stored."""
    failed: int
    """Jobs that ended with an error."""
    cancelled: int
    """Jobs that were stopped."""
    segments: int
    """The segments of all its jobs."""
    segments_left: int
    """Those that are queued or running."""

    @property
    def percent_done(self) -> int:
        """The progress in percent, rounded down so that it is 100 only when every job is done.

        It goes by segments. But those of a failed or cancelled job are not left either, and no
        lane counts them, so with such a job it is at most the share of jobs that are done.
        """
        percent = 100 * (self.segments - self.segments_left) // (self.segments or 1)
        if self.failed or self.cancelled:
            return min(percent, 100 * self.done // self.jobs)
        return percent


@dataclass(frozen=True)
class WorkerObstacle:
    """Something that keeps a worker, or some of its slots, from jobs that it would take."""

    kind: ObstacleKind
    """Too little `memory`; a `model` or an engine that does not load; an `engine` that failed a
    check; jobs under a `pin` that this worker does not match; or a `database` that fails."""
    reason: str
    """What is wrong, for a person to read."""
    voices: Sequence[str]
    """The voices of the jobs that it holds up."""
    batches: Sequence[str]
    """The batches of those jobs."""

    @property
    def heading(self) -> str:
        """What goes before the reason, such as `Cannot run voice a in batches b, c`."""
        voices = _named("voice", "voices", self.voices)
        batches = _named("batch", "batches", self.batches)
        verb = "The guard refuses" if self.kind == "memory" else "Cannot run"
        return f"{verb} {voices} in {batches}"


@dataclass(frozen=True)
class PlanStatus:
    """A version of a published plan, on one worker."""

    voice: str
    """The voice that it was published for."""
    plan: str
    """Its name."""
    version: int
    """Its version."""
    state: PlanState
    """`chosen` for the fastest that `passed`, which takes the jobs that name no plan; `failed`;
    `skipped`; or `unchecked` until a job has needed it."""
    rtf: float | None
    """The decoder's RTF in its check there."""
    snr_db: float | None
    """The SNR of its worst engine in that check."""
    reason: str | None
    """Why it failed or is skipped."""


@dataclass(frozen=True)
class SlotStatus:
    busy: bool = False
    """Whether it is loading or rendering."""
    loaded: Sequence[str] = ()
    """Each model that it holds, with its engines."""
    estimated_bytes: int | None = None
    """What the guard prices its models at."""
    peak_rss_bytes: int | None = None
    """The most memory that it has held with them."""


@dataclass(frozen=True, kw_only=True)
class WorkerReport:
    """What a worker says of itself in each heartbeat."""

    slots: Sequence[SlotStatus] = ()
    """One for each child process."""
    voices: Mapping[str, Sequence[str]] | None = None
    """The plans of each voice that it serves; None is every hub or added voice, with no plans."""
    published: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The published voices that it serves, each with the published plans that suit its chip."""
    chip: str | None = None
    """Its host's SoC, such as `rk3588`."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The digest of the model that it has for each voice, where it has looked."""
    batch: str | None = None
    """The one batch that it works on, if it belongs to a `render`."""
    available_bytes: int | None = None
    """The memory that its host has free."""
    temperature_celsius: float | None = None
    """Its host's temperature, if that has a sensor."""
    npu_load: Sequence[int] | None = None
    """Percent, for each core."""
    broker_error: str | None = None
    """Why it cannot reach the broker, if it cannot."""


@dataclass(frozen=True, kw_only=True)
class WorkerStatus(WorkerReport):
    id: str
    """New each time that it starts."""
    name: str
    """Its name in results."""
    state: Literal["live", "stopped", "lost"]
    """A lost worker died or fell silent without signing off."""
    started_at: datetime
    """When it started."""
    heartbeat_at: datetime
    """When it was last heard from."""
    refusals: Sequence[str] = ()
    """The guard's reasons for the work that it is turning down: one for each voice and plan."""
    out_of_service: Sequence[str] = ()
    """The engines that failed a check, and have not been replaced."""
    obstacles: Sequence[WorkerObstacle] = ()
    """All that keeps it from queued jobs, in any batch. Only a live worker has these three."""
    plans: Sequence[PlanStatus] = ()
    """Each published plan of its voices: the newest version, and on down to one that passed."""

    @property
    def takes_any_batch(self) -> bool:
        """Whether it is live, and is not a command's own worker."""
        return self.state == "live" and self.batch is None

    def serves(self, lane: Lane) -> bool:
        return lane.is_open_to(self.name, self.batch) and any(
            map(lane.is_served, (self.voices, self.published))
        )


@dataclass(frozen=True)
class Waiting:
    """Jobs that share a voice, a plan and a reason for not being rendered just now."""

    voice: str
    """The voice that they name."""
    plan: str | None
    """The plan that they name, if any."""
    jobs: int
    """How many they are."""
    cause: Cause
    """The kind of reason, for a program to read."""
    reason: str
    """The reason, for a person to read."""


@dataclass(frozen=True)
class BatchStatus(BatchCounts):
    eta_seconds: float | None
    """The time that it still needs at its recent pace, if it has one."""
    waiting: Sequence[Waiting]
    """Why its queued jobs wait."""
    notify: Sequence[str] = ()
    """The webhooks that are told each time that it ends."""
    expire_after_seconds: float | None = None
    """How long it is kept after it ends; None is for ever."""
    expires_at: datetime | None = None
    """When it will be deleted. None while it is unfinished."""

    @property
    def finished(self) -> bool:
        return self.queued + self.running == 0


@dataclass(frozen=True)
class FailedEvent:
    """An event that is not reaching its webhook."""

    id: str
    """Its `webhook-id`."""
    batch: str
    """The batch that it tells of, which may be gone."""
    made_at: datetime
    """When the batch ended."""
    attempts: int
    """How often it has been sent."""
    error: str
    """Why it has not been delivered."""
    next_attempt_at: datetime | None
    """When it is due again. None if it has been given up."""


@dataclass(frozen=True)
class WebhookStatus:
    """A webhook, and the events that it has not yet taken."""

    name: str
    """What `notify` calls it."""
    is_served: bool
    """Whether a running server has it."""
    pending: int
    """Events that are on their way, and have not failed."""
    failing: int
    """Events that have failed and will be sent again, or that no running server can send."""
    given_up: int
    """Events that failed for a day, in the last week."""
    failures: Sequence[FailedEvent]
    """The newest few of those that are failing or given up."""


@dataclass(frozen=True)
class Status:
    as_of: datetime
    """The database's time."""
    counts: Mapping[State, int]
    """The jobs in each state."""
    batches: Sequence[BatchStatus]
    """The batch asked for, or else those that are unfinished or recent, newest first."""
    workers: Sequence[WorkerStatus]
    """Those that are live, and those that stopped or were lost lately."""
    webhooks: Sequence[WebhookStatus] = ()
    """Those of the batch asked for, with its events alone, or else all."""


def _named(one: str, many: str, names: Sequence[str]) -> str:
    return f"{one if len(names) == 1 else many} {first_few(names, 3)}"
