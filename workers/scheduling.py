"""Which lanes a worker can run, with which model and plan, and in which order."""

import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.lanes import Lane
from speechqueue.domain.publications import Publication
from speechqueue.domain.voices import Model
from speechqueue.speech.plan import Plan
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.storage.queue import lanes
from speechqueue.workers import host
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.offers import Offer, find_offer

URGENT_CHECK_SECONDS = 0.5

_LOADED_HEAD_START_SECONDS = 20
"""How much longer a batch waits for its turn if the slot would have to load a model for it."""


@dataclass(frozen=True)
class Candidate:
    """A lane, with the model and the plans that this worker could run it on."""

    lane: Lane
    model: Model | Publication
    published_plans: tuple[Publication, ...]
    """The versions to choose among, newest first."""
    plan: Plan | None
    """The configured plan or the built-in decoder. None if the lane names a published plan."""
    plan_name: str | None
    listens: bool
    """The voice has every job listened to."""

    @property
    def needs(self) -> Hashable:
        """Candidates with equal needs are rendered by the same loaded model and engines."""
        return self.model, self.published_plans, self.plan

    @property
    def uses_npu(self) -> bool:
        return any(plan and plan.impl == "rknn" for plan in (self.plan, *self.published_plans))

    def can_share_bundle(self, other: "Candidate") -> bool:
        """Whether the other's segments may fill this one's bundle. Each slows the whole bundle."""
        ours, theirs = (
            (each.needs, each.lane.mode, each.lane.frames_per_event) for each in (self, other)
        )
        return ours == theirs and other.lane.priority >= self.lane.priority


@dataclass(frozen=True)
class Scheduler:
    db: Database
    config: WorkerConfig
    worker: str
    batch: str | None
    """The only batch that the worker takes, if it belongs to a command."""
    chip: str | None = field(default_factory=lambda: host.read_soc())

    def search(self) -> Iterator[list[Candidate]]:
        """The candidates among the front lanes; then, if there are more lanes, among all."""
        front = lanes.front_lanes(self.db)
        yield self._candidates(front)
        if len(front) == lanes.FRONT_LANES:
            yield self._candidates(lanes.open_lanes(self.db))

    def _candidates(self, open_lanes: Sequence[Lane]) -> list[Candidate]:
        if not (ours := [lane for lane in open_lanes if lane.is_open_to(self.worker, self.batch)]):
            return []
        find = cache(partial(find_offer, self.config, publications.read(self.db)))
        offers = ((n, find(n.voice, n.model, n.added, n.model_digest)) for n in ours)
        found = (self._candidate(lane, offer) for lane, offer in offers if offer)
        return list(filter(None, found))

    def _candidate(self, lane: Lane, offer: Offer) -> Candidate | None:
        name = lane.plan or offer.default_plan
        if name and (plan := offer.configured_plans.get(name)):
            return Candidate(lane, offer.model, (), plan, name, offer.listens)
        versions = tuple(each for each in offer.plans_for(self.chip) if name in (None, each.plan))
        if name and not versions:
            return None
        return Candidate(lane, offer.model, versions, None if name else Plan(), name, offer.listens)


def rank(candidates: Sequence[Candidate], loaded: Collection[Candidate]) -> list[Candidate]:
    """Sort candidates by priority, then by the batch that has waited longest.

    Turns go to batches, so one that has many voices or plans gets no more than one that has few.
    """
    batch_served_at: dict[tuple[int, int], float] = defaultdict(float)
    for lane in (candidate.lane for candidate in candidates):
        turn = lane.batch_id, lane.priority
        batch_served_at[turn] = max(batch_served_at[turn], _served_at(lane))
    ready = {each.needs for each in loaded}

    def urgency(candidate: Candidate) -> tuple[int, float, float]:
        lane = candidate.lane
        head_start = _LOADED_HEAD_START_SECONDS * (candidate.needs in ready)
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
