"""The `voices` and `voices add` commands."""

from pathlib import Path

import click

import speechqueue
from speechqueue.cli import options
from speechqueue.cli.options import PATH, option
from speechqueue.cli.output import print_json, say
from speechqueue.cli.sections import SectionCommand


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@option("--language", "LANGUAGE", "Only voices that speak it, such as de or en_GB.")
@options.json
@click.pass_context
def voices(context: click.Context, language: str | None, as_json: bool) -> None:
    """List the voices that jobs may name, or add one."""
    if context.invoked_subcommand is None:
        from speechqueue.cli.tables import print_voices

        with speechqueue.Client() as client:
            found = client.voices(language)
        print_json(found) if as_json else print_voices(found)
    elif language or as_json:
        raise click.UsageError("The options of `voices add` go after `add`.")


@voices.command(cls=SectionCommand)
@click.argument("name", help="What jobs will call it.")
@option(
    "--model",
    "MODEL",
    "A hub name, a path, or a voice that a worker serves.",
    type=click.Path(readable=False),
    required=True,
)
@option("--reference", "FILE", "A recording to clone, of 60 s at most.", type=PATH)
@option("--transcript", "TEXT", "The recording's words, for a closer likeness.")
@option("--description", "TEXT", "What the voice sounds like, for Qwen3-TTS VoiceDesign.")
@options.json
def add(
    name: str,
    model: str,
    reference: Path | None,
    transcript: str | None,
    description: str | None,
    as_json: bool,
) -> None:
    """Name a model, clone a recording or design a voice.

    It replaces a voice that was added under that name. Every worker that has the model serves it.
    """
    with speechqueue.Client() as client:
        voice = client.add_voice(name, model, reference, transcript, description=description)
    print_json(voice) if as_json else say(f"voice {voice.name} added")
