"""Checking a published plan on this host, once for each set of files."""

import logging

from speechqueue.domain.publications import PlanCheck, Publication
from speechqueue.domain.voices import Model
from speechqueue.speech.files.cache import cached_json, is_cached
from speechqueue.speech.rendering.loader import Loader
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import checks
from speechqueue.workers.published.copies import Copies, sole_turn
from speechqueue.workers.spec import WorkerSpec

log = logging.getLogger(__name__)

_PASSES = "plan-checks"


class _FailedError(Exception):
    """Carries a failed check out of the cache, which keeps only passes."""


class Checker:
    """The host's cache keeps a pass. A failure lasts until the worker restarts."""

    def __init__(
        self, db: Database, spec: WorkerSpec, slot: int, copies: Copies, loader: Loader
    ) -> None:
        self._db, self._spec, self._slot = db, spec, slot
        self._copies, self._loader = copies, loader

    def read(self) -> dict[int, PlanCheck]:
        return checks.read(self._db, self._spec.id)

    def check(self, plan: Publication, model: Model, fetch_by: float) -> PlanCheck:
        """Fetch and try the plan. Raises `NotYetError`, `RefusalError` or `ModelError`."""
        from speechqueue.workers.published.trial import trial_key

        key = trial_key(plan, self._spec.config.threads)
        with self._copies.briefly():
            if not is_cached(_PASSES, key):
                self._copies.fetch_plan(plan, fetch_by)
            # One at a time, or each would slow the other.
            with sole_turn(self._copies.root / "checking.lock"):
                if known := self.read().get(plan.id):
                    return known
                try:
                    check = PlanCheck(*cached_json(_PASSES, key, lambda: self._try(plan, model)))
                except _FailedError as failed:
                    [check] = failed.args
                    return self.fail(plan, f"failed its check: {check.fault}", check)
                checks.store(self._db, self._spec.id, plan.id, check)
        log.info("%s passed its check, with a decoder RTF of %.3f", plan.title, check.rtf)
        return check

    def fail(self, plan: Publication, reason: str, check: PlanCheck | None = None) -> PlanCheck:
        """Keep a plan's version out of service on this worker."""
        failure = (check or PlanCheck())._replace(fault=f"{plan.title} {reason}")
        checks.store(self._db, self._spec.id, plan.id, failure)
        log.error("%s", failure.fault)
        return failure

    def _try(self, publication: Publication, model: Model) -> PlanCheck:
        from speechqueue.workers.published.trial import open_for_trial, try_plan

        route = open_for_trial(model, plan := self._copies.fetch_plan(publication))
        threads = self._loader.count_threads(route)
        with self._loader.reserving_for_child(route):
            check = try_plan(model, plan, threads, self._slot, self._spec.stall_seconds)
        if check.fault:
            raise _FailedError(check)
        return check
