"""The whole client: the producer's side, and the few things that need a worker's.

As in `Producer`, what is slow to import is imported by the methods that need it.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from speechqueue.client.producer import Producer, Report
from speechqueue.domain.errors import DatabaseError, InputError, SpeechQueueError
from speechqueue.jobs.keywords import (
    ExportValues,
    PathLike,
    RenderValues,
    SubmitValues,
    WorkerValues,
)
from speechqueue.jobs.submitting.submitter import Terms
from speechqueue.jobs.watching.status import BatchStatus, read_status
from speechqueue.jobs.watching.waiting import BATCH_PATIENCE, OnProgress, Patience, wait_for
from speechqueue.workers.local import LocalWorker

if TYPE_CHECKING:
    from speechqueue.domain.jobs import Draft
    from speechqueue.jobs.inputs import Input
    from speechqueue.jobs.output import BatchExport
    from speechqueue.jobs.voices.catalogue import VoiceInfo
    from speechqueue.workers.config import WorkerConfig

log = logging.getLogger(__name__)


class Client(Producer):
    """Submits texts, waits for them, and fetches results and audio.

    URLs that are not given come from the environment. Threads may share one client.
    """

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

        def draft(values: SubmitValues) -> Draft:
            return self._draft(inputs, values)

        terms = Terms(add, replace, ask=True)
        return self._run(draft, out, overwrite, batch, terms, on_progress, options)

    def compare(
        self,
        inputs: Input | Iterable[Input],
        out: PathLike | None = None,
        *,
        plans: Sequence[str] | None = None,
        modes: Sequence[str] | None = None,
        batch: str | None = None,
        add: bool = False,
        replace: bool = False,
        overwrite: bool = False,
        on_progress: OnProgress | None = None,
        **options: Unpack[RenderValues],
    ) -> Report:
        """Decode one text's frames with each plan (by default all the voice's) in each mode."""
        from speechqueue.jobs.submitting.comparison import draft_comparison

        def draft(values: SubmitValues) -> Draft:
            return draft_comparison(self._db, inputs, plans, modes, values)

        terms = Terms(add, replace)
        return self._run(draft, out, overwrite, batch, terms, on_progress, options)

    def add_voice(
        self,
        name: str,
        model: PathLike,
        reference: PathLike | bytes | None = None,
        transcript: str | None = None,
    ) -> VoiceInfo:
        """Name a model (hub name, path or known voice), and clone a `reference` recording."""
        from speechqueue.jobs.voices.catalogue import describe_voice
        from speechqueue.workers.voices import add_voice

        recording = (
            reference if reference is None or isinstance(reference, bytes) else Path(reference)
        )
        return describe_voice(add_voice(self._db, name, os.fspath(model), recording, transcript))

    def _run(
        self,
        make_draft: Callable[[SubmitValues], Draft],
        out: PathLike | None,
        overwrite: bool,
        batch: str | None,
        terms: Terms,
        on_progress: OnProgress | None,
        options: RenderValues,
    ) -> Report:
        with ExitStack() as stack:
            worker = None if self._settings.broker_url else stack.enter_context(LocalWorker())
            from speechqueue.jobs.output import BatchExport, ExportOptions, check_before_render
            from speechqueue.workers.config import load_config
            from speechqueue.workers.voices import register_voices

            values: Any = dict(options)
            export_options = ExportOptions.parse(_take(values, ExportValues))
            path = values.pop("config", None) or self._settings.config
            config = load_config(path and Path(path), **_take(values, WorkerValues))
            if worker:
                register_voices(self._db, config)
            draft = make_draft(values)
            if worker or config.voices:
                terms = replace(terms, models=self._require_models(config, draft.voices))
            vet = None
            if out is not None:
                vet = partial(check_before_render, self._db, Path(out), export_options, overwrite)
            submitted = self._submitter.submit_resumably(draft, batch, terms, vet)
            submission = stack.enter_context(submitted)
            batch, export = submission.batch, None
            if worker:
                worker.begin(self._settings, config, batch)
                stack.callback(worker.close)  # It hands its segments back before the batch is left.
            if out is not None:
                export = BatchExport(self._db, batch, Path(out), export_options, overwrite)
                stack.enter_context(closing(export))
            status = self._wait_and_export(batch, worker, export, on_progress)
            return Report(batch, submission, status, export.finish() if export else None)

    def _require_models(self, config: WorkerConfig, voices: Collection[str]) -> dict[str, str]:
        """The digests of the configuration's models, which no other worker may stand in for."""
        from speechqueue.speech.errors import ModelError
        from speechqueue.speech.families.identity import digest_model
        from speechqueue.workers.voices import find_models

        digests = {}
        for name, model in find_models(self._db, config, voices).items():
            try:
                digests[name] = digest_model(model, download=True)
            except ModelError as error:
                raise SpeechQueueError(f"voice {name!r} cannot run: {error}") from None
        return digests

    def _find_local_models(self, voices: Collection[str]) -> Mapping[str, str]:
        from speechqueue.workers.config import load_config
        from speechqueue.workers.voices import digest_models, find_models

        try:
            config = load_config(self._settings.config)
        except InputError as error:  # It is the workers' file, which a producer need not have.
            log.info("%s", error)
            return {}
        return digest_models(find_models(self._db, config, voices))

    def _wait_and_export(
        self,
        batch: str,
        worker: LocalWorker | None,
        export: BatchExport | None,
        on_progress: OnProgress | None,
    ) -> BatchStatus:
        """Wait until the batch has finished or cannot, exporting its audio as it comes."""

        def watch(status: BatchStatus) -> None:
            if on_progress:
                # Its own worker is on the way, so only a fleet's reasons for waiting are news.
                on_progress(replace(status, waiting=()) if worker else status)
            if export and not status.finished:
                export.catch_up(status)

        if worker is None:
            give_up = Patience(BATCH_PATIENCE).has_run_out_for
            return wait_for(self._db, batch, on_progress=watch, give_up=give_up)
        status = wait_for(
            self._db, batch, on_progress=watch, give_up=lambda _: worker.ended, pause=worker.wait
        )
        if status.finished:
            return status
        if worker.exit_code == 3:
            raise DatabaseError(f"the worker gave up on the database at {self._db}")
        return read_status(self._db, batch, own_worker=worker.process_name).batches[0]


def _take(values: dict[str, Any], kind: type) -> Any:
    return {name: values.pop(name) for name in kind.__annotations__ if name in values}
