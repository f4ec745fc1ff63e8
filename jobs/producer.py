"""The producer's side of the queue: submit, wait, query, fetch and manage.

Reading, text and export are imported by the methods that need them. That keeps the other methods
quick to start, and lets `render` start its worker before those imports rather than after.
"""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from speechqueue.jobs import resuming
from speechqueue.jobs.keywords import ExportValues, PathLike, SubmitValues
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.status import BatchStatus, Status, read_status, read_workers
from speechqueue.jobs.waiting import OnProgress, wait_for
from speechqueue.storage import batches, clips, lanes, results, submissions, tracks, voices
from speechqueue.storage.database import Database
from speechqueue.storage.errors import DatabaseError
from speechqueue.storage.results import Filter, Group, GroupBy, Result

if TYPE_CHECKING:
    import numpy as np
    from celery import Celery
    from numpy.typing import NDArray

    from speechqueue.jobs.catalogue import VoiceInfo
    from speechqueue.jobs.export import Exported
    from speechqueue.jobs.submission import Draft, Input

log = logging.getLogger(__name__)

_WARNINGS_LOGGED = 10


@dataclass(frozen=True)
class Submission:
    """What a submission did to its batch. Its `jobs` are those added, changed and unchanged."""

    batch: str
    jobs: int
    added: int
    changed: int
    """Jobs that the batch had under the same id, and that are rendered again."""
    unchanged: int
    segments: int
    warnings: Sequence[str]


@dataclass(frozen=True)
class Preview:
    """A job as it would be spoken."""

    id: str
    text: str
    segments: Sequence[str]
    warnings: Sequence[str]


@dataclass(frozen=True)
class Report:
    """How a submission that was waited for ended. Jobs that could not run are still queued."""

    batch: str
    submission: Submission
    status: BatchStatus
    exported: Exported | None
    """None if there was no folder to export to."""


class Producer:
    """All that needs only the database and the broker."""

    def __init__(self, database_url: str | None = None, broker_url: str | None = None) -> None:
        self._settings = Settings.load(database_url=database_url, broker_url=broker_url)
        self._db = Database(self._settings.database_url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. The client can still be used, and then opens new ones."""
        self._db.close()

    def submit(
        self,
        inputs: Input | Iterable[Input],
        *,
        batch: str | None = None,
        **options: Unpack[SubmitValues],
    ) -> Submission:
        """Queue texts, files or requests: all of them, or with an `InputError` none.

        In a named batch, an unchanged id is left alone and a changed one is rendered again.
        """
        return self._queue(self._draft(inputs, options), batch)

    def dry_run(
        self, inputs: Input | Iterable[Input], **options: Unpack[SubmitValues]
    ) -> list[Preview]:
        """Check a submission and show its segments as they would be spoken. Nothing is queued."""
        checked = self._draft(inputs, options)
        _log_warnings(checked.warnings)
        return [
            Preview(j.name, j.text, [s.spoken for s in j.segments], j.warnings)
            for j in checked.jobs
        ]

    def wait(
        self, batch: str, timeout: float | None = None, *, on_progress: OnProgress | None = None
    ) -> BatchStatus:
        """Wait until no job of the batch is queued or running, or raise `WaitTimeoutError`."""
        return wait_for(self._db, batch, timeout=timeout, on_progress=on_progress)

    def submit_and_wait(
        self,
        inputs: Input | Iterable[Input],
        *,
        batch: str | None = None,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[SubmitValues],
    ) -> Report:
        """Both in one. If it is cut off, the same call waits for the same batch."""
        with self._queue_resumably(self._draft(inputs, options), batch) as submission:
            status = self.wait(submission.batch, timeout, on_progress=on_progress)
        return Report(submission.batch, submission, status, exported=None)

    def status(self, batch: str | None = None) -> Status:
        """Counts, ETAs and workers: of one batch, or of those that are unfinished or recent."""
        return read_status(self._db, batch)

    def results(
        self,
        batch: str | None = None,
        *,
        sort: str | None = None,
        limit: int | None = None,
        offset: int = 0,
        **which: Unpack[Filter],
    ) -> Iterator[Result]:
        """One row a job, as submitted or by the column `sort` (`-rtf` puts the slowest first)."""
        return results.read(self._db, batch, which, sort, limit, offset)

    def groups(self, by: GroupBy, batch: str | None = None, **which: Unpack[Filter]) -> list[Group]:
        """Counts, RTF and the lowest SNR for each plan, worker, voice or decode function."""
        return results.group(self._db, batch, which, by)

    def audio(
        self,
        batch: str,
        id: str,
        format: str = "wav",
        *,
        sample_rate: int | None = None,
        loudness: float | None = None,
    ) -> bytes:
        """A done job as the bytes of an audio file."""
        from speechqueue.jobs.export import ExportOptions, encode

        options = ExportOptions.parse(
            {"format": format, "sample_rate": sample_rate, "loudness": loudness}
        )
        return b"".join(encode(tracks.read_track(self._db, batch, id), options))

    def samples(self, batch: str, id: str) -> NDArray[np.int16]:
        """A done job's samples, pauses included, at the `sample_rate` of its result."""
        import numpy as np

        from speechqueue.jobs.export.pcm import track_pcm

        pcm = bytearray()
        for chunk in track_pcm(tracks.read_track(self._db, batch, id)):
            pcm += chunk
        return np.frombuffer(pcm, "<i2")

    def export(
        self,
        batch: str,
        out: PathLike,
        *,
        on_progress: Callable[[float, float], None] | None = None,
        **options: Unpack[ExportValues],
    ) -> Exported:
        """Write each done job as `<id>.<format>`, and `results.csv`. Current files are skipped.

        `on_progress` gets the seconds of audio that are written, and their total.
        """
        from speechqueue.jobs.export import BatchExport, ExportOptions

        checked = ExportOptions.parse(options)
        return BatchExport(self._db, batch, Path(out), checked).finish(on_progress)

    def cancel(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Cancel the batch's unfinished jobs, or those among `ids`. Returns how many."""
        return batches.cancel(self._db, batch, ids)

    def retry(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Queue failed and cancelled jobs again. Returns how many."""
        count = batches.retry(self._db, batch, ids)
        _log_warnings(self._wake(batch))
        return count

    def delete(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Delete the batch or some of its jobs. Returns how many. Clips stay until `prune`."""
        return batches.delete(self._db, batch, ids)

    def delete_finished(self, older_than: timedelta) -> int:
        """Delete the batches that finished that long ago or more. Returns how many jobs."""
        return batches.delete_finished(self._db, older_than)

    def prune(self, older_than: timedelta) -> int:
        """Free the clips of that age or more that no job uses. Returns how many."""
        voices.free_unused_references(self._db)
        return clips.free_unused(self._db, older_than)

    def voices(self, language: str | None = None) -> list[VoiceInfo]:
        """Piper's hub voices, those that workers have offered, and those that were added."""
        from speechqueue.jobs.catalogue import CatalogueError, list_voices, load_catalogue

        try:
            load_catalogue(self._db)
        except CatalogueError as error:
            log.warning("%s, so its voices may be missing", error)
        return list_voices(self._db, language)

    def _draft(self, inputs: Input | Iterable[Input], values: SubmitValues) -> Draft:
        from speechqueue.jobs.submission import draft

        return draft(self._db, inputs, values)

    def _queue(self, checked: Draft, batch: str | None) -> Submission:
        from speechqueue.jobs.submission import check_fits_batch

        if batch is None:
            batch = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        else:
            check_fits_batch(self._db, checked, batch)
        if self._settings.broker_url:
            _ = self._celery  # A malformed URL is refused before anything is stored.
        counts = submissions.submit(self._db, batch, checked.jobs, checked.book)
        warnings = [*self._wake(batch), *checked.warnings]
        warnings += (f"{job.name}: {warning}" for job in checked.jobs for warning in job.warnings)
        _log_warnings(warnings)
        segments = sum(len(job.segments) for job in checked.jobs)
        return Submission(batch, len(checked.jobs), *counts, segments, warnings)

    @contextmanager
    def _queue_resumably(self, checked: Draft, batch: str | None) -> Iterator[Submission]:
        if batch is not None:
            yield self._queue(checked, batch)
            return
        key = resuming.resume_key(checked.jobs)
        submission = self._queue(checked, resuming.find_abandoned(self._db, key))
        with resuming.attending(self._db, submission.batch, key):
            yield submission

    @cached_property
    def _celery(self) -> Celery:
        from speechqueue.jobs.broker import make_app

        return make_app(self._settings.broker_url)

    def _wake(self, batch: str) -> list[str]:
        """Wake the batch's workers. They also look by themselves, so a failure only warns."""
        if not self._settings.broker_url:
            return []
        from speechqueue.jobs.broker import BrokerError, wake

        try:
            own = lanes.batch_lanes(self._db, batch)
            fleet = [
                w for w in read_workers(self._db) if w.state == "live" and any(map(w.serves, own))
            ]
            wake(self._celery, [worker.id for worker in fleet])
        except (BrokerError, DatabaseError) as error:
            return [f"{error}; the batch is stored, and starts when it is back"]
        return []


def _log_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings[:_WARNINGS_LOGGED]:
        log.warning("%s", warning)
    if len(warnings) > _WARNINGS_LOGGED:
        log.warning(
            "and %d more warnings, which the results hold", len(warnings) - _WARNINGS_LOGGED
        )
