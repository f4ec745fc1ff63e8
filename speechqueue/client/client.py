"""The public client: submit, render, wait, query, fetch and manage.

Reading, text and export are imported by the methods that need them. That keeps the other methods
quick to start, and lets `render` start its worker before those imports rather than after.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from speechqueue.client.backends import Purge
from speechqueue.client.publishing import Publishing
from speechqueue.client.rendering import Renderer, Report, pop_options
from speechqueue.client.submitting import log_warnings, logged, submit_resumably
from speechqueue.domain.clips import Track
from speechqueue.domain.errors import InputError
from speechqueue.domain.options import (
    ExportValues,
    PathLike,
    RenderValues,
    SoundValues,
    SubmitValues,
    WorkerValues,
)
from speechqueue.domain.reports.exports import Exported
from speechqueue.domain.reports.results import (
    Deletion,
    Filter,
    Group,
    GroupBy,
    Result,
    check_filter,
)
from speechqueue.domain.reports.review import RareWord, SegmentReview
from speechqueue.domain.reports.status import BatchStatus, Status
from speechqueue.domain.submissions import Cases, Submission, SubmitPolicy
from speechqueue.domain.wording import count, some_of
from speechqueue.jobs.library import track_opener
from speechqueue.jobs.remote import find_remote
from speechqueue.jobs.submitting.previews import Preview
from speechqueue.jobs.watching.waiting import OnProgress, wait_for

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from speechqueue.domain.reports.compaction import Compaction
    from speechqueue.domain.voices import VoiceInfo
    from speechqueue.jobs.inputs.files import Input

log = logging.getLogger(__name__)


class ChosenExportValues(ExportValues, Filter, total=False):
    """The keywords of `Client.export`: its options, and the filters of `results`."""


class Client(Publishing):
    """Submits texts, waits for them, and fetches results and audio.

    It works on a database, or through the server at `url`. What is not given comes from the
    environment, where a database wins over a server. Threads may share one client.
    """

    def __init__(
        self,
        database_url: str | None = None,
        broker_url: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
    ) -> None:
        if remote := find_remote(url, token, names_queue=bool(database_url or broker_url)):
            from speechqueue.client.backends.http.backend import HttpBackend

            self._backend, self._local = HttpBackend(remote), None
        else:
            from speechqueue.client.backends.local import LocalBackend
            from speechqueue.jobs.settings import Settings

            settings = Settings.load(database_url=database_url, broker_url=broker_url)
            self._backend = self._local = LocalBackend(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. The client can still be used, and then opens new ones."""
        self._backend.close()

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
        return logged(self._backend.submit(self._draft(inputs, options), batch, policy))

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
        policy = SubmitPolicy(add, replace)
        found = self._backend.dry_run(self._draft(inputs, options), batch, policy)
        if dropped := found.dropped:
            log.warning("%s would be dropped: %s", count(len(dropped), "job"), some_of(dropped))
        log_warnings(found.warnings)
        return list(found.jobs)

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
        return self._backend.rare_words(self._draft(inputs, options), config)

    def edit(self, batch: str, id: str, text: str, *, segment: int | None = None) -> Submission:
        """Submit a job's corrected text, with the options, lexicon, title and place that it had.

        With `segment`, the text takes the place of that one's alone.
        """
        return logged(self._backend.edit(batch, id, text, segment))

    def review(
        self, batch: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[SegmentReview]:
        """List the segments that were taken again and not yet accepted, then suspects by score."""
        return self._backend.review(batch, limit, offset)

    def segment(self, batch: str, id: str, segment: int | None = None) -> SegmentReview:
        """Return a segment with its takes. They count from 1, and a job of one needs no number."""
        return self._backend.segment(batch, id, segment)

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
            log_warnings(self._backend.retake(batch, id, found.segment, take).warnings)
        return self.segment(batch, id, segment)

    def accept(self, batch: str, id: str, segment: int | None = None) -> SegmentReview:
        """Keep a segment's take, so that it is not suspect, now or when it is submitted again."""
        self._backend.accept(batch, id, self.segment(batch, id, segment).segment)
        return self.segment(batch, id, segment)

    def wait(
        self, batch: str, timeout: float | None = None, *, on_progress: OnProgress | None = None
    ) -> BatchStatus:
        """Wait until no job of the batch is queued or running, or raise `WaitTimeoutError`."""
        return wait_for(self._backend, batch, timeout=timeout, on_progress=on_progress)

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
        with submit_resumably(self._backend, checked, batch, policy) as submission:
            status = self.wait(submission.batch, timeout, on_progress=on_progress)
        suspects = self._backend.count_suspects(submission.batch)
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
        return self._renderer.run(
            draft, batch, on_progress, options, out=out, overwrite=overwrite, policy=policy
        )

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

        cases = Cases(*(_listed(names) or [] for names in (plans, modes, workers)))
        draft = partial(self._backend.draft, inputs, cases=cases)
        policy = SubmitPolicy(add, replace)
        render = partial(self._renderer.run, out=out, overwrite=overwrite, policy=policy)
        return compare(self._renderer, render, draft, cases, repeat, batch, on_progress, options)

    def status(self, batch: str | None = None) -> Status:
        """Return counts, ETAs and workers, for one batch or for the unfinished and recent ones."""
        return self._backend.status(batch, None)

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
        return self._backend.results(batch, check_filter(which), sort, limit, offset)

    def groups(self, by: GroupBy, batch: str | None = None, **which: Unpack[Filter]) -> list[Group]:
        """Return counts, RTF and the lowest SNR for each plan, worker, voice or decode function."""
        return self._backend.groups(by, batch, check_filter(which))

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
        **sound: Unpack[SoundValues],
    ) -> bytes:
        """Return the bytes of an audio file: a done job, one segment, or one of its takes.

        A loudness, peak or preset that cannot be met is an `InputError`.
        """
        from speechqueue.jobs.output.audio.encoding import encode
        from speechqueue.jobs.output.audio.formats import ExportOptions

        options = ExportOptions.parse(
            {"format": format, "sample_rate": sample_rate, "loudness": loudness, **sound}
        )
        return b"".join(encode(self._open_track(batch, id, segment, take), options))

    def samples(self, batch: str, id: str) -> NDArray[np.int16]:
        """Return a done job's samples, pauses included, at the `sample_rate` of its result."""
        import numpy as np

        from speechqueue.jobs.output.audio.pcm import track_pcm

        pcm = bytearray()
        for chunk in track_pcm(self._open_track(batch, id)):
            pcm += chunk
        return np.frombuffer(pcm, "<i2")

    def export(
        self,
        batch: str,
        out: PathLike,
        ids: Sequence[str] | None = None,
        *,
        overwrite: bool = False,
        on_progress: Callable[[float, float], None] | None = None,
        **options: Unpack[ChosenExportValues],
    ) -> Exported:
        """Write each done job as `<id>.<format>`, and `results.csv`. Current files are skipped.

        `ids` and the filters of `results` choose among the jobs. A file that no export wrote, or
        that has been changed since, is an `InputError` unless `overwrite` is set. `on_progress`
        gets the seconds of audio written, and their total.
        """
        from speechqueue.jobs.output.batch import BatchExport, choose
        from speechqueue.jobs.output.options import FolderOptions

        values: Any = dict(options)
        which = check_filter(pop_options(values, Filter))
        checked = FolderOptions.from_values(values)
        chosen = choose(self._backend, batch, _listed(ids), which)
        export = BatchExport(self._backend, batch, Path(out), checked, overwrite, chosen)
        export.check()
        return export.finish(on_progress)

    def cancel(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Cancel the batch's unfinished jobs, or those among `ids`. Returns how many."""
        return self._backend.cancel(batch, _listed(ids))

    def retry(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Queue failed and cancelled jobs again. Returns how many."""
        retried = self._backend.retry(batch, _listed(ids))
        log_warnings(retried.warnings)
        return retried.jobs

    def delete(self, batch: str, ids: Sequence[str] | None = None) -> int:
        """Delete the batch or some of its jobs. Returns how many. Clips stay until `prune`."""
        return self.purge(batch, ids).deleted

    def delete_finished(self, older_than: timedelta, match: str | None = None) -> int:
        """Delete the batches that finished that long ago or more. Returns how many jobs.

        With the glob `match`, only those whose names fit it. Clips stay until `prune`.
        """
        what = Purge(match=match, finished=True, older_than=older_than, frees_old_clips=False)
        return self._backend.purge(what).deleted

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
        return self._backend.purge(
            Purge(batch, _listed(ids), match, finished, older_than, free_audio, dry_run)
        )

    def compact(self) -> Compaction:
        """Compress old clips, and give the database's free space back to the disk.

        It needs spare disk for a copy of what is kept. Workers wait meanwhile, and lose nothing.
        """
        from speechqueue.storage.compaction import compact

        return compact(self._db)

    def voices(self, language: str | None = None) -> list[VoiceInfo]:
        """List the hub's voices, those that workers have offered, and those that were added."""
        found = self._backend.voices(language)
        log_warnings(found.warnings)
        return list(found.voices)

    def add_voice(
        self,
        name: str,
        model: PathLike,
        reference: PathLike | bytes | None = None,
        transcript: str | None = None,
        *,
        description: str | None = None,
    ) -> VoiceInfo:
        """Name a model (hub name, path or known voice), with a recording or a description.

        Through a server, the model must be a voice that workers already offer.
        """
        recording = (
            reference if reference is None or isinstance(reference, bytes) else Path(reference)
        )
        return self._backend.add_voice(name, os.fspath(model), recording, transcript, description)

    @property
    def _renderer(self) -> Renderer:
        return Renderer(self._backend, self._local)

    def _draft(self, inputs: Input | Iterable[Input], values: SubmitValues) -> Any:
        return self._backend.draft(inputs, values, None)

    def _open_track(
        self, batch: str, id: str, segment: int | None = None, take: int | None = None
    ) -> Track:
        if segment is None:
            if take is not None:
                raise InputError("a take belongs to one segment; say which")
            return track_opener(self._backend)(self._backend.find_track(batch, id))
        found = self._backend.segment_audio(batch, id, segment, take)
        clip, only = found.clip, [(found.segment, found.clip)]
        samples = clip.samples + sum(found.segment.pauses(clip.sample_rate))
        return Track(id, found.title, clip.sample_rate, samples, str(clip.id), only.__iter__)


def _listed(names: Sequence[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)
