"""The names that Tab offers. Reading them creates no database, and an error only means none."""

from contextlib import closing
from typing import Any, Literal

from speechqueue.client.backends import Backend
from speechqueue.domain.errors import SpeechQueueError
from speechqueue.jobs.remote import find_remote


def find_names(kind: Literal["batch", "voice"], typed: str) -> list[str]:
    try:
        with closing(_open_backend()) as backend:
            return backend.find_names(kind, typed)
    except SpeechQueueError:
        return []


def _open_backend() -> Backend[Any]:
    if remote := find_remote(None, None, names_queue=False):
        from speechqueue.client.backends.http.backend import HttpBackend

        return HttpBackend(remote)
    from speechqueue.client.backends.local import LocalBackend
    from speechqueue.jobs.settings import Settings

    return LocalBackend(Settings.load(), create=False)
