"""How a worker's supervisor and its slots talk. Slots inherit the link when they fork."""

import mmap
import pickle
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from speechqueue.domain.reports.status import SlotStatus
from speechqueue.workers.engine_files import EngineFiles


class Activity(Enum):
    WOKEN = auto()
    """The slot has taken a wake-up and is looking for work."""
    FETCHING = auto()
    """It is opening a model's files, which may mean a download of any length."""
    CLAIMED = auto()
    WORKING = auto()
    WORKED = auto()
    """It is free again, and there may be more."""
    WAITING = auto()
    """It found nothing now, but some work may yet come to it."""
    EXHAUSTED = auto()
    """Nothing is left that it can run."""

    @property
    def busy(self) -> bool:
        return self is Activity.FETCHING or self.must_progress

    @property
    def must_progress(self) -> bool:
        """Whether a slot that stays silent in this activity has hung."""
        return self in (Activity.WOKEN, Activity.CLAIMED, Activity.WORKING)


@dataclass(frozen=True)
class SlotReport:
    index: int
    process: str
    activity: Activity
    tokens: tuple[int, ...]
    """The leases that it holds. The supervisor renews these and no others."""
    status: SlotStatus
    voices: frozenset[str] = frozenset()
    """Those whose models it has opened."""
    failed_engines: tuple[EngineFiles, ...] = ()
    """Those that it has found out of service."""
    set_aside: Mapping[int, str] = field(default_factory=dict)
    """Why each of these publications cannot run just now."""


class SlotLink:
    def __init__(self) -> None:
        self._supervisor_end, self._slot_end = socket.socketpair(type=socket.SOCK_DGRAM)
        self._stop_flag = mmap.mmap(-1, 1)

    @property
    def stopping(self) -> bool:
        return self._stop_flag[0] == 1

    def stop(self) -> None:
        """Ask every slot to finish its segment and hand back the rest."""
        self._stop_flag[0] = 1

    def send(self, report: SlotReport | None) -> None:
        """Send a report as one datagram, so a slot that is killed midway cannot garble the rest."""
        self._slot_end.send(pickle.dumps(report))

    def receive(self) -> SlotReport | None:
        """Wait for the next report. None is the supervisor's own note that work is waiting."""
        report: SlotReport | None = pickle.loads(self._supervisor_end.recv(1 << 16))
        return report
