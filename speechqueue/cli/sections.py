"""Click's classes, with help that lists options and commands under headings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import click


class SectionOption(click.Option):
    def __init__(self, *names: Any, section: str = "Options", **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.section = section

    def get_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [self.get_help_spec(ctx)] if self.required else []


def help_sections(context: click.Context) -> dict[str, list[tuple[str, str]]]:
    """Group the command's parameters by heading, each as it is typed and with its help."""
    sections = defaultdict(list)
    for parameter in context.command.params:
        if isinstance(parameter, click.Option):
            heading = getattr(parameter, "section", "Options")
            sections[heading].append((parameter.get_help_spec(context), parameter.help or ""))
        elif isinstance(parameter, click.Argument):
            sections["Arguments"].append(parameter.get_help_record(context))
    return sections


class SectionCommand(click.Command):
    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        for heading, rows in help_sections(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(rows)


class SectionGroup(click.Group):
    def __init__(self, sections: Mapping[str, Sequence[click.Command]], **settings: Any) -> None:
        super().__init__(commands=[c for part in sections.values() for c in part], **settings)
        self.sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, commands in self.sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(limit=100)) for c in commands]
                )
