"""The local back end as a server uses it: no request reaches this host's files."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from threading import Event

from speechqueue.client.backends import VoiceList
from speechqueue.client.backends.local import LocalBackend
from speechqueue.domain.reports.results import Filter, Result
from speechqueue.domain.voices import VoiceInfo
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.voices.catalogue import describe_voice, list_voices
from speechqueue.storage.reports import results
from speechqueue.workers.voices import add_voice


class ServedBackend(LocalBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._asked_the_hub = Event()

    def find_results(
        self, batch: str | None, which: Filter, sort: str | None, limit: int | None, offset: int
    ) -> Sequence[int]:
        """Do the first half of `results`: find the keys of the jobs that match now."""
        with self.db.read() as connection:
            return results.find(connection, batch, which, sort, limit, offset)

    def fetch_results(self, keys: Sequence[int]) -> list[Result]:
        return list(results.fetch(self.db, keys))

    def voices(self, language: str | None) -> VoiceList:
        """List the voices. Only the first call waits for the hub's catalogue."""
        if self._asked_the_hub.is_set():
            return VoiceList(list_voices(self.db, language), [])
        self._asked_the_hub.set()
        return super().voices(language)

    def add_voice(
        self,
        name: str,
        model: str,
        recording: Path | bytes | None,
        transcript: str | None,
        description: str | None,
    ) -> VoiceInfo:
        """Add a voice whose model workers already offer, since a worker would open any other."""
        asked = name, model, recording, transcript, description
        return self._once(
            ["add voice", *asked],
            VoiceInfo,
            lambda _: describe_voice(add_voice(self.db, *asked, offered_only=True)),
        )

    def _find_local_models(self, voices: Collection[str]) -> Mapping[str, str]:
        """Return no models, since a request goes by the workers' and not by this host's files."""
        return {}
