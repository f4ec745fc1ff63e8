"""What every route works with."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends, Request

from speechqueue.jobs.catalogue import VoiceInfo, list_voices
from speechqueue.jobs.producer import Producer
from speechqueue.jobs.settings import Settings


class Service(Producer):
    """The client, with its database and broker laid open for what only a server asks of them."""

    def __init__(self, settings: Settings, aliases: Mapping[str, str]) -> None:
        super().__init__(settings.database_url, settings.broker_url)
        self.db, self.submitter = self._db, self._submitter
        self.broker = self._submitter.celery
        self.aliases = aliases
        """The voice that stands in for each name on OpenAI's route."""
        self._asked_the_hub = False

    def voices(self, language: str | None = None) -> list[VoiceInfo]:
        """Only the first request waits for the hub's catalogue."""
        known = list_voices(self.db, language) if self._asked_the_hub else super().voices(language)
        self._asked_the_hub = True
        return known


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Queue = Annotated[Service, Depends(_service)]
