"""The `worker` command, which runs a supervisor and its slots."""

from pathlib import Path
from typing import Any

import click

from speechqueue.cli import options
from speechqueue.cli.options import switch
from speechqueue.cli.sections import SectionCommand


@click.command(cls=SectionCommand)
@switch("--until-empty", "Stop when nothing is left that it can run; exit 1 if jobs still wait.")
@options.worker
def worker(until_empty: bool, config: Path | None, **values: Any) -> None:
    """Render queued jobs.

    On SIGTERM it finishes the current segment and hands back the rest.
    """
    from speechqueue.jobs.settings import Settings
    from speechqueue.workers.config import load_config
    from speechqueue.workers.supervisor.worker import Worker

    settings = Settings.load(config=config)
    Worker(settings, load_config(settings.config, **values), until_empty=until_empty).run()
