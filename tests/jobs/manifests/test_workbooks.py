import datetime
from pathlib import Path

import pytest

from speechqueue.jobs.manifests import read_inputs, source
from speechqueue.storage.errors import InputError
from support.files import jobs, read, xlsx, zipped


@pytest.mark.parametrize("name", ["typed.xlsx", "typed.ods"])
def test_typed_cells_are_read_as_the_sheet_shows_them(name):
    """LibreOffice saved both, with a title, a comment, a formula and a hidden sheet."""
    manifest = read_inputs([Path(__file__).parent / "data" / name])
    assert jobs(manifest) == [
        {"id": "010", "text": 'Two\nlines,  "quoted"', "speed": 1.25, "no_reuse": True},
        {"id": "7", "text": "$5.50"},
        {"id": "share", "text": "50%"},
        {"id": "date", "text": "2026-03-04"},
        {"id": "sum", "text": "Press 2"},
        {"id": "same", "text": "same"},
    ]
    assert manifest.requests[2].origin.endswith(f"{name}, sheet 'Prompts', row 8")
    assert [warning.split(", ")[-1] for warning in manifest.warnings] == [
        "sheet 'Notes': skipped; no text column"
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (7.0, "General", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (4915112345678, "General", "4915112345678"),
        (1.1, "0.00", "1.10"),
        (-1234.5, "#,##0.00\\ [$€-407];[Red]\\-#,##0.00", "-1,234.50 €"),
        (5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$5.00"),
        (12345, "0.00E+00", "12345"),
        (datetime.time(9, 5), "h:mm", "09:05"),
        (datetime.time(21, 0), "[$-409]h:mm\\ AM/PM;@", "9:00 PM"),
        (datetime.time(0, 0), "h:mm", "00:00"),
        (datetime.datetime(2026, 3, 4, 9, 30), "m/d/yy h:mm", "2026-03-04 09:30"),
        ("One_x000D_\nTwo", "@", "One\nTwo"),
    ],
)
def test_excels_number_formats_are_applied(value, number_format, shown):
    def set_format(workbook):
        workbook["Sheet"]["A2"].number_format = number_format

    content = xlsx(set_format, Sheet=[["text"], [value]])
    assert read("p.xlsx", content).requests[0].text == shown


def test_every_sheet_with_a_text_column_is_read():
    content = xlsx(One=[["text"], ["Hi"]], Two=[["text"], ["Bye", "a remark"]])
    assert jobs(read("p.xlsx", content)) == [
        {"id": "p-000001", "text": "Hi"},
        {"id": "p-000002", "text": "Bye", "extra": {"column 2": "a remark"}},
    ]


def test_a_stray_cell_in_the_far_corner_is_one_bad_row():
    def add_stray(workbook):
        workbook["Sheet"]["XFD1048576"] = "x"

    (problem,) = read("p.xlsx", xlsx(add_stray, Sheet=[["text"], ["Hi"]])).problems
    assert "row 1048576: the text is empty" in problem


def test_a_workbook_with_no_text_column_lists_what_it_has():
    with pytest.raises(InputError, match=r"sheet 'Menu': no column .* 'key', 'prompt'"):
        read("p.xlsx", xlsx(Menu=[["Title"], ["key", "prompt"], ["a", "Hi"]]))


@pytest.mark.parametrize("name", ["p.xlsx", "p.ods", "p.epub"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"id,text\na,Hi",
        xlsx(Sheet=[["text"]])[:-200],
        zipped({"readme": "Hi"}),
        zipped({"content.xml": "<open>"}),
        zipped({"content.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}),
    ],
    ids=["empty", "text", "cut short", "other archive", "bad XML", "entities"],
)
def test_a_damaged_archive_is_refused_plainly(name, content):
    with pytest.raises(InputError, match=f"^{name}: damaged"):
        read(name, content)


@pytest.mark.parametrize("name", ["p.xlsx", "p.ods", "p.epub"])
def test_an_archive_past_the_unpacked_limit_is_refused(name, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MB"):
        read(name, zipped({"a": bytes(1 << 19), "b": bytes(1 << 20)}))


@pytest.mark.parametrize(
    ("number", "format", "shown"),
    [(2.5, "0", "3"), (1.005, "0.00", "1.01"), (0.125, "0%", "13%"), (1e40, "0", "1" + "0" * 40)],
)
def test_a_half_is_rounded_up_as_the_sheet_shows_it(number, format, shown):
    def edit(workbook):
        workbook["S"]["A2"].number_format = format

    [job] = jobs(read("p.xlsx", xlsx(edit, S=[["text"], [number]])))
    assert job["text"] == shown
