"""The server's client: the public one, and the few things that only a server asks for."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from datetime import datetime
from typing import Self, Unpack

from speechqueue.client.backends import DryRun
from speechqueue.client.backends.served import ServedBackend
from speechqueue.client.client import Client
from speechqueue.domain.clips import Track
from speechqueue.domain.errors import SpeechQueueError
from speechqueue.domain.jobs import Ending, job_warnings
from speechqueue.domain.options import SubmitValues
from speechqueue.domain.reports.results import Filter, Result
from speechqueue.domain.reports.review import SegmentReview
from speechqueue.domain.submissions import Submission, SubmitPolicy
from speechqueue.domain.voices import VoiceInfo
from speechqueue.jobs.broker import ping
from speechqueue.jobs.inputs.files import Input
from speechqueue.jobs.live import BATCH_NAME, LiveJob
from speechqueue.jobs.output.archive import zip_batch
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.stored_book import StoredBook, read_book
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting.options import EndingOptions
from speechqueue.jobs.voice_names import VoiceNames, usual_voice
from speechqueue.jobs.voices.catalogue import list_voices
from speechqueue.jobs.watching.status import read_workers
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.reports import paging, tracks
from speechqueue.storage.reports.cursors import Page
from speechqueue.storage.reports.monitor import Monitor
from speechqueue.storage.review import listing
from speechqueue.storage.sessions import SessionStore
from speechqueue.storage.webhooks.outbox import Outbox
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.local import LocalWorker
from speechqueue.workers.voices import register_voices


class ServerClient(Client):
    def __init__(self, settings: Settings, aliases: Mapping[str, str]) -> None:
        """Make the client. `aliases` maps each name on OpenAI's route to a voice."""
        self._backend = self._local = self.backend = ServedBackend(settings)
        self._submitter = self.backend.submitter
        self.monitor, self.sessions = Monitor(self._db), SessionStore(self._db)
        self.outbox, self.expiry = Outbox(self._db), Expiry(self._db)
        self._speech_ending = Ending()
        self.has_broker = self._submitter.celery is not None
        self.voice_names = VoiceNames(self._db, aliases)

    def under_key(self, idempotency_key: str) -> Self:
        """Return a client for one change, which takes effect once however often it is made."""
        keyed = copy(self)
        keyed._backend = keyed._local = keyed.backend = self.backend.under_key(idempotency_key)
        return keyed

    def now(self) -> datetime:
        """Read the database's clock."""
        return self._db.now()

    def expire_speech(self, age: str) -> None:
        """Set the expiry of the speech route's batches, both earlier and later ones."""
        self._speech_ending = EndingOptions.parse({"expire": age}).ending
        self.expiry.set_age(BATCH_NAME, self._speech_ending.expire_after)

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

    def speak(self, text: str, name: str, speed: float, instructions: str | None) -> LiveJob:
        """Queue a live job, with the voice that a name on OpenAI's route stands for."""
        options = self.voice_names.choose(name, instructions)
        return LiveJob(
            self._submitter, self._db, text, {**options, "speed": speed}, self._speech_ending
        )

    def page_results(
        self,
        batch: str | None,
        which: Filter,
        sort: str | None,
        limit: int,
        offset: int,
        cursor: str | None,
    ) -> Page[Result]:
        return paging.read_page(self._db, batch, which, sort, limit, offset, cursor)

    def page_review(
        self, batch: str | None, limit: int, offset: int, cursor: str | None
    ) -> Page[SegmentReview]:
        return listing.page_segments(self._db, batch, limit, offset, cursor)

    def book(self, batch: str, *, partial: bool) -> StoredBook:
        return read_book(self._db, batch, partial=partial)

    def track(self, batch: str, id: str, from_sample: int = 0) -> Track:
        return tracks.read_track(self._db, batch, id, from_sample)

    def part(self, batch: str, id: str, segment: int | None, take: int | None) -> Track:
        return tracks.read_part(self._db, batch, id, segment, take)

    def count_suspects(self, batch: str | None = None) -> int:
        return listing.count_suspects(self._db, batch)

    def zip(self, batch: str, options: ExportOptions) -> Iterator[bytes]:
        return zip_batch(self._db, batch, options)

    def preview(
        self,
        inputs: Sequence[Input],
        *,
        batch: str | None = None,
        add: bool = False,
        replace: bool = False,
        **options: Unpack[SubmitValues],
    ) -> DryRun:
        """Do a dry run, and return what `dry_run` would only log as well."""
        return self.backend.dry_run(self._draft(inputs, options), batch, SubmitPolicy(add, replace))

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
