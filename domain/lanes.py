"""Lanes, which are what workers choose among, and the obstacles that slots meet in them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from speechqueue.domain.options import Mode

ObstacleKind = Literal["memory", "model", "engine", "pin", "database"]


@dataclass(frozen=True)
class Lane:
    """The jobs of a batch that need the same engines and share a priority, with their counts."""

    id: int
    batch_id: int
    batch: str
    submitted_at: datetime
    voice: str
    family: str
    model: str | None
    added: bool
    clone_digest: str | None
    plan: str | None
    mode: Mode
    frames_per_event: int
    priority: int
    queued: int
    running: int
    done: int
    failed: int
    cancelled: int
    segments: int
    segments_left: int
    claimed_at: datetime | None
    pace_since: datetime | None
    pace_segments: int
    model_digest: str | None
    """The model that the batch's voice is bound to."""
    worker: str | None
    """The name of the only worker that may take it."""

    def is_open_to(self, worker: str, batch: str | None) -> bool:
        """Tell whether a worker of that name may take it. With a `batch`, it takes no other."""
        return self.worker in (None, worker) and batch in (None, self.batch)

    def is_served(self, voices: Mapping[str, Collection[str]] | None) -> bool:
        """Tell whether a worker has its voice and plan. None is the hub's and added voices."""
        if voices is None:
            return self.model is not None and self.plan is None
        return self.voice in voices and self.plan in (None, *voices[self.voice])


@dataclass(frozen=True)
class Obstacle:
    worker_id: str
    slot: int
    kind: ObstacleKind
    reason: str


@dataclass(frozen=True)
class RecordedObstacle(Obstacle):
    """An obstacle as it is stored, with its lane and the time when it was last met."""

    seen_at: datetime
    lane_id: int
    batch: str
    voice: str
    plan: str | None
