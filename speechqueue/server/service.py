"""What every route works with."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Unpack

from fastapi import Depends, Request

from speechqueue.client.producer import Producer
from speechqueue.domain.jobs import job_warnings
from speechqueue.jobs.inputs import Input
from speechqueue.jobs.keywords import SubmitValues
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting.submitter import Submission
from speechqueue.jobs.voices.catalogue import VoiceInfo, list_voices
from speechqueue.storage.reports import monitor


class Service(Producer):
    """The client, with its database and broker laid open for what only a server asks of them."""

    def __init__(self, settings: Settings, aliases: Mapping[str, str]) -> None:
        super().__init__(settings.database_url, settings.broker_url)
        self.db, self.submitter = self._db, self._submitter
        self.broker = self._submitter.celery
        self.aliases = {name.strip(): voice.strip() for name, voice in aliases.items()}
        """The voice that stands in for each name on OpenAI's route."""
        self._asked_the_hub = False

    def voices(self, language: str | None = None) -> list[VoiceInfo]:
        """Only the first request waits for the hub's catalogue."""
        known = list_voices(self.db, language) if self._asked_the_hub else super().voices(language)
        self._asked_the_hub = True
        return known

    def submit_once(
        self, inputs: Sequence[Input], *, batch: str, **options: Unpack[SubmitValues]
    ) -> Submission:
        """Submit to a batch whose name stands for these inputs, unless that was done before.

        A repeat changes nothing, since the batch's jobs may have been edited or cancelled since.
        """
        if not monitor.has_batch(self.db, batch):
            return self.submit(inputs, batch=batch, **options)
        draft = self._draft(inputs, options)
        return Submission(
            batch=batch,
            jobs=len(draft.jobs),
            added=0,
            changed=0,
            unchanged=len(draft.jobs),
            segments=sum(len(job.segments) for job in draft.jobs),
            warnings=[*draft.warnings, *job_warnings(draft.jobs)],
            kept=0,
            dropped=0,
        )


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Queue = Annotated[Service, Depends(_service)]
