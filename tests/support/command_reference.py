"""Prints docs/commands.md. `make reference` runs it."""

import inspect
import re
from collections import Counter

import click

from speechqueue.cli import EXIT_CODES, app
from speechqueue.cli.sections import help_sections

OPENING = """\
# Commands

This page is made from the commands' own help, by `make reference`. `speechqueue COMMAND --help`
(or `-h`) prints the same. Progress, warnings and errors always go to standard error."""


def every_command(command=app, parent=None):
    """A context for the command and for each one below it, in the order of the help."""
    context = click.Context(command, parent, command.name)
    yield context
    for below in getattr(command, "commands", {}).values():
        yield from every_command(below, context)


def reference():
    root, *commands = every_command()
    shared = _shared_sections(commands)
    parts = [OPENING]
    parts.append(
        _table("Command", [(_link(c), c.command.get_short_help_str(100)) for c in commands])
    )
    parts.append(_parameters("Before the command", help_sections(root)["Options"]))
    parts.append(_table("Exit code", EXIT_CODES.items()))
    common = _common_options(commands)
    for context in commands:
        parts += _describe(context, shared, common)
    parts += ["## Common options", _parameters("Option", common)]
    for heading, rows in shared.items():
        parts += [f"## {heading}", _parameters("Option", rows)]
    return "\n\n".join(parts) + "\n"


def _shared_sections(commands):
    """The sections that several commands have, which the page lists once."""
    found = {}
    for context in commands:
        for heading, rows in help_sections(context).items():
            if heading not in ("Arguments", "Options"):
                found.setdefault(heading, []).append(rows)
    return {heading: max(each, key=len) for heading, each in found.items() if len(each) > 1}


def _common_options(commands):
    """The options under no heading that three or more commands have."""
    rows = Counter(row for context in commands for row in help_sections(context)["Options"])
    return [row for row, count in rows.items() if count >= 3]


def _describe(context, shared, common):
    yield f"## {_name(context)}"
    yield "    " + " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    yield _quote_flags(inspect.cleandoc(context.command.help).replace("\n\n", "\n"))
    sections = help_sections(context)
    own = [row for heading, rows in sections.items() if heading not in shared for row in rows]
    if listed := [row for row in own if row not in common]:
        yield _parameters("Argument or option", listed)
    links = [f"[`{row[0].split()[0]}`](#common-options)" for row in own if row in common]
    for heading in filter(shared.__contains__, sections):
        lacks = [
            f"`{row[0].split()[0]}`" for row in shared[heading] if row not in sections[heading]
        ]
        links.append(_anchor(heading.lower()) + (f" (but not {', '.join(lacks)})" if lacks else ""))
    if links:
        yield f"Also: {', '.join(links)}."


def _name(context):
    return context.command_path.removeprefix("speechqueue ")


def _link(context):
    return _anchor(_name(context))


def _anchor(heading):
    return f"[{heading}](#{heading.replace(' ', '-')})"


def _parameters(title, rows):
    return _table(title, [(f"`{typed}`", _quote_flags(help)) for typed, help in rows])


def _quote_flags(text):
    return re.sub(r"`.*?`|(?<!\S)--?[a-z][\w-]*|\$\w+", lambda m: f"`{m[0].strip('`')}`", text)


def _table(title, rows):
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *(f"| {a} | {b} |" for a, b in rows)])


if __name__ == "__main__":
    print(reference(), end="")
