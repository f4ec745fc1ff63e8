"""The commands for suspect segments: `review`, `retake` and `accept`."""

import shlex
from typing import TYPE_CHECKING, Any

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.options import given, option, switch
from speechqueue.cli.output import print_json, print_json_list, say, warn
from speechqueue.cli.sections import SectionCommand

if TYPE_CHECKING:
    from speechqueue import SegmentReview

_segment = option(
    "--segment", "N", "Its number, from 1. A job of one segment needs none.", type=int
)


@click.command(cls=SectionCommand)
@options.any_batch
@option("--limit", "N", "At most this many.", type=click.IntRange(0, 10**9))
@options.json
def review(batch: str | None, limit: int | None, as_json: bool) -> None:
    """List suspect segments, worst first.

    Those that were taken again come before them, until they are accepted.
    """
    with speechqueue.Client() as client:
        segments = client.review(batch, limit=limit)
    if as_json:
        print_json_list(segments)
    elif segments:
        from speechqueue.cli.tables import print_review

        print_review(segments, with_batch=batch is None)
    else:
        say("no segment waits for review")


@click.command(cls=SectionCommand)
@options.batch
@options.job_id
@_segment
@option("--take", "N", "Go back to this take (default: a new one).", type=int)
@switch("--no-wait", "Only queue it.")
@options.json
@options.worker
def retake(batch: str, id: str, no_wait: bool, as_json: bool, **values: Any) -> None:
    """Render one segment another way.

    The choice holds when its text is submitted again. With no broker set, it runs a worker of its
    own, with the worker options.
    """
    with speechqueue.Client() as client:
        segment = client.retake(batch, id, wait=not no_wait, **given(values))
    if segment.state == "failed":
        warn(f"error: {_name(segment)} failed: {segment.error}")
    if as_json:
        print_json(segment)
    elif segment.state == "done":
        score = f", which scores {segment.listen_score:.2f}" if segment.listen_score else ""
        say(f"{_name(segment)} now has take {segment.take}{score}")
        say(f"`speechqueue export {shlex.quote(segment.batch)} --out DIR` writes its file again")
    elif no_wait:
        say(f"{_name(segment)} is queued")
    if segment.suspect:
        warn(f"warning: {segment.suspect}")
    if segment.state != "done" and not no_wait:
        raise click.exceptions.Exit(1)


@click.command(cls=SectionCommand)
@options.batch
@options.job_id
@_segment
@options.json
def accept(batch: str, id: str, segment: int | None, as_json: bool) -> None:
    """Keep a segment's take, so that it is no longer suspect."""
    with speechqueue.Client() as client:
        accepted = client.accept(batch, id, segment)
    print_json(accepted) if as_json else say(f"{_name(accepted)} keeps take {accepted.take}")


def _name(segment: "SegmentReview") -> str:
    return f"segment {segment.segment} of job {segment.id}"
