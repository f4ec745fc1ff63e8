"""`cancel`, `retry` and `delete`."""

from collections.abc import Sequence
from datetime import timedelta

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.options import name_to_find, option, switch
from speechqueue.cli.output import print_json, say
from speechqueue.cli.sections import Command
from speechqueue.cli.times import parse_age
from speechqueue.wording import count

_ids = click.argument(
    "ids", nargs=-1, type=name_to_find, metavar="[ID]...", help="Only these jobs of it."
)


@click.command(cls=Command)
@options.batch
@_ids
@options.json
def cancel(batch: str, ids: Sequence[str], as_json: bool) -> None:
    """Stop a batch's unfinished jobs.

    Running ones stop within a segment.
    """
    with speechqueue.Client() as client:
        jobs = client.cancel(batch, ids or None)
    print_json({"cancelled": jobs}) if as_json else say(f"{count(jobs, 'job')} cancelled")


@click.command(cls=Command)
@options.batch
@_ids
@options.json
def retry(batch: str, ids: Sequence[str], as_json: bool) -> None:
    """Queue a batch's failed and cancelled jobs again."""
    with speechqueue.Client() as client:
        jobs = client.retry(batch, ids or None)
    print_json({"retried": jobs}) if as_json else say(f"{count(jobs, 'job')} queued again")


@click.command(cls=Command)
@options.batch_argument("The batch to delete.", required=False)
@_ids
@option(
    "--older-than",
    "AGE",
    "Free the clips of this age or more, such as 30d, that no job uses.",
    type=parse_age,
)
@switch("--finished", "With --older-than: first delete every batch that finished that long ago.")
@options.json
def delete(
    batch: str | None,
    ids: Sequence[str],
    older_than: timedelta | None,
    finished: bool,
    as_json: bool,
) -> None:
    """Delete a batch or some of its jobs, or free old clips.

    A deleted job's clips stay, for later jobs to reuse, until --older-than frees them.
    """
    if older_than is None and (batch is None or finished):
        raise click.UsageError(
            "--finished needs --older-than." if finished else "Name a batch, or give --older-than."
        )
    if finished and batch is not None:
        raise click.UsageError("--finished goes over all batches; leave out the batch's name.")
    with speechqueue.Client() as client:
        jobs = 0 if batch is None else client.delete(batch, ids or None)
        clips = 0
        if older_than is not None:
            jobs += client.delete_finished(older_than) if finished else 0
            clips = client.prune(older_than)
    if as_json:
        print_json({"deleted": jobs, "clips_freed": clips})
    else:
        say(f"{count(jobs, 'job')} deleted, {count(clips, 'clip')} freed")
