import io

import pytest

from speechqueue.jobs.limits import MAX_SUBMISSION_BYTES
from speechqueue.jobs.manifests import manifest, read_inputs
from speechqueue.storage.errors import InputError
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
    for name in [*wanted, "._ch 2.txt", "~$p.xlsx", ".git/a.txt", "cover.jpg", "results.csv"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Hi")
    found = read_inputs([tmp_path])
    assert [job["id"] for job in jobs(found)] == ["ch 2", "ch 2b", "Ch 10", "extras/end"]
    assert found.warnings == [f"{tmp_path}: skipped cover.jpg, results.csv"]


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
    assert jobs(read_inputs(["-"]))[0] == {"id": id, "text": "Hi"}


@pytest.mark.parametrize("name", ["../../up/a.txt", "C:\\Users\\me\\a.txt"])
def test_an_uploads_name_is_only_a_name(name):
    assert jobs(read(name, "Hi")) == [{"id": "a", "text": "Hi"}]


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", " \n"), ("a.csv", ""), ("a.csv", "id,text\n"), ("a.md", "***")]
)
def test_a_file_with_nothing_in_it_is_a_problem(name, content):
    (problem,) = read(name, content).problems
    assert problem.startswith(f"{name}: holds no text")


def test_a_path_that_cannot_be_read_is_refused_plainly(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.docx").touch()
    causes = {"no.csv": "no such file", "empty": "holds no file", "x" * 300: "cannot be read"}
    for name, cause in {**causes, "a.docx": ".docx files are not read"}.items():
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
    (problem,) = read("a.md", "*a* " * 5_000_000).problems
    assert problem.startswith("a.md: past the limit of 2,000,000 characters")


def test_a_text_past_a_jobs_limit_is_a_problem_of_its_row():
    (problem,) = read("p.csv", f"id,text\na,{'word ' * 400_001}\nb,Hi").problems
    assert problem.startswith("p.csv, row 2: text: 2,000,004 characters is past the limit")


@pytest.mark.parametrize(("content", "kind"), [("{\\rtf1\\ansi Hi.}", "RTF"), ("%PDF-1.4", "PDF")])
def test_a_document_with_the_wrong_extension_is_not_read_aloud(content, kind):
    with pytest.raises(InputError, match=f"a.txt: .*{kind}"):
        read("a.txt", content)


def test_a_stop_in_a_name_is_not_always_an_extension():
    assert jobs(read("Ch. 1 Dawn", "Hi")) == [{"id": "Ch. 1 Dawn", "text": "Hi"}]


def test_an_xml_file_must_be_ssml():
    assert read("a.xml", '<?xml version="1.0"?>\n<!-- Menu -->\n<speak>Hi</speak>').problems == []
    (problem,) = read("a.xml", "<prompts><p>Hi</p></prompts>").problems
    assert problem.startswith("a.xml: is not SSML")
