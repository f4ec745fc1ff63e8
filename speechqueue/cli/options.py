"""The options that several commands share, each declared once.

Those under a heading are made from `domain.options`. They are None unless they are given, so that
the client applies each default.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from speechqueue.cli.completion import batch_names, voice_names
from speechqueue.cli.sections import SectionOption
from speechqueue.domain.options import (
    REQUEST_OPTIONS,
    EndingValues,
    ExportValues,
    Mode,
    Option,
    ReadValues,
    WorkerValues,
    declared,
)

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

PATH = click.Path(readable=False, path_type=Path)  # Whoever opens it says what is wrong with it.
FOLDER = click.Path(readable=False, file_okay=False, path_type=Path)
MODE = click.Choice(get_args(Mode))


def option(flag: str, metavar: str | None, help: str, *name: str, **settings: Any) -> Decorator:
    """Declare an option. `name` is the parameter's name, where that differs from the flag's."""
    return click.option(flag, *name, cls=SectionOption, metavar=metavar, help=help, **settings)


def switch(flag: str, help: str, *name: str, **settings: Any) -> Decorator:
    return option(flag, None, help, *name, is_flag=True, **settings)


def name_to_find(text: str) -> str:
    """Refuse a name that is not UTF-8: it holds surrogates, which no database can look up."""
    if text.encode(errors="replace").decode() != text:
        raise ValueError(f"{text!r} is not UTF-8.")
    return text


def batch_argument(help: str, required: bool) -> Decorator:
    return click.argument(
        "batch", type=name_to_find, required=required, help=help, shell_complete=batch_names
    )


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


json = switch("--json", "Print JSON, and nothing else, on standard output.", "as_json")
out = option(
    "--out", "DIR", "The folder for the audio and results.csv.", type=FOLDER, required=True
)
inputs = click.argument(
    "inputs",
    nargs=-1,
    type=PATH,
    metavar="[INPUT]...",
    help="Manifests, books or folders; - is standard input.",
)
texts = option("--text", "TEXT", "A text to speak. May be repeated.", "texts", multiple=True)
batch = batch_argument("The batch's name.", required=True)
job_id = click.argument("id", type=name_to_find, help="The job's id.")
any_batch = batch_argument("Only this batch.", required=False)
new_batch = option(
    "--batch",
    "NAME",
    "Name the batch. Submitting to it again renders only what has changed.",
    shell_complete=batch_names,
)
add = switch("--add", "Keep the batch's jobs that this submission lacks.")
replace = switch("--replace", "Drop those jobs and their exported files, and take this order.")
overwrite = switch("--overwrite", "Replace files that no export wrote, or that have been changed.")


def section(
    heading: str, options: Mapping[str, Option], without: Collection[str] = ()
) -> Decorator:
    """Give a command a flag for each of these options, under a heading of its help."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for name, each in reversed(list(options.items())):
            if name not in without:
                command = option(
                    f"--{name.replace('_', '-')}",
                    each.metavar,
                    _help(each),
                    type=_click_type(each),
                    multiple=Sequence[str] in get_args(each.type),
                    is_flag=each.type is bool,
                    default=None,
                    section=heading,
                    shell_complete=voice_names if name == "voice" else None,
                )(command)
        return command

    return decorate


def _help(each: Option) -> str:
    if each.default is None:
        return each.help
    default = f"{each.default:g}" if isinstance(each.default, float) else each.default
    return f"{each.help.removesuffix('.')} (default: {default})."


def _click_type(each: Option) -> Any:
    is_union = get_origin(each.type) in (Union, UnionType)
    kind = get_args(each.type)[0] if is_union else each.type
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if each.choices:
        return click.Choice(each.choices, case_sensitive=False)
    return PATH if each.metavar == "FILE" else kind


request = section("Request options", REQUEST_OPTIONS)
reading = section("Reading options", declared(ReadValues))
ending = section("When the batch ends", declared(EndingValues))
expiry = section("When the batch ends", declared(EndingValues), without=["notify"])
export = section("Export options", declared(ExportValues))
worker = section("Worker options", declared(WorkerValues))
config = section("Options", {"config": declared(WorkerValues)["config"]})
