"""`doctor`: whether this host can do what its configuration asks, and the fix where it cannot."""

import platform
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.jobs.broker import make_app, ping
from speechqueue.jobs.settings import Settings
from speechqueue.speech.memory import usage
from speechqueue.speech.memory.parts import MIB
from speechqueue.storage.db.database import Database
from speechqueue.workers import host
from speechqueue.workers.config import WorkerConfig, load_config
from speechqueue.workers.doctor.board import check_board
from speechqueue.workers.doctor.checks import Check
from speechqueue.workers.doctor.voices import check_listeners, check_voice


def examine(settings: Settings) -> Iterator[Check]:
    """Run every check, whatever failed before it. None shows a password."""
    config, config_check = _check_config(settings.config)
    plans = [plan for voice in config.voices.values() for plan in voice.parsed_plans.values()]
    yield config_check
    yield from check_board(npu_needed=any(plan.impl == "rknn" for plan in plans))
    yield _check_memory(config.min_free_memory_mb)
    yield _check_database(settings.database_url)
    yield _check_broker(settings.broker_url)
    for name in config.voices:
        yield from check_voice(name, config)
    yield from check_listeners(config)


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
    serves = ", ".join(config.voices) or "the hub's voices, on the CPU"
    return config, Check("configuration", "ok", f"{path or 'none'}; a worker serves {serves}")


def _check_memory(min_free_memory_mb: int) -> Check:
    available_mb = min(pool.available_bytes for pool in usage.pools()) // MIB
    detail = f"{available_mb} MiB available, of which {min_free_memory_mb} MiB is headroom"
    if available_mb > min_free_memory_mb:
        return Check("memory", "ok", detail)
    fix = "stop other programs, raise the container's limit or lower min_free_memory_mb"
    return Check("memory", "failed", detail, fix)


def _check_database(url: str) -> Check:
    try:
        with closing(Database(url)) as db, db.write():
            return Check("database", "ok", str(db))
    except SpeechQueueError as error:
        fix = "start the server or free the file, or correct SPEECHQUEUE_DATABASE_URL"
        return Check("database", "failed", str(error), fix)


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
