"""The server's client: the public one, and the few things that only a server asks for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Unpack

from speechqueue.client.client import Client
from speechqueue.domain.clips import Track
from speechqueue.domain.errors import SpeechQueueError
from speechqueue.domain.jobs import job_warnings
from speechqueue.domain.options import RequestOptions, SubmitValues
from speechqueue.domain.voices import VoiceInfo
from speechqueue.jobs.broker import ping
from speechqueue.jobs.inputs.reader import Input
from speechqueue.jobs.live import BATCH_NAME, LiveJob, usual_voice
from speechqueue.jobs.output.archive import zip_batch
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting.options import EndingOptions
from speechqueue.jobs.submitting.submitter import Submission
from speechqueue.jobs.voices.catalogue import list_voices
from speechqueue.jobs.watching.status import read_workers
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.reports import tracks
from speechqueue.storage.reports.monitor import Monitor
from speechqueue.storage.review import listing
from speechqueue.storage.sessions import SessionStore
from speechqueue.storage.voices import read_some
from speechqueue.storage.webhooks.outbox import Outbox
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.local import LocalWorker
from speechqueue.workers.voices import register_voices


class ServerClient(Client):
    def __init__(self, settings: Settings, aliases: Mapping[str, str]) -> None:
        """Make the client. `aliases` maps each name on OpenAI's route to a voice."""
        super().__init__(settings.database_url, settings.broker_url)
        self._settings = settings
        self.monitor, self.sessions = Monitor(self._db), SessionStore(self._db)
        self.outbox, self.expiry = Outbox(self._db), Expiry(self._db)
        self._speech_expiry: str | None = None
        self.has_broker = self._submitter.celery is not None
        self._aliases = {name.strip(): voice.strip() for name, voice in aliases.items()}
        self._asked_the_hub = False

    def now(self) -> datetime:
        """Read the database's clock."""
        return self._db.now()

    def expire_speech(self, age: str) -> None:
        """Set the expiry of the speech route's batches, both earlier and later ones."""
        self.expiry.set_age(BATCH_NAME, EndingOptions.parse({"expire": age}).ending.expire_after)
        self._speech_expiry = age

    def ping_broker(self) -> None:
        ping(self._submitter.celery)

    def start_worker(self, worker: LocalWorker, settings: Settings, config: WorkerConfig) -> None:
        """Start a worker and wait for its first heartbeat, so that no request finds it missing."""
        register_voices(self._db, config)
        others = {other.id for other in read_workers(self._db)}
        worker.begin(settings, config)
        while not any(found.slots and found.id not in others for found in read_workers(self._db)):
            worker.wait(0.05)
            if worker.ended:
                raise SpeechQueueError("the server's worker did not start")

    def usual_voice(self) -> str:
        return usual_voice(read_workers(self._db))

    def known_voices(self, language: str | None = None) -> list[VoiceInfo]:
        """List the voices without asking the hub."""
        return list_voices(self._db, language)

    def speak(
        self, text: str, voice: str, speed: float, instructions: str | None, *, is_placeholder: bool
    ) -> LiveJob:
        """Queue a live job. A placeholder that is no alias or voice stands for the usual voice.

        OpenAI's clients send instructions to any voice, so one that takes none is not given them.
        """
        if voice in self._aliases:
            voice = self._aliases[voice]
        elif is_placeholder and not read_some(self._db, [voice]):
            voice = self.usual_voice()
        options: RequestOptions = {"voice": voice, "speed": speed}
        known = read_some(self._db, [voice]).get(voice) if instructions else None
        if known and known.takes_instructions:
            options["instructions"] = instructions
        return LiveJob(self._submitter, self._db, text, options, self._speech_expiry)

    def track(self, batch: str, id: str, from_sample: int = 0) -> Track:
        return tracks.read_track(self._db, batch, id, from_sample)

    def part(self, batch: str, id: str, segment: int | None, take: int | None) -> Track:
        return tracks.read_part(self._db, batch, id, segment, take)

    def count_suspects(self, batch: str | None = None) -> int:
        return listing.count_suspects(self._db, batch)

    def zip(self, batch: str, options: ExportOptions) -> Iterator[bytes]:
        return zip_batch(self._db, batch, options)

    def voices(self, language: str | None = None) -> list[VoiceInfo]:
        """List the voices. Only the first call waits for the hub's catalogue."""
        known = self.known_voices(language) if self._asked_the_hub else super().voices(language)
        self._asked_the_hub = True
        return known

    def submit_once(
        self, inputs: Sequence[Input], *, batch: str, **options: Unpack[SubmitValues]
    ) -> Submission:
        """Submit to a batch whose name stands for these inputs, unless that was done before.

        A repeat changes nothing, since the batch's jobs may have been edited or cancelled since.
        """
        if not self.monitor.has_batch(batch):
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

    def _find_local_models(self, voices: Collection[str]) -> Mapping[str, str]:
        """Return no models, since a request goes by the workers' and not by this host's files."""
        return {}
