"""`completion`, and the names that Tab offers. Click completes everything else."""

import re
from functools import partial
from typing import Literal

import click

from speechqueue.cli.sections import SectionCommand

# Click's script for bash puts a name on the command line unquoted.
_NEEDS_NO_QUOTES = re.compile(r"\w[\w./+-]*")


@click.command(cls=SectionCommand)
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


def _complete(
    kind: Literal["batch", "voice"], _context: click.Context, _option: click.Parameter, typed: str
) -> list[str]:
    from speechqueue.client.names import find_names

    if typed and not _NEEDS_NO_QUOTES.fullmatch(typed):
        return []
    names = find_names(kind, typed)
    return [name for name in names if name.startswith(typed) and _NEEDS_NO_QUOTES.fullmatch(name)]


batch_names, voice_names = partial(_complete, "batch"), partial(_complete, "voice")
