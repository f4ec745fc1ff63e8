"""The back end that asks a server. It opens no database, and encodes audio on its own machine."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

from speechqueue.client.backends import Backend, DraftT
from speechqueue.client.backends.http.connection import Connection, InterruptedRequestError, Outage
from speechqueue.client.backends.http.frames import read_frames, write_frame
from speechqueue.client.backends.http.protocol import Call
from speechqueue.domain.clips import StoredTrack
from speechqueue.domain.errors import InputError
from speechqueue.domain.options import PathLike, SubmitValues
from speechqueue.domain.reports.results import Filter, Result
from speechqueue.domain.reports.review import RareWord
from speechqueue.domain.submissions import Cases
from speechqueue.domain.voices import VoiceInfo
from speechqueue.jobs.remote import Remote
from speechqueue.storage.db.clip_rows import SegmentRow

if TYPE_CHECKING:
    from speechqueue.client.backends.http.drafts import PackedDraft
    from speechqueue.jobs.inputs.files import Input

_P = ParamSpec("_P")
_ResultT = TypeVar("_ResultT")

_RESULTS_PER_CALL = 500
_SPOOL_MEMORY_BYTES = 1 << 22

CALLS: dict[str, Call[Any, Any]] = {}
"""All that a server does for a client, but for streaming audio. `_call` adds each."""


def _call(
    method: Callable[Concatenate[Any, _P], _ResultT], **how: bool
) -> Callable[Concatenate[HttpBackend, _P], _ResultT]:
    """Make a method that has the server call its own of that name."""
    call = CALLS[method.__name__] = Call[Any, _ResultT](method, **how)

    def send(self: HttpBackend, /, *given: _P.args, **named: _P.kwargs) -> _ResultT:
        return self._connection.call(call, dict(zip(call.parameters, given, strict=False)) | named)

    return send


class _Narrowed(Protocol):
    """The calls that differ from the back end's methods, as they take no path or come in steps."""

    def find_results(
        self, batch: str | None, which: Filter, sort: str | None, limit: int | None, offset: int
    ) -> list[int]: ...

    def fetch_results(self, keys: Sequence[int]) -> list[Result]: ...

    def rare_words(self, draft: DraftT, config: None) -> list[RareWord]: ...

    def add_voice(
        self,
        name: str,
        model: str,
        recording: bytes | None,
        transcript: str | None,
        description: str | None,
    ) -> VoiceInfo: ...


class HttpBackend:
    def __init__(self, remote: Remote) -> None:
        self._connection = Connection(remote)
        self.outage_seconds = remote.retry_seconds

    outline = _call(Backend.outline, is_slow=True)
    dry_run = _call(Backend.dry_run, is_slow=True)
    submit = _call(Backend.submit, changes=True, is_slow=True)
    submit_resumably = _call(Backend.submit_resumably, changes=True, is_slow=True)
    submit_runs = _call(Backend.submit_runs, changes=True, is_slow=True)
    edit = _call(Backend.edit, changes=True, is_slow=True)
    cancel = _call(Backend.cancel, changes=True, is_slow=True)
    retry = _call(Backend.retry, changes=True, is_slow=True)
    purge = _call(Backend.purge, changes=True, is_slow=True)
    retake = _call(Backend.retake, changes=True)
    accept = _call(Backend.accept, changes=True)

    list_waiters = _call(Backend.list_waiters)
    release = _call(Backend.release, retries=False)  # Ctrl-C must not wait out an outage.

    status = _call(Backend.status)
    poll = _call(Backend.poll, retries=False)
    workers = _call(Backend.workers)
    groups = _call(Backend.groups, is_slow=True)
    review = _call(Backend.review)
    segment = _call(Backend.segment)
    count_suspects = _call(Backend.count_suspects)
    voices = _call(Backend.voices)
    publications = _call(Backend.publications)
    find_names = _call(Backend.find_names, retries=False)

    read_batch = _call(Backend.read_batch)
    read_dropped = _call(Backend.read_dropped)
    list_tracks = _call(Backend.list_tracks)
    find_track = _call(Backend.find_track)
    find_twins = _call(Backend.find_twins, is_slow=True)
    read_progress = _call(Backend.read_progress)
    read_clip_ids = _call(Backend.read_clip_ids)
    segment_audio = _call(Backend.segment_audio)

    _find_results = _call(_Narrowed.find_results, is_slow=True)
    _fetch_results = _call(_Narrowed.fetch_results)
    _rare_words = _call(_Narrowed.rare_words, is_slow=True)
    _add_voice = _call(_Narrowed.add_voice, changes=True)

    def close(self) -> None:
        self._connection.close()

    def draft(
        self, inputs: Input | Iterable[Input], values: SubmitValues, cases: Cases | None
    ) -> PackedDraft:
        from speechqueue.client.backends.http.drafts import pack

        return pack(inputs, values, cases)

    def rare_words(self, draft: PackedDraft, config: PathLike | None) -> list[RareWord]:
        if config:
            raise InputError("a server reads the words with its own configuration; drop --config")
        return self._rare_words(draft, None)

    def add_voice(
        self,
        name: str,
        model: str,
        recording: Path | bytes | None,
        transcript: str | None,
        description: str | None,
    ) -> VoiceInfo:
        if isinstance(recording, Path):
            from speechqueue.jobs.voices.cloning import read_recording

            read_recording(recording, transcript)  # So a bad one is refused by name, and unsent.
            recording = recording.read_bytes()
        return self._add_voice(name, model, recording, transcript, description)

    def results(
        self, batch: str | None, which: Filter, sort: str | None, limit: int | None, offset: int
    ) -> Iterator[Result]:
        keys = self._find_results(batch, which, sort, limit, offset)
        starts = range(0, len(keys), _RESULTS_PER_CALL)
        pages = (self._fetch_results(keys[start : start + _RESULTS_PER_CALL]) for start in starts)
        return (row for page in pages for row in page)

    def read_rows(self, job_key: int, start: int, stop: int) -> Iterator[SegmentRow]:
        """Download segments. If that is cut off, it goes on after the last that came whole."""
        outage = Outage(self._connection.remote.url, self.outage_seconds)
        while start < stop:
            try:
                span = {"job_key": job_key, "start": start, "stop": stop}
                with self._connection.stream("read_rows", span) as read:
                    for row in read_frames(read):
                        start += 1
                        outage.end()
                        yield row
                return
            except InterruptedRequestError as error:
                outage.pause(error)

    def track_reader(self) -> Callable[[StoredTrack], Iterator[SegmentRow]]:
        return _TrackReader(self).read


class _TrackReader:
    """Keeps the last track in a temporary file, so that several passes download it once."""

    def __init__(self, backend: HttpBackend) -> None:
        self._backend = backend
        self._last: _Spool | None = None

    def read(self, track: StoredTrack) -> Iterator[SegmentRow]:
        if self._last and self._last.track == track:
            yield from self._last.read()
            return
        self._last, spool = None, _Spool(track)
        for row in self._backend.read_rows(track.job_key, 0, track.segments):
            spool.add(row)
            yield row
        self._last = spool


class _Spool:
    def __init__(self, track: StoredTrack) -> None:
        self.track = track
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, row: SegmentRow) -> None:
        self._file.write(write_frame(row))

    def read(self) -> Iterator[SegmentRow]:
        position = 0

        def read(size: int) -> bytes:
            nonlocal position
            self._file.seek(position, os.SEEK_SET)  # Another pass may have moved it.
            position += len(part := self._file.read(size))
            return part

        return read_frames(read)
