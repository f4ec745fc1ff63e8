"""Which lanes a worker can run, with which model and plan, and in which order."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.lanes import Lane
from speechqueue.domain.voices import Model
from speechqueue.speech.plan import Plan
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import lanes
from speechqueue.workers.config import WorkerConfig

URGENT_CHECK_SECONDS = 0.5

_LOADED_HEAD_START_SECONDS = 20
"""How much longer a batch waits for its turn if the slot would have to load a model for it."""


@dataclass(frozen=True)
class Candidate:
    """A lane, with the model and plan that this worker would run it on."""

    lane: Lane
    model: Model
    plan: Plan
    plan_name: str | None
    listens: bool
    """The voice's configuration has every job listened to."""

    @property
    def label(self) -> str:
        """How `status` names its model when that is loaded."""
        plan = f", plan {self.plan_name}" if self.plan_name else ""
        return f"{Path(self.model.source).name} ({self.plan.impl}{plan})"

    def can_share_bundle(self, other: "Candidate") -> bool:
        """Whether the other's segments may fill this one's bundle. Each slows the whole bundle."""
        ours, theirs = (
            (each.model, each.plan, each.lane.mode, each.lane.frames_per_event)
            for each in (self, other)
        )
        return ours == theirs and other.lane.priority >= self.lane.priority


@dataclass(frozen=True)
class Scheduler:
    db: Database
    config: WorkerConfig
    worker: str
    batch: str | None
    """The only batch that the worker takes, if it belongs to a command."""

    def search(self) -> Iterator[list[Candidate]]:
        """The candidates among the front lanes; then, if there are more lanes, among all."""
        front = lanes.front_lanes(self.db)
        yield self._candidates(front)
        if len(front) == lanes.FRONT_LANES:
            yield self._candidates(lanes.open_lanes(self.db))

    def _candidates(self, open_lanes: Sequence[Lane]) -> list[Candidate]:
        named = {(lane.voice, lane.model, lane.added) for lane in open_lanes}
        voices = {key[0]: voice for key in named if (voice := self.config.find_voice(*key))}
        plans = {name: voice.plans for name, voice in voices.items()}
        found = []
        for lane in open_lanes:
            if lane.is_open_to(self.worker, self.batch) and lane.is_served(plans):
                voice = voices[lane.voice]
                name = lane.plan or voice.default_plan
                plan = voice.parsed_plans[name] if name else Plan()
                found.append(Candidate(lane, voice.weights_model, plan, name, voice.listen))
        return found


def rank(candidates: Sequence[Candidate], loaded: Collection[Candidate]) -> list[Candidate]:
    """Sort candidates by priority, then by the batch that has waited longest.

    Turns go to batches, so one that has many voices or plans gets no more than one that has few.
    """
    batch_served_at: dict[tuple[int, int], float] = defaultdict(float)
    for lane in (candidate.lane for candidate in candidates):
        turn = lane.batch_id, lane.priority
        batch_served_at[turn] = max(batch_served_at[turn], _served_at(lane))
    ready = {(each.model, each.plan) for each in loaded}

    def urgency(candidate: Candidate) -> tuple[int, float, float]:
        lane = candidate.lane
        head_start = _LOADED_HEAD_START_SECONDS * ((candidate.model, candidate.plan) in ready)
        served_at = batch_served_at[lane.batch_id, lane.priority]
        return -lane.priority, served_at - head_start, _served_at(lane)

    return sorted(candidates, key=urgency)


def _served_at(lane: Lane) -> float:
    return lane.claimed_at.timestamp() if lane.claimed_at else 0


class UrgentWork:
    """Watches for a higher priority during a bundle.

    Only work submitted since the bundle was chosen counts. What was `known` then has been tried and
    passed over, and would end every bundle in turn.
    """

    def __init__(self, scheduler: Scheduler, priority: int, known: Iterable[Candidate]) -> None:
        self._scheduler, self._priority = scheduler, priority
        self._known_segments = {each.lane.id: each.lane.segments for each in known}
        self._checked_at = time.monotonic()
        self._arrived = False

    def has_arrived(self) -> bool:
        if not self._arrived and time.monotonic() - self._checked_at >= URGENT_CHECK_SECONDS:
            with suppress(DatabaseError):  # An outage is no reason to drop the bundle.
                front = next(self._scheduler.search())
                self._arrived = any(self._is_urgent(each.lane) for each in front)
            self._checked_at = time.monotonic()
        return self._arrived

    def _is_urgent(self, lane: Lane) -> bool:
        is_new = lane.segments > self._known_segments.get(lane.id, 0)
        return lane.priority > self._priority and lane.queued > 0 and is_new
