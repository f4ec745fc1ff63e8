"""The commands that queue jobs: `render`, `submit`, `compare` and `edit`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.exports import print_findings, warn_of_problems
from speechqueue.cli.options import FOLDER, MODE, PATH, given, option, switch
from speechqueue.cli.output import print_json, say, warn
from speechqueue.cli.progress import batch_progress
from speechqueue.cli.sections import SectionCommand
from speechqueue.domain.options import REQUEST_OPTIONS
from speechqueue.domain.wording import count

if TYPE_CHECKING:
    from speechqueue import Client, Preview, RareWord, Report, Submission

_FAILURES_SHOWN = 10
_BOOK_SECONDS = 300
"""A text that is longer than this has its length shown, as a chapter has."""


@click.command(cls=SectionCommand)
@options.inputs
@options.out
@options.overwrite
@options.texts
@options.new_batch
@options.add
@options.replace
@options.json
@options.request
@options.reading
@options.ending
@options.export
@options.worker
def render(
    inputs: Sequence[Path],
    out: Path,
    texts: Sequence[str],
    batch: str | None,
    as_json: bool,
    **values: Any,
) -> None:
    """Submit texts, wait for them, and write their audio.

    With no broker set, it runs a worker of its own for this batch, with the worker options.
    A manifest's columns win over the request options. A named batch that holds other jobs needs
    --add or --replace.
    """
    from speechqueue.workers.local import head_start

    with head_start(), speechqueue.Client() as client:
        with batch_progress() as on_progress:
            report = client.render(
                [*inputs, *texts], out, batch=batch, on_progress=on_progress, **given(values)
            )
        if as_json:
            print_json(report)
        else:
            done = f"{report.status.done:,} of {count(report.status.jobs, 'job')} done"
            say(_describe(report.submission))
            say(f"batch {report.batch}: {done}, in {out}")
            assert report.exported
            print_findings(report.exported)
            _report_suspects(client, report)
        _report_unfinished(client, report)


@click.command(cls=SectionCommand)
@options.inputs
@options.texts
@options.new_batch
@options.add
@options.replace
@switch("--wait", "Wait until the batch has finished.")
@option("--timeout", "SECONDS", "Wait, but no longer than this.", type=click.FloatRange(min=0))
@switch("--dry-run", "Queue nothing; show a book's chapters, and each segment as it is spoken.")
@switch("--rare-words", "A dry run that lists names and unknown words, with their phonemes.")
@options.config
@options.json
@options.request
@options.reading
@options.ending
def submit(
    inputs: Sequence[Path],
    texts: Sequence[str],
    batch: str | None,
    wait: bool,
    timeout: float | None,
    dry_run: bool,
    rare_words: bool,
    config: Path | None,
    as_json: bool,
    **values: Any,
) -> None:
    """Queue texts for the workers: all of them, or none.

    A manifest's columns win over the request options. A named batch keeps its other jobs, unless
    --replace is given.
    """
    sources: list[Path | str] = [*inputs, *texts]
    values = given(values)
    if config and not rare_words:
        raise click.UsageError("--config is for --rare-words; workers read their own.")
    with speechqueue.Client() as client:
        if rare_words:
            reading = {name: values[name] for name in values.keys() - {"add", "replace"}}
            _show_rare_words(client.rare_words(sources, config=config, **reading), as_json)
        elif dry_run:
            _show_previews(client.dry_run(sources, batch=batch, **values), as_json)
        elif wait or timeout is not None:
            with batch_progress() as on_progress:
                report = client.submit_and_wait(
                    sources, batch=batch, timeout=timeout, on_progress=on_progress, **values
                )
            if as_json:
                print_json(vars(report.submission) | {"status": report.status})
            else:
                say(_describe(report.submission))
                _report_suspects(client, report)
            _report_unfinished(client, report)
        else:
            submission = client.submit(sources, batch=batch, **values)
            print_json(submission) if as_json else say(_describe(submission))


@click.command(cls=SectionCommand)
@click.argument("input", required=False, type=PATH, help="A file with the one text.")
@option("--text", "TEXT", "The text to speak, in place of a file.")
@option("--plan", "PLAN", "May be repeated (default: all the voice's).", "plans", multiple=True)
@option(
    "--mode", "MODE", "offline or streaming (default: both).", "modes", type=MODE, multiple=True
)
@option(
    "--worker", "NAME", "Run each plan on this worker. May be repeated.", "workers", multiple=True
)
@option("--repeat", "N", "The timed runs of each plan and mode (default: 3).", type=int)
@option("--out", "DIR", "Also write the audio here.", type=FOLDER)
@options.overwrite
@options.new_batch
@options.add
@options.replace
@options.json
@options.section("Request options", REQUEST_OPTIONS, without=("plan", "mode", "verify", "no_reuse"))
@options.expiry
@options.worker
def compare(
    input: Path | None,
    text: str | None,
    plans: Sequence[str],
    modes: Sequence[str],
    out: Path | None,
    batch: str | None,
    as_json: bool,
    **values: Any,
) -> None:
    """Compare a voice's plans on one text.

    Each plan decodes the same frames in each mode, and is then timed, one run at a time. One table
    shows their timings and SNR, and ends with the best plan for each worker and mode.
    """
    from speechqueue.workers.local import head_start

    sources = [source for source in (input, text) if source is not None]
    with head_start(), speechqueue.Client() as client:
        with batch_progress() as on_progress:
            report = client.compare(
                sources,
                out=out,
                plans=plans,
                modes=modes,
                batch=batch,
                on_progress=on_progress,
                **given(values),
            )
        from speechqueue.cli.tables import print_comparison

        warn(_describe(report.submission))
        assert report.comparison
        print_json(report.comparison.rows) if as_json else print_comparison(report.comparison)
        _report_unfinished(client, report)
        for row in (troubled := [row for row in report.comparison.rows if row.problem]):
            warn(f"error: job {row.id} could not be timed: {row.problem}")
        if troubled:
            raise click.exceptions.Exit(1)


@click.command(cls=SectionCommand)
@options.batch
@options.job_id
@option("--text", "TEXT", "The job's whole text, corrected.", required=True)
@option("--segment", "N", "The text is only this segment's.", type=int)
@options.json
def edit(batch: str, id: str, text: str, segment: int | None, as_json: bool) -> None:
    """Queue a job again with a corrected text.

    It keeps its options, lexicon, title and place. Only the sentences that changed are rendered.
    """
    with speechqueue.Client() as client:
        submission = client.edit(batch, id, text, segment=segment)
    print_json(submission) if as_json else say(_describe(submission))


def _describe(submission: "Submission") -> str:
    others = ("changed", "unchanged", "kept", "dropped")
    counts = ", ".join(f"{getattr(submission, what):,} {what}" for what in others)
    return f"batch {submission.batch}: {count(submission.added, 'job')} added, {counts}"


def _show_previews(previews: "Sequence[Preview]", as_json: bool) -> None:
    is_book = any(p.is_chapter or p.estimated_seconds > _BOOK_SECONDS for p in previews)
    if is_book and not as_json:
        from speechqueue.cli.tables import print_chapters

        print_chapters(previews)
    for preview in previews:
        for warning in preview.warnings:
            warn(f"warning: {preview.id}: {warning}")
        if not as_json:
            say("\n  ".join([preview.id, *preview.segments]))
    if as_json:
        print_json(previews)


def _show_rare_words(words: "Sequence[RareWord]", as_json: bool) -> None:
    from speechqueue.cli.tables import print_rare_words

    if as_json:
        print_json(words)
    elif words:
        print_rare_words(words)
    else:
        say("no word is rare")


def _report_suspects(client: "Client", report: "Report") -> None:
    """Say how many segments are suspect, if any was listened to."""
    if suspects := report.suspect_segments:
        review = f"`speechqueue review {shlex.quote(report.batch)}`"
        are, them = ("is", "it") if suspects == 1 else ("are", "them")
        say(f"{count(suspects, 'segment')} {are} suspect; {review} lists {them}")
    elif any(
        row.listen_score is not None
        for row in client.results(report.batch, sort="listen_score", limit=1)
    ):
        say("0 segments are suspect")


def _report_unfinished(client: "Client", report: "Report") -> None:
    """Say what is not done and why, and exit with 1 if there is any."""
    status = report.status
    if report.exported:
        warn_of_problems(report.exported)
    for result in client.results(status.name, state="failed", limit=_FAILURES_SHOWN):
        warn(f"error: job {result.id} failed: {result.error}")
    if status.failed or status.cancelled:
        ended = f"{count(status.failed, 'job')} failed and {status.cancelled:,} cancelled"
        warn(f"{ended}; `speechqueue retry {shlex.quote(status.name)}` queues them again")
    for waiting in status.waiting:
        warn(f"error: {count(waiting.jobs, 'job')} cannot run: {waiting.reason}")
    if status.done < status.jobs or (report.exported and not report.exported.is_complete):
        raise click.exceptions.Exit(1)
