"""What a slot works with from one bundle to the next, and the leases that it holds meanwhile."""

import time
from collections.abc import Callable, Mapping
from functools import lru_cache

from speechqueue.storage import claims, commits, voices
from speechqueue.storage.claims import Claim, Holder
from speechqueue.storage.commits import Outcome
from speechqueue.storage.database import Database
from speechqueue.storage.errors import DatabaseError, DiskFullError
from speechqueue.workers.link import Activity, Link
from speechqueue.workers.speech.records import ReferenceClip
from speechqueue.workers.speech.renderer import Renderer

_COMMIT_PAUSES_SECONDS = (0.1, 0.4, 1, 2, 4, 8)


class Desk:
    def __init__(
        self,
        db: Database,
        holder: Holder,
        renderer: Renderer,
        link: Link,
        report: Callable[[Activity], None],
    ) -> None:
        self.db, self.holder, self.renderer, self.link = db, holder, renderer, link
        self.tokens: list[int] = []
        self.read_clone = lru_cache(maxsize=16)(self._read_clone)
        self._report = report

    def claim(self, lane_id: int, pin: str, limit: int, *, retries: bool) -> Claim | None:
        if claim := claims.claim(self.db, lane_id, self.holder, pin, limit, retries=retries):
            self.tokens.append(claim.token)
            self._report(Activity.CLAIMED)
        return claim

    def commit(self, claim: Claim, plan: str | None, outcomes: Mapping[int, Outcome]) -> set[int]:
        """Returns the segments that the claim still holds. With none, its lease has ended."""
        if not (held := self._commit(claim, plan, outcomes)):
            self.tokens.remove(claim.token)
        return held

    def _commit(self, claim: Claim, plan: str | None, outcomes: Mapping[int, Outcome]) -> set[int]:
        """Wait out a short outage rather than render again. A repeat is harmless."""
        for pause_seconds in _COMMIT_PAUSES_SECONDS:
            try:
                return commits.commit(self.db, claim, plan, outcomes)
            except DatabaseError as error:
                if self.link.stopping or isinstance(error, DiskFullError):
                    raise
                self._report(Activity.WORKING)
                time.sleep(pause_seconds)
        return commits.commit(self.db, claim, plan, outcomes)

    def release(self) -> None:
        """Hand back every lease. Any that an outage keeps here stay renewed until next time."""
        while self.tokens:
            claims.release(self.db, self.tokens[-1])
            self.tokens.pop()

    def _read_clone(self, digest: str) -> ReferenceClip:
        return ReferenceClip(**vars(voices.read_reference(self.db, digest)))
