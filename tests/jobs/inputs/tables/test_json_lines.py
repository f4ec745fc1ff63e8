from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.source import Source
from speechqueue.jobs.inputs.tables import json_lines
from speechqueue.jobs.inputs.tables.columns import Columns
from support.files import jobs, read

ROW = '{"text":"a"}'


@pytest.mark.parametrize(
    "content",
    ["[" + f"{ROW}," * 50, f"{ROW}\n" * 50, '{\n"text":"a"}' * 50],
    ids=["list", "lines", "jq"],
)
def test_nothing_is_decoded_past_the_limit_of_rows(content, monkeypatch):
    monkeypatch.setattr(json_lines, "MAX_TABLE_ROWS", 10)
    with pytest.raises(InputError, match="11: past the limit of 10 rows"):
        read("p.json", content + "not JSON")


@pytest.mark.parametrize(
    ("before", "repeated", "after"),
    [
        ('[{"text":"a","more":[', "1234567,", "0]}]"),
        ('[{"text":"', "12345678", '"}]'),
        ('{"rows":[', f"{ROW},", "0]}"),
        ("[", '"Hello.",', "0]"),
    ],
    ids=["nested", "string", "wrapped", "strings"],
)
def test_one_huge_value_is_refused(before, repeated, after):
    with pytest.raises(InputError, match=r"^p.json, \w+ 1: past the limit of 16 MB an object"):
        read("p.json", before + repeated * 2_200_000 + after)


def test_nested_values_count_towards_one_limit(monkeypatch):
    monkeypatch.setattr(json_lines, "MAX_JSON_VALUES", 20)
    with pytest.raises(InputError, match=r"row 4: past the limit of 20 values a file"):
        read("p.jsonl", '{"text":"a","more":{"list":[1,2,3]}}\n' * 9)


def test_rows_that_make_no_job_have_a_limit_too():
    source = Source("p.jsonl", "p", b'{"text":""}\n' * 300_000)
    with pytest.raises(InputError, match="row 220001: past the limit of 220,000 rows"):
        list(json_lines.records(source))


def test_an_object_with_too_many_keys_is_refused():
    keys = "".join(f'"k{number}":0,' for number in range(17_000))
    with pytest.raises(InputError, match="16,384 keys an object"):
        read("p.jsonl", f'{{{keys}"text":"a"}}')


@pytest.mark.parametrize("length", [*range(4070, 4090), 70_000, 1_100_000])
def test_an_item_of_any_length_is_read_whole(length):
    content = f'[{{"text":"{"a" * length}\\u00e9","greedy":true}} , {ROW}]\n[]\n[{ROW}]'
    assert [job["text"] for job in jobs(read("p.json", content))] == ["a" * length + "é", "a", "a"]


@pytest.mark.parametrize("end", ['{"text" "b"}]', f"{ROW} {ROW}]", "]", ROW, '{"text":"b'])
def test_a_fault_in_a_list_is_placed_by_its_line(end):
    with pytest.raises(InputError, match=r"^p.json: not JSON .* line 3 column"):
        read("p.json", f"[\n{ROW},\n{end}")


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *[(7.0, "7"), (1.5, "1.5"), (np.int64(7), "7"), (np.float64(7), "7")],
        *[(np.float32(0.9), "0.9"), (Decimal("1.10"), "1.10"), (np.True_, True)],
        *[(missing, "") for missing in (None, np.nan, np.float32("nan"), pd.NA, pd.NaT)],
    ],
)
def test_pythons_values_become_cells(value, cell):
    record = {"text": "Hi", "id": value, "count": np.int64(3)}
    cells = json_lines.cells(record, Columns().layout(list(record), "row 1"))
    assert cells == ["Hi", cell, 3]
    assert list(map(type, cells)) == [str, type(cell), int]
