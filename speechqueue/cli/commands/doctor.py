"""The `doctor` command, which checks a host and its engines."""

from pathlib import Path

import click

from speechqueue.cli import options
from speechqueue.cli.output import print_json, say
from speechqueue.cli.sections import SectionCommand
from speechqueue.jobs.remote import refuse_remote


@click.command(cls=SectionCommand)
@options.config
@options.json
def doctor(config: Path | None, as_json: bool) -> None:
    """Check this host, and each configured or published engine.

    Each engine is run against its reference. The exit code is 1 if a check fails.
    """
    from speechqueue.jobs.settings import Settings
    from speechqueue.workers.doctor import describe_host, examine

    refuse_remote()
    checks = []
    for check in examine(Settings.load(config=config)):
        checks.append(check)
        if not as_json:
            say(f"{check.status:8} {check.name}: {check.detail}")
            if check.fix:
                say(f"{'':8} fix: {check.fix}")
    ok = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": ok, "host": describe_host(), "checks": checks})
    raise click.exceptions.Exit(0 if ok else 1)
