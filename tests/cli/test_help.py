"""Help is made from the declared options, which must agree with the records that check them."""

import re
from importlib.metadata import version
from typing import get_args

import click
import pytest
from pydantic import TypeAdapter

from speechqueue.cli.commands import produce, query
from speechqueue.domain.options import (
    DEFAULTS,
    ExportValues,
    ReadValues,
    RenderValues,
    WorkerValues,
    declared,
)
from speechqueue.domain.reports.results import Filter, GroupBy
from speechqueue.domain.states import STATES
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.request import Options
from speechqueue.workers.config import WorkerConfig
from support.command_reference import every_command

RECORDS = {
    ReadValues: ReadOptions.model_fields,
    ExportValues: ExportOptions.model_fields | FolderOptions.model_fields,
    WorkerValues: WorkerConfig.model_fields,
}


def test_a_request_option_is_a_flag_a_keyword_and_a_field_with_one_default():
    flags = {flag.name: flag for flag in produce.render.params}
    assert set(flags) >= set(RenderValues.__annotations__) >= set(Options.model_fields)
    assert dict(Options()) == DEFAULTS
    assert flags["speed"].help == "How fast it speaks, from 0.25 to 4 (default: 1)."
    assert flags["verify"].type.choices == ("all", "sample", "none")
    assert (flags["only"].multiple, flags["speaker"].type, flags["seed"].type) == (
        True,
        click.STRING,
        click.INT,
    )


@pytest.mark.parametrize(("keywords", "fields"), RECORDS.items())
def test_the_other_options_state_their_records_defaults_and_choices(keywords, fields):
    options = {
        name: o for name, o in declared(keywords).items() if name not in ("lexicon", "config")
    }
    assert set(fields) - set(options) <= {"stall_seconds", "voices", "listeners", "formats"}
    for name, option in options.items():
        field = fields[name]
        assert field.default == (option.default if option.metavar else False)
        schema = TypeAdapter(field.annotation).json_schema()
        kind = schema.get("anyOf", [schema])[0]
        assert list(option.choices) == kind.get("enum", [kind["const"]] if "const" in kind else [])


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
