"""`doctor`: whether this host can do what its configuration asks, and the fix where it cannot."""

import platform
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.domain.publications import Published
from speechqueue.jobs.broker import make_app, ping
from speechqueue.jobs.settings import Settings
from speechqueue.speech.memory import usage
from speechqueue.speech.memory.parts import MIB
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.workers import host
from speechqueue.workers.config import WorkerConfig, load_config
from speechqueue.workers.doctor.board import check_board
from speechqueue.workers.doctor.checks import Check
from speechqueue.workers.doctor.listeners import check_listeners
from speechqueue.workers.doctor.published import check_published
from speechqueue.workers.doctor.voices import check_voice
from speechqueue.workers.offers import Offer, published_offers


def examine(settings: Settings) -> Iterator[Check]:
    """Run every check, whatever failed before it. None shows a password."""
    config, config_check = _check_config(settings.config)
    yield config_check
    database_check, published, offers = _check_database(settings.database_url, config)
    chip = host.read_soc()
    impls = {plan.impl for voice in config.voices.values() for plan in voice.parsed_plans.values()}
    yield from check_board("rknn" in impls or any(offer.uses_npu(chip) for offer in offers))
    yield _check_memory(config.min_free_memory_mb)
    yield database_check
    yield _check_broker(settings.broker_url)
    listener_checks, listeners = check_listeners(settings.database_url, config, published)
    for name in config.voices:
        yield from check_voice(name, config, listeners)
    yield from listener_checks
    if offers:
        with closing(Database(settings.database_url)) as db:
            yield from check_published(db, config, offers, chip)


def describe_host() -> dict[str, object]:
    """What a bug report needs beside the checks."""
    return {
        "speechqueue": version("speechqueue"),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "soc": host.read_soc(),
        **vars(host.read_sensors()),
    }


def _check_config(path: Path | None) -> tuple[WorkerConfig, Check]:
    try:
        config = load_config(path)
    except InputError as error:
        fix = "correct the file, or the path in --config or SPEECHQUEUE_CONFIG"
        return WorkerConfig(), Check("configuration", "failed", str(error), fix)
    serves = ", ".join(config.voices) or "the published voices, and the hub's"
    return config, Check("configuration", "ok", f"{path or 'none'}; a worker serves {serves}")


def _check_memory(min_free_memory_mb: int) -> Check:
    available_mb = min(pool.available_bytes for pool in usage.pools()) // MIB
    detail = f"{available_mb} MiB available, of which {min_free_memory_mb} MiB is headroom"
    if available_mb > min_free_memory_mb:
        return Check("memory", "ok", detail)
    fix = "stop other programs, raise the container's limit or lower min_free_memory_mb"
    return Check("memory", "failed", detail, fix)


def _check_database(url: str, config: WorkerConfig) -> tuple[Check, Published, list[Offer]]:
    """Check that it can be written, and read what it has for this host."""
    try:
        with closing(Database(url)) as db:
            with db.write():
                check = Check("database", "ok", str(db))
            return check, publications.read(db), list(published_offers(db, config).values())
    except SpeechQueueError as error:
        fix = "start the server or free the file, or correct SPEECHQUEUE_DATABASE_URL"
        return Check("database", "failed", str(error), fix), Published(), []


def _check_broker(url: str | None) -> Check:
    if url is None:
        return Check("broker", "ok", "none; messages stay in each worker's memory")
    try:
        with make_app(url) as app:
            ping(app)
    except SpeechQueueError as error:
        return Check(
            "broker", "failed", str(error), "start Redis, or correct SPEECHQUEUE_BROKER_URL"
        )
    return Check("broker", "ok", "Redis answers")
