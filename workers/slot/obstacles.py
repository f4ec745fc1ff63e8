"""The lanes that a slot cannot run just now. It backs off from each, and `status` says why."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass

from speechqueue.domain.lanes import Lane, Obstacle, ObstacleKind
from speechqueue.speech.route import OpenRoute
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import lanes
from speechqueue.workers.engine_files import EngineFiles

log = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECONDS = 15


class ObstacleError(Exception):
    def __init__(self, kind: ObstacleKind, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind


class OtherPinError(ObstacleError):
    """All that is left of the lane is pinned to another sound."""

    def __init__(self) -> None:
        super().__init__(
            "pin",
            "its jobs were begun with another decode function or precision; "
            "bring that worker back, or cancel and retry them",
        )


class OutOfServiceError(ObstacleError):
    """The route's engine has failed a check."""

    def __init__(self, route: OpenRoute, reason: str) -> None:
        super().__init__("engine", reason)
        self.files = EngineFiles.of(route)


@dataclass(frozen=True)
class _Backoff:
    kind: ObstacleKind
    tries: int
    until: float
    model_digest: str | None
    """The lane's. Once it is bound to another model, it deserves a try at once."""


class Obstacles:
    def __init__(self, db: Database, worker_id: str, slot: int) -> None:
        self._db, self._worker_id, self._slot = db, worker_id, slot
        self._backoffs: dict[int, _Backoff] = {}
        self._inherited = True

    def __bool__(self) -> bool:
        return bool(self._backoffs)

    @property
    def may_pass(self) -> bool:
        """Whether any obstacle deserves another try before the slot gives up.

        The other slots may free memory, since they unload their idle models when refused.
        """
        most_tries = {"memory": 2, "database": 5}
        return any(b.tries < most_tries.get(b.kind, 1) for b in self._backoffs.values())

    def blocks(self, lane: Lane) -> bool:
        met = self._backoffs.get(lane.id)
        return bool(met and met.model_digest == lane.model_digest and time.monotonic() < met.until)

    def meet(self, lane: Lane, kind: ObstacleKind, reason: str) -> None:
        before = self._backoffs.get(lane.id)
        tries = before.tries + 1 if before and before.kind == kind else 1
        if tries == 1:
            log.info("slot %d cannot run batch %s: %s", self._slot, lane.batch, reason)
        pause_seconds = min(2 ** min(tries, 10) / 4, _LONGEST_BACKOFF_SECONDS)
        until = time.monotonic() + pause_seconds
        self._backoffs[lane.id] = _Backoff(kind, tries, until, lane.model_digest)
        lanes.note_obstacle(self._db, lane.id, Obstacle(self._worker_id, self._slot, kind, reason))

    def clear(self, lane_id: int) -> None:
        if lane_id in self._backoffs:
            lanes.clear_obstacles(self._db, self._worker_id, self._slot, lane_id)
            del self._backoffs[lane_id]

    def keep_only(self, open_lanes: Iterable[Lane]) -> None:
        for lane_id in self._backoffs.keys() - {lane.id for lane in open_lanes}:
            self.clear(lane_id)

    def clear_inherited(self) -> None:
        """Clear, once, the obstacles left by a slot that died and that this one may replace."""
        if self._inherited:
            lanes.clear_obstacles(self._db, self._worker_id, self._slot)
            self._inherited = False
