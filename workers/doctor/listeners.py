"""Checks of the listeners that a slot here would load. A published one is fetched as it would."""

from contextlib import closing

from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.publications import Publication, Published
from speechqueue.speech.errors import SpeechError
from speechqueue.speech.listening.listener import Listener
from speechqueue.speech.listening.weights import open_listener
from speechqueue.speech.memory.parts import MIB, Part
from speechqueue.storage.db.database import Database
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.doctor.checks import Check
from speechqueue.workers.offers import find_listener
from speechqueue.workers.published.copies import Copies


def check_listeners(
    database_url: str, config: WorkerConfig, published: Published
) -> tuple[list[Check], list[Part[Listener]]]:
    """Check the listeners that the configuration names, or that one of its voices turns on.

    Also return the largest, if any, which a job of such a voice may load.
    """
    listens = any(voice.listen for voice in config.voices.values())
    codes = {*config.all_listeners, *published.names("listener")} if listens else config.listeners
    checks, parts = [], []
    for code in sorted(codes):
        if not (found := find_listener(config, published, code)):
            continue
        try:
            if isinstance(model := found[0], Publication):
                with (
                    closing(Database(database_url)) as db,
                    closing(Copies(db, config.published_cache_mb, wait=True)) as copies,
                ):
                    model = copies.fetch_model(model)
            parts.append(open_listener(model).part())
        except (DatabaseError, SpeechError) as error:
            fix = f"publish one, or correct `model` under [listeners.{code}] in the configuration"
            checks.append(Check(f"listener {code}", "failed", str(error), fix))
        else:
            detail = f"about {parts[-1].host_bytes // MIB} MiB a slot"
            checks.append(Check(f"listener {code}", "ok", detail))
    return checks, sorted(parts, key=lambda part: part.host_bytes)[-1:]
