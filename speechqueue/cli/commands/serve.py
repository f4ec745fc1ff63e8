"""The `serve` command, which runs the HTTP server."""

import os
from collections.abc import Sequence
from typing import Any

import click

from speechqueue.cli import options
from speechqueue.cli.options import given, option, switch
from speechqueue.cli.sections import SectionCommand
from speechqueue.domain.times import check_expiry


def _parse_alias(pair: str) -> tuple[str, str]:
    name, _, voice = pair.partition("=")
    if not (name and voice):
        raise ValueError(f"{pair!r} is not an alias such as alloy=narrator.")
    return name, voice


@click.command(cls=SectionCommand)
@option(
    "--host",
    "ADDRESS",
    "Where to listen (default: 127.0.0.1). Any but loopback needs $SPEECHQUEUE_TOKEN.",
    default="127.0.0.1",
)
@option(
    "--port",
    "PORT",
    "The port (default: 8000); 0 takes any free one.",
    type=click.IntRange(0, 65535),
    default=8000,
)
@switch("--worker", "Also run a worker. If it dies, the server exits with 1.")
@option(
    "--alias",
    "NAME=VOICE",
    "The voice for a name on OpenAI's route, as in alloy=narrator. May be repeated.",
    "aliases",
    type=_parse_alias,
    multiple=True,
    envvar="SPEECHQUEUE_ALIASES",
)
@option(
    "--webhook",
    "NAME=URL",
    "An endpoint that --notify may name. It needs $SPEECHQUEUE_WEBHOOK_SECRET. May be repeated.",
    "webhooks",
    multiple=True,
    envvar="SPEECHQUEUE_WEBHOOKS",
)
@option(
    "--expire-speech",
    "AGE",
    "Delete the speech route's batches, earlier ones too, this long after they end; or never.",
    type=check_expiry,
    envvar="SPEECHQUEUE_EXPIRE_SPEECH",
)
@option("--allow-host", "NAME", "A proxy's host name to answer to. May be repeated.", multiple=True)
@options.worker
def serve(
    host: str,
    port: int,
    worker: bool,
    aliases: Sequence[tuple[str, str]],
    webhooks: Sequence[str],
    expire_speech: str | None,
    allow_host: Sequence[str],
    **values: Any,
) -> None:
    """Serve the monitor page, the HTTP API and metrics.

    On SIGTERM or Ctrl-C, open requests get 5 s to finish.
    """
    if (values := given(values)) and not worker:
        raise click.UsageError(f"--{min(values).replace('_', '-')} needs --worker.")

    from speechqueue.jobs.settings import Settings
    from speechqueue.server import process
    from speechqueue.server.access import Access
    from speechqueue.server.webhooks.endpoints import Endpoints
    from speechqueue.workers.config import load_config

    settings = Settings.load(config=values.pop("config", None))
    access = Access(host, settings.token, allow_host)
    endpoints = Endpoints.parse(webhooks, os.getenv("SPEECHQUEUE_WEBHOOK_SECRET", ""))
    config = load_config(settings.config, **values) if worker else None
    process.serve(settings, access, port, dict(aliases), config, endpoints, expire_speech)
