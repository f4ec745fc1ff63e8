import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.lexicons import read_sheets
from support.files import jobs, read, xlsx

ROWS = [
    ["id", "text", "speed", "note"],
    ["010", "Été à Noël, déjà; €5 “off”", "1.25", "new"],
    ["7", '"Wait," he said.', "", ""],
]
JOBS = [
    {"id": "010", "text": "Été à Noël, déjà; €5 “off”", "speed": 1.25, "extra": {"note": "new"}},
    {"id": "7", "text": '"Wait," he said.', "extra": {"note": ""}},
]


def saved(rows=ROWS, delimiter=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_every_delimiter_and_encoding_gives_the_same_jobs(delimiter, encoding):
    assert jobs(read("p.csv", saved(delimiter=delimiter).encode(encoding))) == JOBS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", "sep=;\r\n" + saved(delimiter=";")),
        ("p.csv", '"sep=,"\r\n' + saved()),
        ("p.csv", "Prompts, spring; draft\n\n" + saved(delimiter=";")),
        ("p.csv", "Text,,,\n,,,\n" + saved()),
        ("P.CSV", saved([[" ID", "Text ", "SPEED", "note"], *ROWS[1:]])),
        ("p.csv", saved([ROWS[0], [], ROWS[1], [""] * 4, ROWS[2], [" "], []])),
        ("p.csv", saved([["", *row, "", ""] for row in ROWS])),
        ("p.csv", saved([ROWS[0], ROWS[1], ROWS[0], ROWS[2][:2]])),
        ("p.csv", saved(lineterminator="\r")),
        ("p.csv", saved(quoting=csv.QUOTE_ALL).replace('","', '", "')),
        ("p.csv", saved(delimiter=";").replace("1.25", "1,25")),
        ("p.tsv", "\n".join(map("\t".join, ROWS))),  # Google Sheets quotes nothing.
        ("p.txt", saved(delimiter="\t").encode("utf-16")),  # Excel's "Unicode Text".
        ("p.xlsx", xlsx(Sheet=[["Prompts"], [], *ROWS])),
        ("p.csv", xlsx(Sheet=ROWS)),
        ("piped", saved()),
        ("p.csv", f"\ufeff{saved(ROWS[:2])}\ufeff{saved(ROWS[::2])}"),  # Joined with `cat`.
    ],
    ids=lambda value: value if len(value) < 8 else "",
)
def test_files_as_people_save_them_give_the_same_jobs(name, content):
    assert jobs(read(name, content)) == JOBS


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.text("ab ,;|\"'\n", min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_spreadsheets_quoting(texts, delimiter):
    content = saved([["id", "text"], *enumerate(texts)], delimiter)
    assert [job["text"] for job in jobs(read("p.csv", content))] == texts


def test_a_single_column_keeps_its_commas_and_gets_sortable_ids():
    assert jobs(read("menu.csv", 'text\nOne, two; three\n\n"Four, five"\n')) == [
        {"id": "menu-000001", "text": "One, two; three"},
        {"id": "menu-000002", "text": "Four, five"},
    ]


def test_other_headers_are_mapped_and_the_rest_are_extra():
    content = "Key,Prompt Text,text,Title\nhi,Hello.,old,Greeting\n"
    extra = {"text": "old", "Title": "Greeting"}
    assert jobs(read("p.csv", content, text_column="prompt text", id_column="KEY")) == [
        {"id": "hi", "text": "Hello.", "title": "Greeting", "extra": extra}
    ]


def test_options_are_read_in_any_locale_and_spelling():
    content = "id;text;Sentence Pause;no-reuse;Greedy;Mode;minSnrDb;Priority;Seed\n"
    content += "a;Hi;０,２５;TRUE;FALSCH;Streaming;3,5;−7,0;1\xa0234\n"
    options = {"sentence_pause": 0.25, "no_reuse": True, "greedy": False, "mode": "streaming"}
    assert jobs(read("p.csv", content)) == [
        {"id": "a", "text": "Hi", "min_snr_db": 3.5, "priority": -7, "seed": 1234, **options}
    ]


def test_all_bad_rows_are_reported_by_the_number_that_a_spreadsheet_shows():
    manifest = read(
        "p.csv",
        'id,text,seed\na,"Two\nlines"\n\nb,\n../c,Hi\nd,Hi,1.000\ne,One, two, three\n'
        'f,"Hi," she said\ng,#NAME?\n,Hi\nh,Hi,many\nok,Hi\ni,"Never closed\nj,Hi\n',
    )
    assert [request.origin for request in manifest.requests] == ["p.csv, row 2", "p.csv, row 12"]
    causes = {4: "empty", 5: "relative path", 6: "locale", 7: "4 cells", 8: "quotation mark"}
    causes |= {9: "#NAME?", 10: "id: it is empty", 11: "seed", 13: "quotation mark"}
    for problem, (row, cause) in zip(map(str, manifest.problems), causes.items(), strict=True):
        assert problem.startswith(f"p.csv, row {row}: ")
        assert cause in problem


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        ("key;prompt\na;Hi\n", {}, "no column is named 'text' .found 'key', 'prompt'.*--text-col"),
        ("a,Hello\nb,Bye\n", {}, "add a header"),
        ("id,text,Text\na,b,c\n", {}, "two columns are named 'Text'"),
        ("key,text\na,b\n", {"id_column": "name"}, "--id-column one of 'key', 'text'"),
        ("id,text\n1,Привет, как дела? Хорошо".encode("cp1251"), {}, "save it as UTF-8"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(content, columns, cause):
    with pytest.raises(InputError, match=f"^p.csv: .*{cause}"):
        read("p.csv", content, **columns)


def test_columns_that_look_meant_for_a_field_get_a_warning():
    names, voice = read("p.csv", "File name,text,voise,note\na,Hi,x,y\n").warnings
    assert "'File name', use --id-column" in names
    assert "did you mean 'voice'?" in voice


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.txt", "p.psv"])
@pytest.mark.parametrize(
    "header", ["", "\ufeff\r\n", "id|text\n", "sep=|\n", "My clips\n\n", "Clips|\n|\n"]
)
def test_ljspeech_has_no_quoting(name, header):
    assert jobs(read(name, header + 'a|"Wait, he said\r\n\r\nb|Next, text, then"\r\n')) == [
        {"id": "a", "text": '"Wait, he said'},
        {"id": "b", "text": 'Next, text, then"'},
    ]


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_ljspeech_saved_by_a_csv_writer_loses_only_its_quoting(quoting):
    content = saved([["a", 'Say "hi"']], "|", quoting=quoting) + 'b|"Hi," he said, "go"\nc|"Hi"'
    texts = [job["text"] for job in jobs(read("m.csv", content))]
    assert texts == ['Say "hi"', '"Hi," he said, "go"', '"Hi"']


def test_one_odd_row_does_not_turn_ljspeech_into_prose():
    (problem,) = map(str, read("m.txt", "a|Hi\nb|A wrapped\nline\nc|Bye\n").problems)
    assert problem.startswith("m.txt, row 3: has no text")


@pytest.mark.parametrize(
    "content",
    [
        "Prompt\tWording\nhi\tHello.\n",
        'welcome,Hello there.\nhold,"Please, wait."\n',
        '"a b","Hello."\n"c","Bye."\n',
        "1;Hello there.\n2;Please wait.\n",
        "menu_1, Hello there.\nmenu_2, Please wait.\n",
        "Hello there.|a\nPlease wait.|b\n",
    ],
)
def test_a_table_that_is_taken_for_prose_gets_a_warning(content):
    (warning,) = read("p.txt", content).warnings
    assert "--text-column" in warning


@pytest.mark.parametrize(
    "content",
    [
        "\tIndented.\n\tAnd again.\n",
        "Well, it rains;\nStill, we go,\n",
        '"Yes," she said.\n"No", he said.\n',
        "It cost 1,200 pounds.\nOr 12,000.\n",
    ],
)
def test_prose_with_commas_is_not_taken_for_a_table(content):
    assert read("p.txt", content).warnings == []


def test_a_text_header_makes_a_table_of_a_txt_file():
    assert [job["text"] for job in jobs(read("p.txt", "text,note\nHi.,x\n"))] == ["Hi."]


def test_ljspeech_with_three_columns_speaks_the_last():
    assert jobs(read("metadata.csv", "a|In 1850|In eighteen fifty\nb|Hi|Hi\nc|Bye|\n")) == [
        {"id": "a", "text": "In eighteen fifty", "extra": {"transcription": "In 1850"}},
        {"id": "b", "text": "Hi", "extra": {"transcription": "Hi"}},
        {"id": "c", "text": "Bye", "extra": {"transcription": "Bye"}},
    ]


def test_ljspeech_whose_last_column_looks_like_a_label_gets_a_warning():
    (warning,) = read("m.csv", "a|Good morning.|anna\nb|Good night.|ben\n").warnings
    assert "add a header such as id|text|note" in warning
    assert read("m.csv", "a|anna|Good morning.\nb|ben|Good night.\n").warnings == []


def test_ljspeech_reports_rows_of_another_shape():
    extra, empty = map(str, read("m.csv", "a|Hi\nb|This | that\nc|\nd|Bye\n").problems)
    assert extra.startswith("m.csv, row 2: has more '|'")
    assert empty.startswith("m.csv, row 3: has no text")


def test_json_lines_keep_ids_as_typed_and_extra_values_as_they_are():
    content = '\ufeff{"ID": 1.10, "Text": "a\u2028b", "speed": 2, "tags": [1], "n": NaN}\r\n\r\n'
    content += '{"id": 7, "text": "\\ud800\\u0000", "voice": null, "greedy": true}\n{"text": 5}'
    assert jobs(read("p.jsonl", content)) == [
        {"id": "1.10", "text": "a\u2028b", "speed": 2, "extra": {"tags": [1], "n": None}},
        {"id": "7", "text": "\ufffd ", "greedy": True},
        {"id": "p-000003", "text": "5"},
    ]


@pytest.mark.parametrize("name", ["p.json", "p.jsonl", "piped"])
def test_a_json_list_is_read_like_json_lines(name):
    assert jobs(read(name, '[\n {"id": "a",\n  "text": "Hi"}\n]')) == [{"id": "a", "text": "Hi"}]


def test_objects_may_follow_one_another_over_many_lines():
    content = '{\n  "text": "Hi"\n}\n{\n  "text": "Bye"\n}\n'
    assert [job["text"] for job in jobs(read("piped", content))] == ["Hi", "Bye"]


def test_each_bad_json_line_is_reported():
    bad = ['{"id": "a"', "[1]", '{"id": "a"}', '{"text": ["Hi"]}', "[" * 100_000]
    manifest = read("p.jsonl", "\n".join(['{"text": "Hi"}', *bad]))
    causes = ["not JSON", "not an object", "no column is named 'text'", "the text is not", "not JS"]
    for row, (problem, cause) in enumerate(
        zip(map(str, manifest.problems), causes, strict=True), 2
    ):
        assert problem.startswith(f"p.jsonl, row {row}: {cause}")


@pytest.mark.parametrize(
    "content",
    [
        b'SQL,sequel\n\nNGINX,"engine, ex"\n',
        b"SQL;sequel;\r\n;;\r\nNGINX;engine, ex;\r\n",
        "SQL\tsequel\n\nNGINX\tengine, ex\n".encode("utf-16"),
        xlsx(Words=[["SQL", "sequel"], [], ["NGINX", "engine, ex"]]),
    ],
    ids=["comma", "semicolon", "tab", "xlsx"],
)
def test_a_table_with_no_header_is_read_as_rows(content, tmp_path):
    (tmp_path / "words").write_bytes(content)
    (rows,) = read_sheets(tmp_path / "words").values()
    assert rows == [(1, ["SQL", "sequel"]), (3, ["NGINX", "engine, ex"])]
