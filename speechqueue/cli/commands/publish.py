"""The `publish` command, which stores models and plans in the database for every worker."""

from pathlib import Path
from typing import Any

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.completion import voice_names
from speechqueue.cli.options import PATH, given, name_to_find, option, switch
from speechqueue.cli.output import print_json, say
from speechqueue.cli.sections import SectionCommand


@click.command(cls=SectionCommand)
@click.argument(
    "voice",
    required=False,
    type=name_to_find,
    help="A hub name, a path, or a configured, added or published voice.",
    shell_complete=voice_names,
)
@option(
    "--model",
    "MODEL",
    "A hub name or a path to publish under this name.",
    type=click.Path(readable=False),
)
@option("--plan", "NAME", "The plan to publish, roll back or withdraw.", type=name_to_find)
@option("--main", "FILE", "Its main engine. Repeat it for Kokoro.", type=PATH, multiple=True)
@option("--first", "FILE", "Its engine for a stream's first audio.", type=PATH)
@option("--window", "FILE", "Its engine for streaming by windows.", type=PATH)
@switch("--built-in", "The plan is the built-in CPU decoder, with no engine.")
@option(
    "--listener", "LANGUAGE", "That language's listener, in place of a VOICE.", type=name_to_find
)
@switch("--rollback", "Withdraw the newest version, so that the one before it serves.")
@switch("--withdraw", "Withdraw every version. With no --plan, the voice and all its plans.")
@option("--version", "N", "With --withdraw: only this one.", type=click.IntRange(min=1))
@options.config
@options.json
def publish(
    voice: str | None,
    listener: str | None,
    rollback: bool,
    withdraw: bool,
    config: Path | None,
    as_json: bool,
    **values: Any,
) -> None:
    """Store a voice or a plan for every worker to fetch.

    With no VOICE it lists what is published. A plan brings its voice's model, if that is missing.
    To publish the same files again changes nothing.
    """
    values = {name: value for name, value in given(values).items() if value is not False}
    _check_usage(voice, listener, rollback, withdraw, values)
    with speechqueue.Client() as client:
        if rollback or withdraw:
            undo = client.roll_back if rollback else client.withdraw
            gone = undo(voice, listener=listener, **values)
            print_json(gone) if as_json else say("\n".join(f"withdrew {p.title}" for p in gone))
        elif listener is not None:
            _show(client.publish_listener(listener, config=config, **values), as_json)
        elif voice is not None:
            _show(client.publish(voice, config=config, **values), as_json)
        else:
            from speechqueue.cli.tables import print_publications

            listed = client.publications()
            print_json(listed) if as_json else print_publications(listed)


def describe(publication: "speechqueue.Publication") -> str:
    return f"{publication.title} is published ({publication.size_bytes / 2**20:,.1f} MiB)"


def _show(publication: "speechqueue.Publication", as_json: bool) -> None:
    print_json(publication) if as_json else say(describe(publication))


def _check_usage(
    voice: str | None, listener: str | None, rollback: bool, withdraw: bool, values: dict[str, Any]
) -> None:
    if voice is not None and listener is not None:
        raise click.UsageError("Give a VOICE or --listener, not both.")
    if rollback and withdraw:
        raise click.UsageError("Give --rollback or --withdraw, not both.")
    if voice is None and listener is None and (values or rollback or withdraw):
        raise click.UsageError("Name a VOICE, or give --listener.")
    if "version" in values and not withdraw:
        raise click.UsageError("--version needs --withdraw.")
    if rollback or withdraw:
        mode, allowed = "--rollback" if rollback else "--withdraw", {"plan", "version"}
    else:
        mode, allowed = "--listener", set(values) if listener is None else {"model"}
    if surplus := sorted(values.keys() - allowed):
        raise click.UsageError(f"--{surplus[0].replace('_', '-')} does not go with {mode}.")
