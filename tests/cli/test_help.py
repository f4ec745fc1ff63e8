"""Help repeats what the records behind the options declare, and must keep to it."""

import re
from importlib.metadata import version
from typing import get_args

import click
import pytest
from pydantic import TypeAdapter

from speechqueue.cli import options
from speechqueue.cli.commands import query
from speechqueue.jobs.keywords import ExportValues, OptionValues, RenderValues
from speechqueue.jobs.output import ExportOptions
from speechqueue.jobs.request import Options
from speechqueue.storage.db.schema import STATES
from speechqueue.storage.reports.results import Filter, GroupBy
from speechqueue.workers.config import WorkerConfig
from support.command_reference import every_command

RECORDS = [
    (options.REQUEST, Options),
    (options.EXPORT, ExportOptions),
    (options.WORKER, WorkerConfig),
]
FIELDS = {
    name: (table[name], field)
    for table, record in RECORDS
    for name, field in record.model_fields.items()
    if name in table
}


def test_flags_keywords_and_fields_have_the_same_names():
    assert set(options.REQUEST) == set(OptionValues.__annotations__) == set(Options.model_fields)
    assert (
        set(options.EXPORT) == set(ExportValues.__annotations__) == set(ExportOptions.model_fields)
    )
    flags = {*options.REQUEST, *options.READING, *options.EXPORT, *options.WORKER}
    assert flags == set(RenderValues.__annotations__)


@pytest.mark.parametrize("name", FIELDS)
def test_help_states_the_records_default_and_choices(name):
    (kind, _, help), field = FIELDS[name]
    if field.default is not None and kind is not bool:
        assert type(field.default)(re.search(r"\(default: (.*?)\)", help)[1]) == field.default
    schema = TypeAdapter(field.annotation).json_schema()
    assert list(getattr(kind, "choices", ())) == schema.get("anyOf", [schema])[0].get("enum", [])


def test_results_offers_the_filters_states_and_groups_that_the_query_has():
    kinds = {parameter.name: parameter.type for parameter in query.results.params}
    assert set(Filter.__annotations__) - set(kinds) == {"id", "search"}
    assert (kinds["state"].choices, kinds["group_by"].choices) == (tuple(STATES), get_args(GroupBy))


def test_every_parameter_has_one_line_of_help_a_metavar_and_names_its_choices():
    for context in every_command():
        assert not context.command.get_short_help_str(80).endswith("..."), context.command_path
        for parameter in context.command.params:
            assert re.fullmatch(r".{10,90}\.", parameter.help), parameter
            assert all(c in parameter.help for c in getattr(parameter.type, "choices", ()))
            if isinstance(parameter, click.Option) and not parameter.is_flag:
                assert parameter.metavar.isupper(), parameter


def test_version_and_a_bare_command(cli):
    assert cli("--version").stdout == f"speechqueue {version('speechqueue')}\n"
    assert cli(code=2).stderr == cli("-h").stdout
