"""`completion`, and the names that Tab offers. Click completes everything else."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import TYPE_CHECKING

import click

from speechqueue.cli.sections import Command
from speechqueue.domain.errors import SpeechQueueError

if TYPE_CHECKING:
    from speechqueue.storage.db.database import Database

_NEWEST_BATCHES = 200
# Click's script for bash puts a name on the command line unquoted.
_NEEDS_NO_QUOTES = re.compile(r"\w[\w./+-]*")


@click.command(cls=Command)
@click.argument(
    "shell", type=click.Choice(["bash", "zsh", "fish"]), metavar="SHELL", help="bash, zsh or fish."
)
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete in a shell.

    For bash, put `eval "$(speechqueue completion bash)"` in ~/.bashrc.
    """
    from click.shell_completion import shell_complete

    root = context.find_root().command
    shell_complete(root, {}, "speechqueue", "_SPEECHQUEUE_COMPLETE", f"{shell}_source")


def batch_names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from speechqueue.storage.reports.monitor import list_batches

    return _names(lambda db: (b.name for b in list_batches(db, typed, _NEWEST_BATCHES, 0)), typed)


def voice_names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from speechqueue.storage.voices import read_all

    return _names(read_all, typed)


def _names(read: Callable[["Database"], Iterable[str]], typed: str) -> list[str]:
    """Tab creates no database, and prints no error in the midst of a command line."""
    from speechqueue.jobs.settings import Settings
    from speechqueue.storage.db.database import Database

    if typed and not _NEEDS_NO_QUOTES.fullmatch(typed):
        return []
    try:
        with closing(Database(Settings.load().database_url, create=False)) as db:
            return [n for n in read(db) if n.startswith(typed) and _NEEDS_NO_QUOTES.fullmatch(n)]
    except SpeechQueueError:
        return []
