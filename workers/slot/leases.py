"""The leases that one slot holds. The supervisor renews the tokens that are listed here."""

import time
from collections.abc import Callable, Mapping

from speechqueue.domain.errors import DatabaseError, DiskFullError
from speechqueue.domain.lanes import Lane
from speechqueue.domain.routes import ChosenPlan, Route
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import claims, commits
from speechqueue.storage.queue.claims import Claim, LeaseHolder
from speechqueue.storage.queue.commits import Outcome
from speechqueue.workers.ipc import Activity, SlotLink

_COMMIT_PAUSES_SECONDS = (0.1, 0.4, 1, 2, 4, 8)
_PAUSE_STEP_SECONDS = 0.1


class Leases:
    def __init__(
        self, db: Database, holder: LeaseHolder, link: SlotLink, report: Callable[[Activity], None]
    ) -> None:
        self._db, self._link, self._report = db, link, report
        self.holder = holder
        self.tokens: list[int] = []
        self._claim_unconfirmed = False
        """A claim may have been committed, though its answer was lost."""

    def claim(
        self, lane: Lane, route: Route, plan: ChosenPlan, limit: int, *, retries: bool
    ) -> Claim | None:
        try:
            claim = claims.claim(self._db, lane, self.holder, route, plan, limit, retries=retries)
        except DatabaseError:
            self._claim_unconfirmed = True
            raise
        if claim:
            self.tokens.append(claim.token)
            self._report(Activity.CLAIMED)
        return claim

    def commit(self, claim: Claim, outcomes: Mapping[int, Outcome]) -> set[int]:
        """Commit outcomes, and return the segments still held. With none, the lease has ended."""
        if not (held := self._commit(claim, outcomes)):
            self.tokens.remove(claim.token)
        return held

    def release(self) -> None:
        """Hand back every lease. Any that an outage keeps here stay renewed until next time."""
        if self._claim_unconfirmed:
            leases = claims.list_leases(self._db)
            self.tokens = [lease.token for lease in leases if lease.process == self.holder.process]
            self._claim_unconfirmed = False
        while self.tokens:
            claims.release(self._db, self.tokens[-1])
            self.tokens.pop()

    def _commit(self, claim: Claim, outcomes: Mapping[int, Outcome]) -> set[int]:
        """Commit, waiting out a short outage rather than render again. A repeat is harmless."""
        for pause_seconds in _COMMIT_PAUSES_SECONDS:
            try:
                return commits.commit(self._db, claim, outcomes)
            except DatabaseError as error:
                if self._link.stopping or isinstance(error, DiskFullError):
                    raise
            for _ in range(round(pause_seconds / _PAUSE_STEP_SECONDS)):
                time.sleep(_PAUSE_STEP_SECONDS)
                self._db.on_wait(_PAUSE_STEP_SECONDS)
        return commits.commit(self._db, claim, outcomes)
