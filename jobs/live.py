"""A live job is one that somebody is waiting to hear: it goes first, and ends when they leave."""

import re
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, count

from speechqueue.domain.clips import SAMPLE_BYTES, Clip, Track
from speechqueue.domain.errors import NotFoundError, SpeechQueueError, UnavailableError
from speechqueue.domain.jobs import Ending
from speechqueue.domain.options import RequestOptions
from speechqueue.domain.reports.status import Waiting
from speechqueue.domain.segments import Segment
from speechqueue.domain.states import OPEN
from speechqueue.domain.submissions import SubmitPolicy
from speechqueue.jobs.database_library import DatabaseLibrary
from speechqueue.jobs.output.audio.encoding import encode, encode_stream
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.audio.pcm import joined
from speechqueue.jobs.output.growing import GrowingTrack
from speechqueue.jobs.request import Request
from speechqueue.jobs.submitting.drafting import draft_one
from speechqueue.jobs.submitting.submitter import Submitter, VoiceChangedError
from speechqueue.jobs.watching.status import read_status
from speechqueue.jobs.watching.waiting import LIVE_WAIT_SECONDS, GiveUpTimer
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches
from speechqueue.storage.reports import tracks

PRIORITY = 100
BATCH_NAME = re.compile(r"speech-[0-9]{8}-[0-9]{2}(-[0-9]+)?")

_HEADER_HOLDS_LENGTH = ("wav", "flac")
_POLL_SECONDS = 0.02, 0.25
_STATUS_EVERY_SECONDS = 0.5
_SILENCE_RATE = 24_000
_SILENCE_SAMPLES = _SILENCE_RATE // 4


class ListenerLeftError(SpeechQueueError):
    """Nobody is listening any more."""


def short_silence(format: str) -> Iterator[bytes]:
    """Yield what stands for a text with no words, in the form that `LiveJob.audio` would have."""
    clip = Clip(bytes(_SILENCE_SAMPLES * SAMPLE_BYTES), _SILENCE_RATE)
    if format not in _HEADER_HOLDS_LENGTH:
        return encode_stream([clip.pcm], clip.sample_rate, format)
    track = Track("", None, clip.sample_rate, clip.samples, "", [(Segment("", ""), clip)].__iter__)
    return encode(track, ExportOptions.parse({"format": format}))


class LiveJob:
    """Queues and streams a text. An hour's jobs share a batch, to keep other batches in view.

    If the voice's model changes, another batch begins, since nobody wants the earlier jobs again.
    A text with no words raises `NoWordsError`, once its voice and options have been checked.
    """

    def __init__(
        self,
        submitter: Submitter,
        db: Database,
        text: str,
        options: RequestOptions,
        ending: Ending,
    ):
        now = datetime.now(UTC)
        self.id = f"{now:%H%M%S}-{secrets.token_hex(4)}"
        fields = {**options, "text": text, "priority": PRIORITY}
        request = Request.parse({"id": self.id, "origin": "input", **fields})
        self._db, self._voice = db, request.voice
        self._listener_left = threading.Event()
        checked = replace(draft_one(db, request), ending=ending)
        for suffix in chain([""], (f"-{number}" for number in count(2))):
            self.batch = f"speech-{now:%Y%m%d-%H}{suffix}"
            with suppress(VoiceChangedError):
                submitter.submit(checked, self.batch, SubmitPolicy(keep_voices=True))
                break

    def audio(self, format: str) -> Iterator[bytes]:
        """Yield encoded audio as it renders, or at the end if the header must hold the length."""
        clips = self._read(GrowingTrack(DatabaseLibrary(self._db), self.batch, self.id))
        if format in _HEADER_HOLDS_LENGTH:
            deque(clips, maxlen=0)
            track = tracks.read_track(self._db, self.batch, self.id)
            yield from encode(track, ExportOptions.parse({"format": format}))
        else:
            first = next(clips)
            yield from encode_stream(joined(chain([first], clips)), first[1].sample_rate, format)

    def cancel(self) -> None:
        """Make `audio` stop waiting, and cancel what is left of the job. Any thread may do it."""
        self._listener_left.set()
        with suppress(NotFoundError):
            if tracks.read_progress(self._db, self.batch, self.id).state in OPEN:
                batches.cancel(self._db, self.batch, [self.id])

    def _read(self, track: GrowingTrack) -> Iterator[tuple[Segment, Clip]]:
        """Yield each segment and its clip once done, until the job ends or nobody can run it."""
        timer, started = GiveUpTimer(LIVE_WAIT_SECONDS), time.monotonic()
        checked_at = started - _STATUS_EVERY_SECONDS
        while True:
            for segment_and_clip in track.read_new():
                yield segment_and_clip
                timer = GiveUpTimer(LIVE_WAIT_SECONDS)
                started = checked_at = time.monotonic()
            if track.is_complete:
                return
            now = time.monotonic()
            if now - checked_at >= _STATUS_EVERY_SECONDS:
                checked_at = now
                waiting = self._waiting_reasons(queued=track.state == "queued")
                if timer.has_run_out(waiting):
                    raise UnavailableError(waiting[0].reason)
            # The longer it has waited, the less a quick answer is worth its queries.
            least, most = _POLL_SECONDS
            if self._listener_left.wait(min(least + (now - started) / 20, most)):
                raise ListenerLeftError("the client left")

    def _waiting_reasons(self, queued: bool) -> list[Waiting]:
        status = read_status(self._db, self.batch)
        if not queued and any(worker.state == "live" for worker in status.workers):
            return []
        return [wait for wait in status.batches[0].waiting if wait.voice == self._voice]
