"""Taking back what was published, so that no job is left waiting for it."""

from collections.abc import Sequence

from speechqueue.domain.errors import InputError, NotFoundError
from speechqueue.domain.lanes import Lane
from speechqueue.domain.publications import Publication, PublicationKind, Published
from speechqueue.jobs.text.language import parse_language
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.storage.queue import lanes
from speechqueue.storage.queue.unpinning import unpin_open_jobs


def withdraw(
    db: Database,
    voice: str | None,
    plan: str | None,
    listener: str | None,
    version: int | None = None,
    *,
    only_newest: bool = False,
) -> list[Publication]:
    """Withdraw one version or all, or `only_newest` if there is one to go back to."""
    kind, name, plan = _identify(voice, plan, listener)
    before = publications.read(db)

    def choose(published: Published) -> Sequence[Publication]:
        versions = published.versions(kind, name, plan)
        what = f"plan {plan!r} of voice {name!r}" if plan else f"the {kind} of {name!r}"
        if not versions:
            raise NotFoundError(f"{what} is not published; `speechqueue publish` lists what is")
        if only_newest and len(versions) == 1:
            raise InputError(f"{what} has no earlier version to go back to; --withdraw removes it")
        if not (chosen := [each for each in versions if version in (None, each.version)]):
            numbers = ", ".join(str(each.version) for each in reversed(versions))
            raise NotFoundError(f"{what} has no version {version}; its versions are {numbers}")
        return chosen[:1] if only_newest else chosen

    gone = publications.withdraw(db, choose)
    restart_jobs(db, before, gone)
    return gone


def _identify(
    voice: str | None, plan: str | None, listener: str | None
) -> tuple[PublicationKind, str, str | None]:
    if voice is not None and listener is None:
        return (
            ("model", voice.strip(), None)
            if plan is None
            else ("plan", voice.strip(), plan.strip())
        )
    if listener is not None and voice is None and plan is None:
        return "listener", parse_language(listener).code or listener, None
    raise InputError("name a voice, perhaps with a plan, or else a listener's language")


def restart_jobs(db: Database, before: Published, gone: Sequence[Publication]) -> None:
    """Start again the unfinished jobs that may have begun with those, and be pinned to them."""

    def may_have_used(lane: Lane) -> bool:
        model = before.find_model(lane.voice, lane.model, lane.added, lane.model_digest)
        plans = [each for each in before.plans_of(model) if lane.plan in (None, each.plan)]
        return any(each in gone for each in (model, *plans))

    if gone:
        unpin_open_jobs(db, filter(may_have_used, lanes.open_lanes(db)))
