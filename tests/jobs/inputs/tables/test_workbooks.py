import datetime
import io
import zipfile
from pathlib import Path

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs import source
from speechqueue.jobs.inputs.lexicons import read_lexicon
from speechqueue.jobs.inputs.reader import read_inputs
from speechqueue.jobs.inputs.tables import workbooks
from support.files import jobs, read, xlsx, zipped

SHEET = "xl/worksheets/sheet1.xml"
HELLO = '<c t="inlineStr"><is><t>Hello</t></is></c>'


def opened(content):
    return zipfile.ZipFile(io.BytesIO(content))


def parts(content):
    archive = opened(content)
    return {name: archive.read(name).decode() for name in archive.namelist()}


def raw_xlsx(rows, strings="", number_format="General"):
    """A `text` header and then `rows`, which is XML. Style 1 has the number format."""

    def set_format(workbook):
        workbook["S"]["A1"].number_format = number_format

    files = parts(xlsx(set_format, S=[["text"]]))
    header = '<row><c t="s"><v>0</v></c></row>'
    files[SHEET] = f"<worksheet><sheetData>{header}{rows}</sheetData></worksheet>"
    files["xl/strings.xml"] = f"<sst><si><t>text</t></si>{strings}</sst>"
    link = '<Relationship Id="s" Type="relationships/sharedStrings" Target="strings.xml"/>'
    links = "xl/_rels/workbook.xml.rels"
    files[links] = files[links].replace("</Relationships>", f"{link}</Relationships>")
    return zipped(files)


def strict(content):
    """The same workbook in ISO's namespaces."""
    old, new = "schemas.openxmlformats.org", "purl.oclc.org/ooxml"
    return zipped(
        {
            name: xml.replace(f"{old}/spreadsheetml/2006", f"{new}/spreadsheetml").replace(
                f"{old}/officeDocument/2006", f"{new}/officeDocument"
            )
            for name, xml in parts(content).items()
        }
    )


def ods(*sheets, styles=""):
    tables = "".join(f'<t:table t:name="S" t:style-name="s">{rows}</t:table>' for rows in sheets)
    spaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in {"o": "office", "s": "style", "t": "table", "x": "text"}.items()
    )
    return zipped({"content.xml": f"<o:document {spaces}>{styles}{tables}</o:document>"})


def row(text, height=1, width=1):
    cell = f'<t:table-cell t:number-columns-repeated="{width}"><x:p>{text}</x:p></t:table-cell>'
    return f'<t:table-row t:number-rows-repeated="{height}">{cell}</t:table-row>'


def texts(content):
    return [job["text"] for job in jobs(read("p.xlsx", content))]


def cells(content, **options):
    return [row.cells for _, rows in workbooks.sheets(opened(content), **options) for row in rows]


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
        (-1234.5, "#,##0.00\\ [$€-407];[Red]\\-#,##0.00\\ [$€-407]", "-1,234.50 €"),
        (5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$5.00"),
        (12345, "0.00E+00", "1.23E+04"),
        (datetime.time(9, 5), "h:mm", "9:05"),
        (datetime.time(21, 0), "[$-409]h:mm\\ AM/PM;@", "9:00 PM"),
        (datetime.time(0, 0), "hh:mm", "00:00"),
        (datetime.datetime(2026, 3, 4, 9, 30), "m/d/yy h:mm", "2026-03-04 09:30"),
        (datetime.date(2026, 3, 4), "mm-dd-yy", "2026-03-04"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (0.75, "# ?/?", "3/4"),
        (datetime.date(2026, 3, 1), "mmmm yyyy", "March 2026"),
        (datetime.timedelta(hours=26, minutes=30), "[h]:mm", "26:30"),
        (datetime.timedelta(days=2, seconds=5), "[h]:mm:ss", "48:00:05"),
        (-5, "#,##0_);(#,##0)", "-5"),
        (True, "General", "TRUE"),
        ("12", '"Gate "@', "Gate 12"),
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

    (problem,) = map(str, read("p.xlsx", xlsx(add_stray, Sheet=[["text"], ["Hi"]])).problems)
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


def test_a_workbook_may_count_its_dates_from_1904():
    def edit(workbook):
        workbook.epoch = CALENDAR_MAC_1904

    content = xlsx(edit, S=[["text"], [datetime.date(2026, 3, 4)]])
    assert "<v>44623</v>" in parts(content)[SHEET]
    assert texts(content) == ["2026-03-04"]


def test_a_long_integer_keeps_every_digit():
    assert texts(raw_xlsx("<row><c><v>12345678901234567</v></c></row>")) == ["12345678901234567"]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [(0.9, "0%", "90%"), (1000, "0.0E+0", "1.0E+3"), (1.25, "0.#", "1.3"), (2, "General", "2")],
)
def test_a_formatted_cell_keeps_its_plain_number(value, number_format, shown):
    content = raw_xlsx(f'<row><c s="1"><v>{value}</v></c></row>', number_format=number_format)
    _, [cell] = cells(content)
    assert (cell, workbooks.plain(cell)) == (shown, str(value))


def test_options_ignore_the_format_that_ids_and_extra_cells_keep():
    def edit(workbook):
        for cell, code in zip(workbook["S"][2], ["000", "@", "# ?/?", "#,##0", "0%"], strict=True):
            cell.number_format = code

    rows = [["id", "text", "speed", "seed", "share"], [10, "Hi", 0.9, 1000, 0.5]]
    assert jobs(read("p.xlsx", xlsx(edit, S=rows))) == [
        {"id": "010", "text": "Hi", "speed": 0.9, "seed": 1000, "extra": {"share": "50%"}}
    ]


def test_styled_runs_are_joined_without_their_phonetic_guide():
    raised = '<r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r>'
    strings = f"<si><r><t>10</t></r>{raised}<rPh><t>guide</t></rPh></si>"
    assert texts(raw_xlsx('<row><c t="s"><v>1</v></c></row>', strings)) == ["10⁶"]


def test_raised_digits_in_an_ods_stay_raised():
    style = '<s:style s:name="up"><s:text-properties s:text-position="super 58%"/></s:style>'
    content = ods(row('10<x:span x:style-name="up">6</x:span> cells'), styles=style)
    assert cells(content) == [["10⁶ cells"]]


def test_strict_open_xml_is_read():
    assert texts(strict(xlsx(S=[["text"], ["Please hold."]]))) == ["Please hold."]


@pytest.mark.parametrize(
    ("iso", "number_format", "shown"),
    [
        ("2026-03-04", "d mmmm yyyy", "4 March 2026"),
        ("1900-01-15", "d mmmm yyyy", "15 January 1900"),
        ("1850-03-04", "mm-dd-yy", "1850-03-04"),
        ("2026-03-04T21:04:59.9999998Z", "m/d/yy h:mm", "2026-03-04 21:05"),
        ("09:30:00.000", "h:mm AM/PM", "9:30 AM"),
        ("PT26H30M", "[h]:mm", "26:30"),
    ],
)
def test_dates_saved_as_iso_text_take_their_format(iso, number_format, shown):
    rows = f'<row><c t="d" s="1"><v>{iso}</v></c></row>'
    assert texts(strict(raw_xlsx(rows, number_format=number_format))) == [shown]


def test_a_duration_saved_as_a_date_in_1900_is_not_guessed():
    rows = '<row><c t="d" s="1"><v>1900-01-01T02:30:00</v></c></row>'
    with pytest.raises(InputError, match="not as Strict Open XML"):
        texts(raw_xlsx(rows, number_format="[h]:mm"))


@pytest.mark.parametrize(
    "content",
    [
        xlsx(S=[["text"], ['="Press "&1']]),
        raw_xlsx("<row><c><f>B2</f><v>0</v></c></row>"),
        ods(row("text") + '<t:table-row><t:table-cell t:formula="of:=1"/></t:table-row>'),
    ],
    ids=["left out", "saved as 0", "ods"],
)
def test_a_formula_with_no_saved_value_is_named(content):
    with pytest.raises(InputError, match="sheet 'S', row 2: a formula has no saved value"):
        cells(content)
    assert cells(content, unsaved="?") == [["text"], ["?"]]


def test_a_formula_may_give_an_empty_text():
    assert cells(raw_xlsx('<row><c t="str"><f>""</f><v></v></c></row>')) == [["text"]]


def test_hidden_sheets_are_read_when_asked_for():
    def hide(workbook):
        workbook["Old"].sheet_state = "hidden"

    content = xlsx(hide, New=[["a"]], Old=[["b"]])
    assert (cells(content), cells(content, hidden=True)) == ([["a"]], [["a"], ["b"]])


HIDING = '<s:style s:name="s"><s:table-properties t:display="false"/></s:style>'
BINARY = '<a><Relationship Id="a" Type="officeDocument" Target="xl/workbook.bin"/></a>'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ods(row("text"), styles=HIDING), "no visible sheet"),
        (zipped({"META-INF/manifest.xml": "<a><encryption-data/></a>"}), "is locked with a pass"),
        (zipped({"_rels/.rels": BINARY}), r"binary workbook \(.xlsb\)"),
    ],
    ids=["hidden", "password", "xlsb"],
)
def test_a_workbook_that_gives_no_sheet_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read("p.xlsx", content)


def test_repeated_rows_and_cells_are_spelled_out_and_empty_ones_are_free():
    content = ods(row("a", 2, 3) + row("", 1_000_000, 16_384) + row("b"))
    rows = [row for _, rows in workbooks.sheets(opened(content)) for row in rows]
    assert rows == [(1, ["a"] * 3), (2, ["a"] * 3), (1_000_003, ["b"])]


OVERSIZED = {
    "block": (lambda: ods(row("a", 100_000, 16_000)), "256 MB"),
    "block under a header": (lambda: ods(row("text") + row("a", 100_000, 16_000)), "256 MB"),
    "narrower block": (lambda: ods(row("a", 100_000, 100)), "3,000,000 cells"),
    "repeated header": (lambda: ods(row("text", 10**12)), "256 MB"),
    "repeated rows": (lambda: ods(row("text") + row("a", 1_000_000)), "220,000 rows"),
    "repeated cells": (lambda: ods(row("a", 1, 17_000)), "16,384 columns"),
    "repeated long text": (lambda: ods(row("a" * 20_000, 1, 16_000)), "256 MB"),
    "wide header": (lambda: ods(row("text") + row("h", 1, 9000) + row("a", 9000)), "3,000,000"),
    "two sheets": (lambda: ods(*[row("a", 9000, 200)] * 2), "3,000,000 cells"),
    "many rows": (lambda: raw_xlsx(f"<row>{HELLO}</row>" * 300_000), "220,000 rows"),
    "far right": (lambda: raw_xlsx('<row><c r="XFD1"><v>1</v></c></row>' * 999), "3,000,000 cells"),
    "empty cells": (lambda: raw_xlsx(f"<row>{'<c/>' * 13_000_000}</row>"), "12,000,000 XML tags"),
    "many strings": (
        lambda: raw_xlsx('<row><c t="s"><v>999999</v></c></row>', "<si/>" * 13_000_000),
        "12,000,000 XML tags",
    ),
    "long string": (
        lambda: raw_xlsx('<row><c t="s"><v>1</v></c></row>', f"<si><t>{'a' * 2**25}</t></si>"),
        "16 MB a cell",
    ),
}


@pytest.mark.parametrize(("make", "limit"), OVERSIZED.values(), ids=OVERSIZED)
def test_an_oversized_workbook_is_refused_by_its_limit(make, limit):
    with pytest.raises(InputError, match=f"past the limit of .*{limit}"):
        read("p.xlsx", make())


def test_an_oversized_lexicon_is_refused(tmp_path):
    (tmp_path / "words.ods").write_bytes(ods(row("a", 100_000, 16_000)))
    with pytest.raises(InputError, match="past the limit"):
        read_lexicon(tmp_path / "words.ods")


def test_a_huge_sheet_with_no_text_column_is_only_looked_into():
    files = parts(xlsx(Data=[], Prompts=[["text"], ["Hi"]]))
    files[SHEET] = f"<worksheet>{f'<row>{HELLO}</row>' * 300_000}</worksheet>"
    assert texts(zipped(files)) == ["Hi"]
