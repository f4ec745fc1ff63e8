"""The command that gives the database's free space back to the disk: `compact`."""

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.output import print_json, say
from speechqueue.cli.sections import SectionCommand
from speechqueue.domain.wording import count


@click.command(cls=SectionCommand)
@options.json
def compact(as_json: bool) -> None:
    """Give the database's free space back to the disk.

    It compresses clips that are still plain PCM, and rewrites what is kept, which needs spare disk.
    Workers wait meanwhile, and lose nothing. Free old clips first, with `delete --older-than`.
    """
    with speechqueue.Client() as client:
        done = client.compact()
    if as_json:
        print_json(done)
        return
    before, after = (f"{size / 2**20:,.1f} MiB" for size in (done.bytes_before, done.bytes_after))
    say(f"{count(done.clips_compressed, 'clip')} compressed; {before} before, {after} now")
