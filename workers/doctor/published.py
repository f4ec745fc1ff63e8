"""Checks of the published plans that a worker here would use. They are fetched as it would."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.publications import Publication, by_plan
from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.identity import digest_model
from speechqueue.storage.db.database import Database
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.doctor.checks import Check
from speechqueue.workers.doctor.voices import check_plans
from speechqueue.workers.offers import Offer
from speechqueue.workers.published.copies import Copies


def check_published(
    db: Database, config: WorkerConfig, offers: Iterable[Offer], chip: str | None
) -> Iterator[Check]:
    """Check the newest version of each plan that suits the chip."""
    models = {plan: offer.model for offer in offers for plan in _newest(offer, chip)}
    for plan, model in models.items():
        label = f"plan {plan.name}/{plan.plan}"
        if other_chip := plan.explain_other_chip(chip):
            yield Check(label, "skipped", other_chip)
            continue
        try:
            with closing(Copies(db, config.published_cache_mb, wait=True)) as copies:
                yield from _check(plan, copies.fetch_model(model), copies, config, label)
        except (DatabaseError, ModelError) as error:
            yield Check(label, "failed", str(error), "correct what is named")


def _check(
    plan: Publication, model: Model, copies: Copies, config: WorkerConfig, label: str
) -> Iterator[Check]:
    if digest_model(model, download=True) == plan.model_digest:
        yield from check_plans(plan.name, model, {str(plan.plan): copies.fetch_plan(plan)}, config)
    else:
        yield Check(label, "skipped", "it is for another model than the configuration's")


def _newest(offer: Offer, chip: str | None) -> list[Publication]:
    suitable = offer.plans_for(chip)
    return [
        next((v for v in group if v in suitable), group[0])
        for group in by_plan(offer.published_plans)
    ]
