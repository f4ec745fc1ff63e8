"""The commands that change a batch: `cancel`, `retry` and `delete`."""

from collections.abc import Sequence
from typing import Any

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.options import name_to_find, option, switch
from speechqueue.cli.output import print_json, say
from speechqueue.cli.sections import SectionCommand
from speechqueue.domain.times import parse_age
from speechqueue.domain.wording import count

_ids = click.argument(
    "ids", nargs=-1, type=name_to_find, metavar="[ID]...", help="Only these jobs of it."
)


@click.command(cls=SectionCommand)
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


@click.command(cls=SectionCommand)
@options.batch
@_ids
@options.json
def retry(batch: str, ids: Sequence[str], as_json: bool) -> None:
    """Queue a batch's failed and cancelled jobs again."""
    with speechqueue.Client() as client:
        jobs = client.retry(batch, ids or None)
    print_json({"retried": jobs}) if as_json else say(f"{count(jobs, 'job')} queued again")


@click.command(cls=SectionCommand)
@options.batch_argument("The batch to delete.", required=False)
@_ids
@option(
    "--match", "GLOB", "Delete the batches whose names fit, such as 'test-*'.", type=name_to_find
)
@switch("--finished", "With --older-than: delete every batch that finished that long ago.")
@option(
    "--older-than",
    "AGE",
    "Such as 30d. Free unused clips this old, and hold --match to batches finished this long.",
    type=parse_age,
)
@switch("--free-audio", "Also free the deleted jobs' clips that no other job uses.")
@switch("--dry-run", "Delete nothing; name what would go.")
@options.json
def delete(batch: str | None, ids: Sequence[str], as_json: bool, **values: Any) -> None:
    """Delete batches or some of a batch's jobs, or free old clips.

    A deleted job's clips stay, for later jobs to reuse, unless --free-audio or --older-than frees
    them.
    """
    with speechqueue.Client() as client:
        deletion = client.purge(batch, ids or None, **values)
    if as_json:
        print_json(deletion)
        return
    would = "would be " * values["dry_run"]
    for kind, names in (("batch", deletion.batches), ("job", deletion.ids)):
        for name in names:
            say(f"{kind} {name} {would}deleted")
    jobs, clips = count(deletion.deleted, "job"), count(deletion.clips_freed, "clip")
    say(f"{jobs} {would}deleted, {clips} {would}freed")
