"""What a worker has for a voice, from its configuration and from what is published."""

from collections.abc import Collection
from dataclasses import dataclass, field

from speechqueue.domain.publications import Publication, Published
from speechqueue.domain.voices import Model, Voice
from speechqueue.speech.plan import Plan
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.workers.config import WorkerConfig


@dataclass(frozen=True)
class Offer:
    model: Model | Publication
    listens: bool = False
    default_plan: str | None = None
    configured_plans: dict[str, Plan] = field(default_factory=dict)
    published_plans: tuple[Publication, ...] = ()
    """Each version, newest first, of those whose names the configuration does not have."""
    is_published: bool = False

    def uses_npu(self, chip: str | None) -> bool:
        configured = (plan.impl for plan in self.configured_plans.values())
        return "rknn" in (*configured, *(each.impl for each in self.plans_for(chip)))

    def plans_for(self, chip: str | None) -> list[Publication]:
        return [each for each in self.published_plans if not each.explain_other_chip(chip)]


def find_offer(
    config: WorkerConfig,
    published: Published,
    voice: str,
    model: str | None,
    added: bool,
    model_digest: str | None = None,
) -> Offer | None:
    """Find a voice's model and plans. `model_digest` is that of the model that a batch began with.

    A configuration that lists voices serves only those, and with its own models. Without one, a
    published model goes before the hub's.
    """
    configured = config.find_voice(voice, model, added)
    found = published.find_model(voice, model, added, model_digest)
    plans = published.plans_of(found)
    if found and not config.voices:
        return Offer(found, found.listen, published_plans=tuple(plans), is_published=True)
    if not configured:
        return None
    return Offer(
        configured.weights_model,
        configured.listen,
        configured.default_plan,
        configured.parsed_plans,
        tuple(each for each in plans if each.plan not in configured.plans),
        is_published=found is not None,
    )


def find_offers(db: Database, config: WorkerConfig, names: Collection[str]) -> dict[str, Offer]:
    return _offers(config, publications.read(db), voices.read_some(db, names))


def published_offers(db: Database, config: WorkerConfig) -> dict[str, Offer]:
    """Find the worker's voices that are published, or were added from one that is."""
    published = publications.read(db)
    if not (names := published.names("model")):
        return {}
    offers = _offers(config, published, voices.read_some(db, names) | voices.read_added(db))
    return {name: offer for name, offer in sorted(offers.items()) if offer.is_published}


def _offers(
    config: WorkerConfig, published: Published, known: dict[str, Voice]
) -> dict[str, Offer]:
    return {
        name: offer
        for name, voice in known.items()
        if (offer := find_offer(config, published, name, voice.model, voice.added))
    }


def find_listener(
    config: WorkerConfig, published: Published, language: str
) -> tuple[Model | Publication, float] | None:
    """Find a listener and its threshold: the configured one, the published one or the default."""
    found = published.find_listener(language)
    if found and found.threshold is not None and language not in config.listeners:
        return found, found.threshold
    listener = config.all_listeners.get(language)
    return (listener.weights_model, listener.threshold) if listener else None
