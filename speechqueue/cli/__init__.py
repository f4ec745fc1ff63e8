"""The command line. Commands parse, call the client and print.

Help must be quick, so a command imports what it needs only when it runs.
"""

import gc
import logging
import sys
from io import TextIOWrapper
from typing import cast

import click

from speechqueue.cli.commands import (
    compact,
    convert,
    doctor,
    manage,
    produce,
    publish,
    query,
    review,
    serve,
    voices,
    worker,
)
from speechqueue.cli.completion import completion
from speechqueue.cli.output import warn
from speechqueue.cli.sections import SectionGroup
from speechqueue.domain.errors import DatabaseError, InputError, SpeechQueueError
from speechqueue.jobs.logs import log_to_stderr

_SECTIONS = {
    "Queue work": [produce.render, produce.submit, produce.compare, voices.voices],
    "Watch and fetch": [query.status, query.results, query.export],
    "Check the words": [review.review, review.retake, review.accept],
    "Change a batch": [produce.edit, manage.cancel, manage.retry, manage.delete],
    "Run a host": [worker.worker, serve.serve, compact.compact],
    "Set up a host": [convert.convert, publish.publish, doctor.doctor, completion],
}

EXIT_CODES = {
    0: "All is done. With only the broker down, `submit` stores the batch, warns and exits 0.",
    1: "A job failed or cannot run, a check failed, or a wait timed out.",
    2: "The input is wrong, or the command cannot go through a server. Nothing was queued.",
    3: "The database or the server cannot be used. Nothing was queued, unless the error doubts it.",
    130: "It was interrupted with Ctrl-C.",
}


@click.group(
    "speechqueue",
    cls=SectionGroup,
    sections=_SECTIONS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="`speechqueue COMMAND --help` lists a command's options.",
)
@click.option("-v", "--verbose", is_flag=True, help="Log what is being done.")
@click.version_option(package_name="speechqueue", message="%(package)s %(version)s")
@click.pass_context
def app(context: click.Context, verbose: bool) -> None:
    """Render batches of text to speech, on this machine or on a fleet of boards."""
    is_service = context.invoked_subcommand in ("worker", "serve")
    log_to_stderr(logging.INFO if verbose or is_service else logging.WARNING)
    if not is_service:  # Much of a short run is imports, which leave little garbage to collect.
        gc.set_threshold(20_000)
    context.call_on_close(sys.stdout.flush)  # While Click still keeps a closed pipe quiet.


def main() -> None:
    # As on standard error, so that a locale that lacks a character does not end the command.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    code = _run()
    gc.freeze()  # Or Python would walk every imported module once more as it exits.
    sys.exit(code)


def _run() -> int:
    """Run the command, turn its error into one line, and return the exit code."""
    try:
        return app(prog_name="speechqueue", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "speechqueue"
        warn(f"error: {' '.join(error.format_message().split())} See `{command} --help`.")
        return 2
    except (SpeechQueueError, OSError) as error:
        warn(f"error: {error}")
        return 2 if isinstance(error, InputError) else 3 if isinstance(error, DatabaseError) else 1
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # Click takes any for the end of a prompt.
            raise
        return 130
