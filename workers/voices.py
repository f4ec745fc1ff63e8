"""The voices that a worker serves: those that it is configured with, and those that were added."""

import logging
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from speechqueue.domain.errors import InputError
from speechqueue.domain.publications import Publication
from speechqueue.domain.voices import Model, Voice
from speechqueue.domain.wording import some_of
from speechqueue.jobs.cleaning import clean_prose
from speechqueue.jobs.request import check_name
from speechqueue.jobs.voices.catalogue import KnownVoices
from speechqueue.jobs.voices.languages import require_listener
from speechqueue.jobs.voices.styles import make_style_prompt
from speechqueue.jobs.watching.status import read_workers
from speechqueue.speech.errors import MissingPackageError, ModelError
from speechqueue.speech.families import check_host, describe_model
from speechqueue.speech.families.identity import digest_model
from speechqueue.storage import listeners, voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.workers.config import WorkerConfig, locate
from speechqueue.workers.offers import find_offers

log = logging.getLogger(__name__)


def register_voices(db: Database, config: WorkerConfig) -> None:
    """Store the configured voices and listeners. A bad model or plan is an `InputError`."""
    offered = []
    for name, configured in config.voices.items():
        try:
            voice = _describe(name, configured.weights_model)
            configured.parse_plans(voice.family)
            if configured.listen and voice.language:
                published = publications.read(db).names("listener")
                require_listener(voice.language, {*config.all_listeners, *published})
        except (InputError, ModelError, ValueError) as error:
            raise InputError(f"in the configuration, voice {name!r}: {error}") from None
        hub_name = name if name == configured.model else None
        offered.append(replace(voice, plans=list(configured.plans), model=hub_name))
    listeners.offer(db, config.listeners)
    if offered:
        voices.offer(db, offered)
        served_voices(db, config)


def served_voices(db: Database, config: WorkerConfig) -> dict[str, list[str]] | None:
    """The plans of each voice that a configured worker serves; added voices are told of them."""
    if not config.voices:
        return None
    served = {name: list(voice.plans) for name, voice in config.voices.items()}
    for name, voice in voices.read_added(db).items():
        if name not in served and (base := config.find_voice(name, voice.model, added=True)):
            served[name] = list(base.plans)
            if not set(base.plans) <= set(voice.plans):
                voices.offer(db, [replace(voice, plans=served[name])])
    return served


def find_models(
    db: Database, config: WorkerConfig, names: Collection[str]
) -> dict[str, Model | Publication]:
    """The model that a worker would use for each of those voices, if it has one."""
    return {name: offer.model for name, offer in find_offers(db, config, names).items()}


def digest_models(models: Mapping[str, Model | Publication]) -> dict[str, str]:
    """The digest of each that is published or on this host. A slot says what ails the rest."""
    return {name: digest for name, model in models.items() if (digest := _digest_if_here(model))}


def digest_of(model: Model | Publication, *, download: bool) -> str:
    if isinstance(model, Publication):
        return model.model_digest
    return digest_model(model, download=download)


def _digest_if_here(model: Model | Publication) -> str | None:
    try:
        return digest_of(model, download=False)
    except (ModelError, OSError):
        return None


def served_models(db: Database, config: WorkerConfig, others: Collection[str]) -> dict[str, str]:
    """Digest the models of the configured and added voices, and of those `others`."""
    names = {*config.voices, *voices.read_added(db), *others}
    return digest_models(find_models(db, config, names))


def add_voice(
    db: Database,
    name: str,
    model: str,
    recording: Path | bytes | None,
    transcript: str | None,
    description: str | None,
    *,
    offered_only: bool = False,
) -> Voice:
    """Give a model a name, with a recording or a description. `model` may be a known voice.

    With `offered_only` it must be one that workers offer, and no file is opened to learn of it.
    """
    from speechqueue.jobs.voices.cloning import read_recording

    name = check_name("voice", name).strip()
    if offered_only:
        model = _require_offered(db, model)
    known = voices.read_some(db, {name, model})
    if name in known and not known[name].added:
        raise InputError(f"a hub voice or a worker's voice is named {name!r}; choose another name")
    if transcript and recording is None:
        raise InputError("a transcript needs its recording; add --reference")
    decoded = None if recording is None else read_recording(recording, transcript)
    if base := known.get(model):
        voice = replace(base, name=name, model=base.model if base.added else model)
    else:
        try:
            model = locate(model, Path.cwd())
            voice = replace(_describe(name, Model(model)), model=model)
        except ModelError as error:
            raise InputError(str(error)) from None
    if decoded and not voice.clones:
        raise InputError(f"{model} cannot clone a voice; --reference needs a Qwen3-TTS Base model")
    voice = replace(voice, description=clean_prose(description))
    if voice.description:
        if not voice.designs:
            raise InputError(
                f"{model} cannot design a voice; --description needs a Qwen3-TTS VoiceDesign model"
            )
        make_style_prompt(voice, None)  # It refuses one that no job could use.
    if voice.model and not offered_only:
        _check_packages(db, Model(voice.model))
    voice = replace(voice, added=True, clone_digest=decoded.digest if decoded else None)
    _require_published_model(db, voice)
    voices.add(db, voice, decoded)
    return voice


def _require_offered(db: Database, model: str) -> str:
    """Refuse all but a published or configured voice, and those that a live worker takes on."""
    live = [w for w in read_workers(db) if w.takes_any_batch]
    offered = {name for worker in live for name in worker.voices or ()}
    offered.update(publications.read(db).names("model"))
    # Only a worker's configuration says what model such a voice is. Its worker may be restarting.
    offered.update(name for name, voice in voices.read_all(db).items() if voice.model is None)
    takes_any = any(worker.voices is None for worker in live)
    if (model in offered or takes_any) and (voice := KnownVoices(db).get(model)):
        return voice.name
    offers = [some_of(sorted(offered))] if offered else []
    if takes_any:
        offers.append("those that `speechqueue voices` lists")
    raise InputError(
        f"over HTTP, a voice's model must be a voice that workers offer, and {model!r:.200} is "
        f"not; they offer {', and '.join(offers) or 'none'}"
    )


def _require_published_model(db: Database, voice: Voice) -> None:
    """Refuse a voice that workers would speak with a published model other than its own."""
    found = publications.read(db).find_model(voice.name, voice.model, added=True)
    if not found or voice.model == found.name:
        return
    is_changed = Path(voice.model or "").is_absolute() and voice.model_digest != found.model_digest
    if is_changed or voice.model != found.source:
        raise InputError(
            f"workers would speak {voice.name!r} with {found.title}, which is another model; "
            f"first run `speechqueue publish {shlex.quote(found.name)} --withdraw`"
        )


def _check_packages(db: Database, model: Model) -> None:
    """Refuse a model that lacks packages here, unless other hosts share the database."""
    try:
        check_host(model)
    except MissingPackageError as error:
        if db.is_local:
            raise InputError(f"{model.source} cannot run: {error}") from None
        log.warning("%s cannot run on this host: %s", model.source, error)
    except ModelError as error:  # It is a known voice, whose files only its workers need have.
        log.info("%s", error)


def _describe(name: str, model: Model) -> Voice:
    return replace(describe_model(model), name=name, model_digest=_digest_if_here(model))
