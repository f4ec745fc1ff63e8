"""The commands that read the queue: `status`, `results` and `export`."""

import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.exports import print_findings, warn_of_problems
from speechqueue.cli.options import given, name_to_find, option, switch
from speechqueue.cli.output import print_json, print_json_list, say, warn
from speechqueue.cli.progress import export_progress
from speechqueue.cli.sections import SectionCommand
from speechqueue.domain.options import Option
from speechqueue.domain.states import State
from speechqueue.domain.times import parse_moment
from speechqueue.domain.wording import count

_TABLE_ROWS = 100
_ROW_COUNT = click.IntRange(0, 10**9)
_FILTERS = {
    "state": Option(
        "Jobs that are queued, running, done, failed or cancelled.", "STATE", type=State
    ),
    "voice": Option("Jobs with this voice.", "VOICE", type=name_to_find),
    "plan": Option("Jobs with this plan.", "PLAN", type=name_to_find),
    "worker": Option("Jobs that this worker had a part in.", "NAME", type=name_to_find),
    "since": Option(
        "Jobs finished since an ISO time, or an age such as 2h.", "TIME", type=parse_moment
    ),
    "until": Option("Jobs finished before such a time.", "TIME", type=parse_moment),
    "snr_below": Option("Jobs whose SNR was measured, and is below this.", "DB", type=float),
    "snr_above": Option("Jobs whose SNR was measured, and is this or more.", "DB", type=float),
    "suspect": Option("Jobs with a segment that the listener doubts, worst first.", type=bool),
}


@click.command(cls=SectionCommand)
@options.any_batch
@switch("--watch", "Refresh every second, until Ctrl-C or until the batch has finished.")
@options.json
def status(batch: str | None, watch: bool, as_json: bool) -> None:
    """Show counts, ETAs, workers, and why waiting jobs wait."""
    from speechqueue.cli.tables import live_status

    with (
        speechqueue.Client() as client,
        nullcontext(print_json) if as_json else live_status() as show,
    ):
        while True:
            show(current := client.status(batch))
            if not watch or (batch and current.batches[0].finished):
                return
            time.sleep(1)


@click.command(cls=SectionCommand)
@options.any_batch
@option("--sort", "COLUMN", "Sort by a column; -rtf puts the highest first.")
@option(
    "--limit", "N", f"At most this many rows (default: {_TABLE_ROWS} in a table).", type=_ROW_COUNT
)
@option("--offset", "N", "Skip this many rows.", type=_ROW_COUNT, default=0)
@option(
    "--group-by",
    "KEY",
    "One row a plan, worker, voice or function: counts, median and p95 RTF, lowest SNR.",
    type=click.Choice(["plan", "worker", "voice", "function"]),
)
@switch("--csv", "Print CSV, with every column.", "as_csv")
@options.json
@options.section("Filters", _FILTERS)
def results(
    batch: str | None,
    sort: str | None,
    limit: int | None,
    offset: int,
    group_by: Any,
    as_csv: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """List jobs with their timings and SNR."""
    from speechqueue.cli.tables import print_groups, print_results

    if as_csv and as_json:
        raise click.UsageError("Choose --csv or --json, not both.")
    if group_by and (sort or offset or limit is not None):
        raise click.UsageError("--group-by takes no --sort, --limit or --offset.")
    shortened = limit is None and not (as_csv or as_json)
    with speechqueue.Client() as client:
        rows: Any
        if group_by:
            rows = client.groups(group_by, batch, **filters)
        else:
            most = _TABLE_ROWS + 1 if shortened else limit
            rows = client.results(batch, sort=sort, limit=most, offset=offset, **filters)
        if as_json:
            print_json_list(rows)
        elif as_csv:
            from speechqueue.jobs.output.results import write_csv

            record = speechqueue.Group if group_by else speechqueue.Result
            write_csv(map(vars, rows), sys.stdout, [field.name for field in fields(record)])
        elif group_by:
            print_groups(group_by, rows)
        else:
            rows = list(rows)
            print_results(rows[:_TABLE_ROWS] if shortened else rows, with_batch=batch is None)
            if shortened and len(rows) > _TABLE_ROWS:
                warn(f"these are the first {_TABLE_ROWS}; see --limit, --offset, --csv and --json")


@click.command(cls=SectionCommand)
@options.batch
@click.argument("ids", nargs=-1, type=name_to_find, metavar="[ID]...", help="Only these jobs.")
@options.out
@options.overwrite
@options.json
@options.export
@options.section("Filters", _FILTERS)
def export(batch: str, ids: Sequence[str], out: Path, as_json: bool, **values: Any) -> None:
    """Write a batch's audio files and results.csv.

    Ids and filters choose among the jobs. Files that are current are skipped. The exit code is 1
    if a chosen job is not done, or a file misses its loudness or a rule of its preset.
    """
    with speechqueue.Client() as client, export_progress() as on_progress:
        exported = client.export(batch, out, ids or None, on_progress=on_progress, **given(values))
    if as_json:
        print_json(exported)
    else:
        written = f"{count(exported.written, 'file')} written, {exported.skipped:,} current"
        say(f"{out}: {written}" + f", {exported.removed:,} removed" * (exported.removed > 0))
        print_findings(exported)
    warn_of_problems(exported)
    if exported.not_done:
        warn(f"error: no audio for {count(exported.not_done, 'job')} not done; see results.csv")
    if not exported.is_complete:
        raise click.exceptions.Exit(1)
