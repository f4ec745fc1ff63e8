"""The names that Tab offers. Reading them creates no database, and an error only means none."""

from contextlib import closing
from typing import Literal

from speechqueue.domain.errors import SpeechQueueError
from speechqueue.domain.voices import kokoro
from speechqueue.jobs.settings import Settings
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.reports.monitor import Monitor

_NEWEST_BATCHES = 200


def find_names(kind: Literal["batch", "voice"], typed: str) -> list[str]:
    try:
        with closing(Database(Settings.load().database_url, create=False)) as db:
            if kind == "voice":
                return sorted(kokoro.hub_voices() | voices.read_all(db))
            return [batch.name for batch in Monitor(db).list_batches(typed, _NEWEST_BATCHES, 0)]
    except SpeechQueueError:
        return []
