"""How each published plan stands on a worker, from its heartbeat and its checks."""

from collections.abc import Iterable, Iterator

from speechqueue.domain.publications import (
    OfferedPlan,
    PlanCheck,
    Publication,
    Published,
    by_plan,
    rank_plans,
)
from speechqueue.domain.reports.status import PlanState, PlanStatus


def describe_plans(
    published: Published, offered: Iterable[OfferedPlan], checks: dict[int, PlanCheck]
) -> Iterator[PlanStatus]:
    """Describe each plan's versions, from the newest to the one that serves."""
    offers = {each.publication_id: each for each in offered}
    own = [each for each in published.publications if each.id in offers]
    for voice in sorted({each.name for each in own}):
        versions = [each for each in own if each.name == voice]
        able = [v for v in versions if offers[v.id].may_be_chosen and not offers[v.id].why_skipped]
        chosen = rank_plans(able, checks)[:1]
        for group in by_plan(versions):
            for each in group:
                status = _describe(each, offers[each.id], checks.get(each.id), each in chosen)
                yield status
                if status.state in ("chosen", "passed"):
                    break


def _describe(
    plan: Publication, offer: OfferedPlan, check: PlanCheck | None, is_chosen: bool
) -> PlanStatus:
    rtf, snr_db, fault = check or PlanCheck()
    state: PlanState = "chosen" if is_chosen else "passed" if check else "unchecked"
    if reason := fault or offer.why_skipped:
        state = "failed" if fault else "skipped"
    return PlanStatus(plan.name, plan.plan or "", plan.version, state, rtf, snr_db, reason)
