"""What every route works with."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends, Request

from speechqueue.jobs.catalogue import speaks
from speechqueue.jobs.producer import Producer
from speechqueue.jobs.settings import Settings
from speechqueue.storage import voices
from speechqueue.storage.voices import Voice


class Service(Producer):
    """The client, with its database and broker laid open for what only a server asks of them."""

    def __init__(self, settings: Settings, aliases: Mapping[str, str]) -> None:
        super().__init__(settings.database_url, settings.broker_url)
        self.db = self._db
        self.broker = self._celery if settings.broker_url else None
        self.aliases = aliases
        """The voice that stands in for each name on OpenAI's route."""
        self._asked_the_hub = False

    def voices(self, language: str | None = None) -> list[Voice]:
        """Only the first request waits for the hub's catalogue."""
        known = voices.read_all(self.db).values() if self._asked_the_hub else super().voices()
        self._asked_the_hub = True
        return [voice for voice in known if not language or speaks(voice, language)]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Queue = Annotated[Service, Depends(_service)]
