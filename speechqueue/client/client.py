"""The public client: submit, render, wait, query, fetch and manage.

Reading, text and export are imported by the methods that need them. That keeps the other methods
quick to start, and lets `render` start its worker before those imports rather than after.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from speechqueue.client.publishing import Publishing
from speechqueue.client.rendering import Renderer, Report
from speechqueue.domain.errors import InputError
from speechqueue.domain.options import (
    ExportValues,
    PathLike,
    RenderValues,
    SubmitValues,
    WorkerValues,
)
from speechqueue.domain.reports.results import Deletion, Filter, Group, GroupBy, Result
from speechqueue.domain.reports.review import RareWord, SegmentReview
from speechqueue.domain.reports.status import BatchStatus, Status
from speechqueue.domain.wording import count, some_of
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting.previews import Preview, preview_job
from speechqueue.jobs.submitting.submitter import Submission, SubmitPolicy, Submitter, log_warnings
from speechqueue.jobs.watching.status import read_status
from speechqueue.jobs.watching.waiting import OnProgress, wait_for
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.reports import results, tracks
from speechqueue.storage.review import decisions, listing

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from speechqueue.domain.jobs import Draft
    from speechqueue.domain.reports.compaction import Compaction
    from speechqueue.domain.voices import VoiceInfo
    from speechqueue.jobs.inputs.reader import Input
    from speechqueue.jobs.output.exporter import Exported

log = logging.getLogger(__name__)


class Client(Publishing):
    """Submits texts, waits for them, and fetches results and audio.

    URLs that are not given come from the environment. Threads may share one client.
    """

    def __init__(self, database_url: str | None = None, broker_url: str | None = None) -> None:
        self._settings = Settings.load(database_url=database_url, broker_url=broker_url)
        self._db = Database(self._settings.database_url)
        self._submitter = Submitter(self._db, self._settings.broker_url, self._find_local_models)
        self._renderer = Renderer(self._settings, self._db, self._submitter)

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
        add: bool = False,
        replace: bool = False,
        ask: bool = False,
        **options: Unpack[SubmitValues],
    ) -> Submission:
        """Queue texts, files or requests: all of them, or with an `InputError` none.

        In a named batch, an unchanged job is left alone and a changed one is rendered again. Jobs
        that the submission lacks are dropped with `replace`, and kept with `add`. With neither they
        are kept, or with `ask` raise `LeftoversError`, but a file that we number replaces its own.
        """
        policy = SubmitPolicy(add, replace, ask)
        return self._submitter.submit(self._draft(inputs, options), batch, policy)

    def dry_run(
        self,
        inputs: Input | Iterable[Input],
        *,
        batch: str | None = None,
        add: bool = False,
        replace: bool = False,
        **options: Unpack[SubmitValues],
    ) -> list[Preview]:
        """Check a submission and show its segments as they would be spoken. Nothing is queued."""
        checked = self._draft(inputs, options)
        with self._submitter.preview(checked, batch, SubmitPolicy(add, replace)) as revision:
            if dropped := list(revision.dropped):
                log.warning("%s would be dropped: %s", count(len(dropped), "job"), some_of(dropped))
        log_warnings(checked.warnings)
        return list(map(preview_job, revision.jobs))

    def rare_words(
        self,
        inputs: Input | Iterable[Input],
        *,
        config: PathLike | None = None,
        **options: Unpack[SubmitValues],
    ) -> list[RareWord]:
        """List a submission's names and unknown words, with their phonemes. Nothing is queued.

        This loads the voice's phonemiser, so a configured voice needs its `config` here.
        """
        from speechqueue.workers.config import load_config
        from speechqueue.workers.rare_words import list_rare_words

        path = config or self._settings.config
        worker_config = load_config(Path(path) if path else None)
        return list_rare_words(self._db, worker_config, self._draft(inputs, options).jobs)

    def edit(self, batch: str, id: str, text: str, *, segment: int | None = None) -> Submission:
        """Submit a job's corrected text, with the options, lexicon, title and place that it had.

        With `segment`, the text takes the place of that one's alone.
        """
        from speechqueue.jobs.submitting.editing import draft_edit

        edited = draft_edit(self._db, batch, id, text, segment)
        return self._submitter.submit(edited, batch, SubmitPolicy(add=True))

    def review(
        self, batch: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[SegmentReview]:
        """List the segments that were taken again and not yet accepted, then suspects by score."""
        return listing.list_segments(self._db, batch, limit, offset)

    def segment(self, batch: str, id: str, segment: int | None = None) -> SegmentReview:
        """Return a segment with its takes. They count from 1, and a job of one needs no number."""
        return listing.read_segment(self._db, batch, id, segment)

    def retake(
        self,
        batch: str,
        id: str,
        segment: int | None = None,
        *,
        take: int | None = None,
        wait: bool = True,
        **options: Unpack[WorkerValues],
    ) -> SegmentReview:
        """Render a segment another way, or go back to an earlier `take`. Later jobs keep to that.

        With no broker, a worker runs until the job has ended, unless `wait` is false.
        """
        found = self.segment(batch, id, segment)
        if wait:
            self._renderer.retake(found, take, options)
        else:
            self._submitter.retake(batch, id, found.segment, take)
        return self.segment(batch, id, segment)

    def accept(self, batch: str, id: str, segment: int | None = None) -> SegmentReview:
        """Keep a segment's take, so that it is not suspect, now or when it is submitted again."""
        decisions.accept(self._db, batch, id, self.segment(batch, id, segment).segment)
        return self.segment(batch, id, segment)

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
        add: bool = False,
        replace: bool = False,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[SubmitValues],
    ) -> Report:
        """Submit, and wait for the batch. If it is cut off, the same call waits for that batch."""
        policy, checked = SubmitPolicy(add, replace), self._draft(inputs, options)
        with self._submitter.submit_resumably(checked, batch, policy) as submission:
            status = self.wait(submission.batch, timeout, on_progress=on_progress)
        suspects = listing.count_suspects(self._db, submission.batch)
        return Report(submission.batch, submission, status, None, suspects)

    def render(
        self,
        inputs: Input | Iterable[Input],
        out: PathLike | None = None,
        *,
        batch: str | None = None,
        add: bool = False,
        replace: bool = False,
        overwrite: bool = False,
        on_progress: OnProgress | None = None,
        **options: Unpack[RenderValues],
    ) -> Report:
        """Submit, wait, and export to `out`. With no broker, a worker runs for this batch alone.

        If it is cut off, the same call goes on where it stopped. Jobs of the batch that the inputs
        lack need `add` or `replace`, and files in `out` that are not ours need `overwrite`.
        """

        draft, policy = partial(self._draft, inputs), SubmitPolicy(add, replace, ask=True)
        return self._renderer.run(draft, out, overwrite, batch, policy, on_progress, options)

    def compare(
        self,
        inputs: Input | Iterable[Input],
        out: PathLike | None = None,
        *,
        plans: Sequence[str] | None = None,
        modes: Sequence[str] | None = None,
        workers: Sequence[str] | None = None,
        repeat: int = 3,
        batch: str | None = None,
        add: bool = False,
        replace: bool = False,
        overwrite: bool = False,
        on_progress: OnProgress | None = None,
        **options: Unpack[RenderValues],
    ) -> Report:
        """Decode one text's frames with each plan (by default all the voice's) in each mode.

        Each of the named `workers` does so. Then each job is timed `repeat` times, one run at a
        time, and the report's `comparison` has the figures and the best plans.
        """
        from speechqueue.client.comparing import compare
        from speechqueue.jobs.submitting.comparison import draft_comparison

        draft, policy = (
            partial(draft_comparison, self._db, inputs, plans, modes),
            SubmitPolicy(add, replace),
        )
        names = [workers] if isinstance(workers, str) else list(workers or ())
        return compare(
            self._renderer,
            draft,
            names,
            repeat,
            out,
            overwrite,
            batch,
            policy,
            on_progress,
            options,
        )

    def status(self, batch: str | None = None) -> Status:
        """Return counts, ETAs and workers, for one batch or for the unfinished and recent ones."""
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
        """Yield one row a job, as submitted or by the column `sort` (`-rtf`: slowest first)."""
        return results.read(self._db, batch, which, sort, limit, offset)

    def groups(self, by: GroupBy, batch: str | None = None, **which: Unpack[Filter]) -> list[Group]:
        """Return counts, RTF and the lowest SNR for each plan, worker, voice or decode function."""
        return results.group(self._db, batch, which, by)

    def audio(
        self,
        batch: str,
        id: str,
        format: str = "wav",
        *,
        sample_rate: int | None = None,
        loudness: float | None = None,
        segment: int | None = None,
        take: int | None = None,
    ) -> bytes:
        """Return the bytes of an audio file: a done job, one segment, or one of its takes."""
        from speechqueue.jobs.output.audio.encoding import encode
        from speechqueue.jobs.output.audio.formats import ExportOptions

        options = ExportOptions.parse(
            {"format": format, "sample_rate": sample_rate, "loudness": loudness}
        )
        return b"".join(encode(tracks.read_part(self._db, batch, id, segment, take), options))

    def samples(self, batch: str, id: str) -> NDArray[np.int16]:
        """Return a done job's samples, pauses included, at the `sample_rate` of its result."""
        import numpy as np

        from speechqueue.jobs.output.audio.pcm import track_pcm

        pcm = bytearray()
        for chunk in track_pcm(tracks.read_track(self._db, batch, id)):
            pcm += chunk
        return np.frombuffer(pcm, "<i2")

    def export(
        self,
        batch: str,
        out: PathLike,
        *,
        overwrite: bool = False,
        on_progress: Callable[[float, float], None] | None = None,
        **options: Unpack[ExportValues],
    ) -> Exported:
        """Write each done job as `<id>.<format>`, and `results.csv`. Current files are skipped.

        A file that no export wrote, or that has been changed since, is an `InputError` unless
        `overwrite` is set. `on_progress` gets the seconds of audio written, and their total.
        """
        from speechqueue.jobs.output.audio.formats import ExportOptions
        from speechqueue.jobs.output.batch import BatchExport

        export = BatchExport(self._db, batch, Path(out), ExportOptions.parse(options), overwrite)
        export.check()
        return export.finish(on_progress)

    def cancel(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Cancel the batch's unfinished jobs, or those among `ids`. Returns how many."""
        return batches.cancel(self._db, batch, ids)

    def retry(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Queue failed and cancelled jobs again. Returns how many."""
        return self._submitter.retry(batch, ids)

    def delete(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Delete the batch or some of its jobs. Returns how many. Clips stay until `prune`."""
        return self.purge(batch, ids).deleted

    def delete_finished(self, older_than: timedelta, match: str | None = None) -> int:
        """Delete the batches that finished that long ago or more. Returns how many jobs.

        With the glob `match`, only those whose names fit it. Clips stay until `prune`.
        """
        deleter = Deleter(self._db)
        deleter.delete_batches(match, older_than)
        return deleter.deletion.deleted

    def prune(self, older_than: timedelta) -> int:
        """Free the clips of that age or more that no job uses. Returns how many."""
        return self.purge(older_than=older_than).clips_freed

    def purge(
        self,
        batch: str | None = None,
        ids: Sequence[str] | None = None,
        *,
        match: str | None = None,
        finished: bool = False,
        older_than: timedelta | None = None,
        free_audio: bool = False,
        dry_run: bool = False,
    ) -> Deletion:
        """Delete as `speechqueue delete` does, and return what went, or with `dry_run` what would.

        Delete a `batch` or its `ids`; or the batches whose names fit the glob `match`; or all that
        are `finished`. `older_than` narrows those two to batches that finished that long ago, and
        then frees the clips of that age that no job uses. `free_audio` frees the deleted jobs' own
        clips at once, but for those that another job uses.
        """
        if batch is not None and (finished or match is not None):
            raise InputError("--finished and --match go over all batches; leave out the batch")
        if finished and older_than is None:
            raise InputError("--finished needs --older-than")
        if batch is None and (ids is not None or (match is None and older_than is None)):
            raise InputError("name a batch, or give --match or --older-than")
        deleter = Deleter(self._db, dry_run, free_audio)
        if batch is not None:
            deleter.delete(batch, ids)
        elif finished or match is not None:
            deleter.delete_batches(match, older_than)
        if older_than is not None:
            deleter.free_clips(older_than)
            if not dry_run:
                voices.free_unused_recordings(self._db)
        return deleter.deletion

    def compact(self) -> Compaction:
        """Compress old clips, and give the database's free space back to the disk.

        It needs spare disk for a copy of what is kept. Workers wait meanwhile, and lose nothing.
        """
        from speechqueue.storage.compaction import compact

        return compact(self._db)

    def voices(self, language: str | None = None) -> list[VoiceInfo]:
        """List the hub's voices, those that workers have offered, and those that were added."""
        from speechqueue.jobs.voices.catalogue import CatalogueError, list_voices, load_catalogue

        try:
            load_catalogue(self._db)
        except CatalogueError as error:
            log.warning("%s, so its voices may be missing", error)
        return list_voices(self._db, language)

    def add_voice(
        self,
        name: str,
        model: PathLike,
        reference: PathLike | bytes | None = None,
        transcript: str | None = None,
        *,
        description: str | None = None,
    ) -> VoiceInfo:
        """Name a model (hub name, path or known voice), with a recording or a description."""
        from speechqueue.jobs.voices.catalogue import describe_voice
        from speechqueue.workers.voices import add_voice

        recording = (
            reference if reference is None or isinstance(reference, bytes) else Path(reference)
        )
        voice = add_voice(self._db, name, os.fspath(model), recording, transcript, description)
        return describe_voice(voice)

    def _draft(self, inputs: Input | Iterable[Input], values: SubmitValues) -> Draft:
        from speechqueue.jobs.submitting.drafting import draft

        return draft(self._db, inputs, values)

    def _find_local_models(self, voices: Collection[str]) -> Mapping[str, str]:
        from speechqueue.workers.config import load_config
        from speechqueue.workers.voices import digest_models, find_models

        try:
            config = load_config(self._settings.config)
        except InputError as error:  # It is the workers' file, which a producer need not have.
            log.info("%s", error)
            return {}
        return digest_models(find_models(self._db, config, voices))
