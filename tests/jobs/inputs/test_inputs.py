import io
import json
from pathlib import Path

import pytest

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES
from speechqueue.jobs.inputs import manifest
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.reader import read_inputs
from speechqueue.jobs.inputs.tables import delimited
from support.files import epub, jobs, read, xlsx


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["It’s a long\nline.\n\nCafé.\n", "Text, and more\n", "Text\n\nA title.", "a|b", "{x}"]
)
def test_prose_is_handed_over_as_it_is(text, encoding):
    content = text.replace("\n", "\r\n").encode(encoding)
    assert jobs(read("Sailor's Tale.v2.TXT", content)) == [{"id": "Sailor's Tale.v2", "text": text}]


@pytest.mark.parametrize("text", ["Streaming;3,5;−7,0", "°C ± × ÷ § ¶", "# coding: cp1252\né"])
def test_valid_utf_8_is_never_taken_for_windows_1252(text):
    assert jobs(read("a.txt", text)) == [{"id": "a", "text": text}]


def test_a_folder_is_read_in_natural_order_without_its_litter(tmp_path):
    wanted = ["ch 2.txt", "ch 2b.txt", "Ch 10.md", "extras/end.txt"]
    for name in [*wanted, "._ch 2.txt", "~$p.xlsx", ".git/a.txt", "map.jpg", "results.csv"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Hi")
    found = read_inputs([tmp_path])
    assert [job["id"] for job in jobs(found)] == ["ch 2", "ch 2b", "Ch 10", "extras/end"]
    assert found.warnings == [f"{tmp_path}: skipped map.jpg, results.csv"]


@pytest.mark.parametrize(
    ("content", "id"),
    [
        (b"Hi", "stdin"),
        (b"text\nHi", "stdin-000001"),
        (b"id;text\na;Hi", "a"),
        (b"a|Hi\nb|Bye", "a"),
        (b'{"id": "a", "text": "Hi"}', "a"),
        (xlsx(Sheet=[["id", "text"], ["a", "Hi"]]), "a"),
        (epub({"a.xhtml": "Hi"}), "stdin/001"),
    ],
    ids=["prose", "column", "csv", "ljspeech", "jsonl", "xlsx", "epub"],
)
def test_standard_input_is_known_by_its_content(content, id, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert jobs(read_inputs(Path("-")))[0] == {"id": id, "text": "Hi"}


@pytest.mark.parametrize("name", ["../../up/a.txt", "C:\\Users\\me\\a.txt"])
def test_an_uploads_name_is_only_a_name(name):
    assert jobs(read(name, "Hi")) == [{"id": "a", "text": "Hi"}]


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", " \n"), ("a.csv", ""), ("a.csv", "id,text\n"), ("a.md", "***")]
)
def test_a_file_with_nothing_in_it_is_a_problem(name, content):
    (problem,) = map(str, read(name, content).problems)
    assert problem.startswith(f"{name}: holds no text")


def test_a_path_that_cannot_be_read_is_refused_plainly(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.pages").touch()
    causes = {"no.csv": "no such file", "empty": "holds no file", "x" * 300: "cannot be read"}
    for name, cause in {**causes, "a.pages": ".pages files are not read"}.items():
        with pytest.raises(InputError, match=cause):
            read_inputs([tmp_path / name])


def test_the_size_limit_covers_all_inputs_together(tmp_path):
    (tmp_path / "a.txt").write_text("Hi")
    with (tmp_path / "b.txt").open("wb") as sparse:
        sparse.truncate(MAX_SUBMISSION_BYTES - 1)
    with pytest.raises(InputError, match=r"b\.txt: past the limit of 256 MB"):
        read_inputs([tmp_path])


def test_reading_stops_at_the_first_row_past_the_job_limit(monkeypatch):
    monkeypatch.setattr(manifest, "MAX_SUBMISSION_JOBS", 3)
    assert len(jobs(read("p.csv", "text\n" + "Hi\n" * 3))) == 3
    with pytest.raises(InputError, match="row 5: past the limit of 3 jobs"):
        read("p.csv", "text\n" + "Hi\n" * 100)


def test_markdown_far_past_a_jobs_limit_is_refused_unparsed():
    (problem,) = map(str, read("a.md", "*a* " * 5_000_000).problems)
    assert problem.startswith("a.md: past the limit of 2,000,000 characters")


def test_a_text_past_a_jobs_limit_is_a_problem_of_its_row():
    (problem,) = map(str, read("p.csv", f"id,text\na,{'word ' * 400_001}\nb,Hi").problems)
    assert problem.startswith("p.csv, row 2: text: 2,000,004 characters is past the limit")


@pytest.mark.parametrize(("content", "kind"), [("{\\rtf1\\ansi Hi.}", "RTF"), ("%PDF-1.4", "PDF")])
def test_a_document_with_the_wrong_extension_is_not_read_aloud(content, kind):
    with pytest.raises(InputError, match=f"a.txt: .*{kind}"):
        read("a.txt", content)


def test_a_stop_in_a_name_is_not_always_an_extension():
    assert jobs(read("Ch. 1 Dawn", "Hi")) == [{"id": "Ch. 1 Dawn", "text": "Hi"}]


def test_an_xml_file_must_be_ssml():
    assert read("a.xml", '<?xml version="1.0"?>\n<!-- Menu -->\n<speak>Hi</speak>').problems == []
    (problem,) = map(str, read("a.xml", "<prompts><p>Hi</p></prompts>").problems)
    assert problem.startswith("a.xml: is not SSML")


@pytest.mark.parametrize("name", ["-", "a.txt"])
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("1\r\n00:00:01,000 --> 00:00:02,500\r\nHello.\r\n", "SRT"),
        ("\n\n7\n0:01:01,5-->0:01:02,5\nid,text\n", "SRT"),
        ("\ufeffWEBVTT - Film\n\n00:01.000 --> 00:02.500\nHello.\n", "WebVTT"),
    ],
)
def test_subtitles_are_refused_by_name(name, content, kind):
    with pytest.raises(InputError, match=f"is {kind} subtitles"):
        read(name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "```csv\nid,text\na,Hi\n```\n"),
        ("a.csv", "Here is your table:\n\n```\nid;text\na;Hi\n```\nEnjoy!"),
        ("a.jsonl", '~~~json\n{"text": "Hi"}\n~~~'),
        ("a.csv", "```\na|Hi\nb|Bye\n```"),
        ("-", "```csv\nid,text\na,Hi\n```\n"),
        ("-", '```json\n[{"text": "Hi"}]\n```\n'),
    ],
)
def test_a_table_inside_a_markdown_fence_names_the_fence(name, content):
    with pytest.raises(InputError, match=r"line \d: its table is inside a Markdown fence"):
        read(name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "id,text\n" + "a,\n" * 9), ("a.csv", "id,text\n" * 9), ("a.csv", "a|Hi\n" * 9)],
)
def test_rows_that_make_no_job_count_towards_the_limit(name, content, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_TABLE_ROWS", 5)
    with pytest.raises(InputError, match=r"^a.csv: past the limit of 5 rows"):
        read(name, content, skip_empty=True)


def test_short_rows_under_a_vast_header_are_refused():
    header = ",".join(["text", *map(str, range(16_000))])
    with pytest.raises(InputError, match="cells that its header names and its rows lack"):
        read("a.csv", header + "\nHi" * 100_000)


def test_a_fence_inside_a_cell_or_prose_is_only_text():
    assert len(jobs(read("a.csv", 'id,text\na,"Run\n```\nls\n```\nnow"'))) == 1
    assert len(jobs(read("a.txt", "Run this:\n```\nls\n```"))) == 1


def test_rows_given_as_dicts_take_what_the_same_jsonl_takes():
    rows = [
        {"ID": 7, " Text ": " Hi ", "Sentence Pause": "0,5", "by": {"desk": 1}, "sped": 2},
        {"id": 1.5, "text": 5, "voice": float("nan"), "MODE": "Streaming", "title": "T"},
    ]
    from_dicts, from_file = read_inputs(rows), read("a.jsonl", "\n".join(map(json.dumps, rows)))
    assert jobs(from_dicts) == jobs(from_file)
    assert jobs(from_dicts)[0]["extra"] == {"by": {"desk": 1}, "sped": 2}
    assert from_dicts.warnings == [
        "the requests: the column 'sped' sets no option; did you mean 'speed'?"
    ]
    named = read_inputs(
        {"key": "k", "line": "Hi", "extra": {"a": 1}},
        ReadOptions(text_column="line", id_column="key"),
    )
    assert jobs(named) == [{"id": "k", "text": "Hi", "extra": {"a": 1}}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,by\nHi,x\n ,y\nBye,z"),
        ("a.jsonl", '{"text": "Hi"}\n{"text": null}\n{"text": "Bye"}'),
        ("a.xlsx", xlsx(S=[["text", "by"], ["Hi"], [None, "y"], ["Bye"]])),
    ],
)
def test_rows_with_no_text_can_be_passed_over_and_keep_their_numbers(name, content):
    assert "--skip-empty" in read(name, content).problems[0].message
    manifest = read(name, content, skip_empty=True)
    assert [job["id"] for job in jobs(manifest)] == ["a-000001", "a-000003"]
    assert manifest.warnings == [f"{name}: skipped 1 row with no text"]


def test_one_sheet_can_be_chosen_and_numbers_its_own_jobs():
    def hide(workbook):
        workbook["Old"].sheet_state = "hidden"

    content = xlsx(hide, Menu=[["text"], ["Hi"]], Old=[["text"], ["Bye"]])
    assert jobs(read("a.xlsx", content, sheet="old")) == [{"id": "a-Old-000001", "text": "Bye"}]
    with pytest.raises(
        InputError, match=r"^a.xlsx: has no sheet 'New'; its sheets are 'Menu', 'Old'"
    ):
        read("a.xlsx", content, sheet="New")
    with pytest.raises(InputError, match="is no workbook"):
        read("a.csv", "text\nHi", sheet="Menu")
