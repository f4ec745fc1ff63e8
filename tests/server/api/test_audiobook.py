"""A batch as an audiobook, and subtitles: the bytes that an export writes."""

import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
import numpy as np
import pytest

import speechqueue
from speechqueue.domain.jobs import Book, Draft
from speechqueue.jobs.output import stored_book
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.storage.submitting import submissions
from support.queue import claim, finish, job, queue, rendered, submit

BOOK = "/v1/batches/b/audiobook"


def tone(hertz):
    wave = 8000 * np.sin(np.arange(8000) * 2 * np.pi * hertz / 8000)
    return replace(rendered(), pcm=wave.astype("<i2").tobytes(), sample_rate=8000)


def render(site, *chapters, hertz=300):
    claimed = claim(site.db, queue(site.db, *chapters))
    finish(site.db, claimed, *(tone(hertz + 50 * n) for n in range(len(claimed.segments))))


@pytest.fixture
def chapters(site):
    chapters = [replace(job(f"c/{n}", [f"Part <{n}>.", "Ünd."]), title=f"No. {n}") for n in (1, 2)]
    render(site, *chapters)
    return chapters


@pytest.fixture
def encodings(monkeypatch):
    """Counts the books that are encoded. A test may put in `during`, to be called after each."""
    write = stored_book.write_or_refuse

    class Encodings:
        count, during = 0, None

    def counted(*arguments):
        Encodings.count += 1
        write(*arguments)
        if Encodings.during:
            Encodings.during()

    monkeypatch.setattr(stored_book, "write_or_refuse", counted)
    return Encodings


def titles(data):
    with av.open(io.BytesIO(data)) as file:
        return [chapter["metadata"]["title"] for chapter in file.chapters()]


@pytest.mark.parametrize(
    "options", [{}, {"chapter_pause": 1.5, "loudness": -20, "sample_rate": 16_000}]
)
def test_the_book_and_its_subtitles_are_what_an_export_writes(
    database_url, site, chapters, tmp_path, options
):
    for format in ("srt", "vtt", "json"):
        site.service.export("b", tmp_path / "out", format="m4b", subtitles=format, **options)
        answer = site.get(f"{BOOK}/subtitles", params={"format": format, **options})
        assert answer.content == (tmp_path / "out" / f"b.{format}").read_bytes()
    book = site.get(BOOK, params=options)
    zipped = site.get("/v1/batches/b/zip", params={"format": "m4b", "subtitles": "srt", **options})
    archive = zipfile.ZipFile(io.BytesIO(zipped.content))

    assert book.content == (tmp_path / "out" / "b.m4b").read_bytes()
    assert (book.headers["content-type"], titles(book.content)) == ("audio/mp4", ["No. 1", "No. 2"])
    assert archive.namelist() == ["b.m4b", "b.srt", "results.csv"]
    for name in ("b.m4b", "b.srt"):
        assert archive.read(name) == (tmp_path / "out" / name).read_bytes()


@pytest.mark.parametrize("format", ["srt", "vtt", "json"])
def test_a_jobs_subtitles_are_what_an_export_writes(site, chapters, tmp_path, format):
    site.service.export("b", tmp_path / "out", subtitles=format)
    path = f"/v1/batches/b/subtitles/c/2?format={format}"
    answer = site.get(path)

    assert answer.content == (tmp_path / "out" / f"c/2.{format}").read_bytes()
    assert site.get(path, headers={"If-None-Match": answer.headers["etag"]}).status_code == 304
    queue(site.db, job("c/2", ["Changed."]))
    assert (site.get(path).status_code, site.get(path).headers["retry-after"]) == (409, "1")


def test_one_job_is_a_book_of_one_chapter_under_its_title_of_the_moment(site, chapters):
    path = "/v1/batches/b/audio/c/1?format=m4b"
    assert site.get(path).content == site.service.audio("b", "c/1", "m4b")
    submit(site.db, "b", [replace(chapters[0], title="Renamed")])
    assert titles(site.get(path).content) == ["Renamed"]


def test_a_download_goes_on_with_no_second_encoding_until_the_book_changes(
    site, chapters, encodings
):
    whole = site.get(BOOK)
    tag = whole.headers["etag"]
    for rate in (8000, 11_025, 12_000, 16_000, 24_000):  # Players are busy meanwhile.
        site.get(f"/v1/batches/b/audio/c/1?format=mp3&sample_rate={rate}").raise_for_status()

    def resume():
        return site.get(BOOK, headers={"Range": "bytes=1000-", "If-Range": tag})

    assert (resume().status_code, resume().content) == (206, whole.content[1000:])
    assert site.get(BOOK, headers={"If-None-Match": tag}).status_code == 304
    assert site.head(BOOK).headers["content-length"] == str(len(whole.content))
    assert encodings.count == 1

    submissions.submit(site.db, "b", Draft(chapters, Book("Title", "Author")), {})
    assert resume().status_code == 200 and b"Author" in resume().content
    submit(site.db, "b", chapters[::-1])
    assert titles(resume().content) == ["No. 2", "No. 1"]


def test_a_crowd_shares_one_encoding_and_leaves_the_other_routes_answering(
    site, chapters, encodings
):
    begun, may_end = threading.Event(), threading.Event()
    encodings.during = lambda: (begun.set(), may_end.wait(60))
    with ThreadPoolExecutor(45) as threads:  # FastAPI has 40 threads.
        answers = [threads.submit(site.get, BOOK) for _ in range(45)]
        assert begun.wait(60) and site.json("/v1/batches/b")["done"] == 2
        may_end.set()

    assert len({answer.result().raise_for_status().content for answer in answers}) == 1
    assert encodings.count == 1


def test_a_book_that_changes_while_it_is_encoded_is_not_sent(site, chapters, encodings):
    encodings.during = lambda: render(site, job("c/2", ["Changed."]))
    answer = site.get(BOOK)
    assert (answer.status_code, answer.headers["retry-after"]) == (409, "1")

    encodings.during = None
    assert titles(site.get(BOOK).content) == ["No. 1", "c/2"]


def test_a_book_that_lacks_chapters_has_to_be_asked_for(site, chapters):
    queue(site.db, job("c/3"))
    for path in (BOOK, f"{BOOK}/subtitles"):
        assert (site.get(path).status_code, site.get(path).headers["retry-after"]) == (409, "1")
    site.post("/v1/batches/b/cancel")

    assert "2 of its 3 chapters" in site.get(BOOK).text
    assert "retry-after" not in site.get(BOOK).headers
    assert titles(site.get(f"{BOOK}?partial=true").content) == ["No. 1", "No. 2"]
    queue(site.db, job("j"), batch="none-done")
    assert site.get("/v1/batches/none-done/audiobook?partial=true").status_code == 409


def test_options_are_checked_as_an_exports_are(site, chapters):
    for path in (
        f"{BOOK}?sample_rate=123",
        f"{BOOK}?chapter_pause=-1",
        f"{BOOK}?loudness=nan",
        f"{BOOK}?format=mp3",
        f"{BOOK}/subtitles?format=m4b",
        "/v1/batches/b/zip?chapter_pause=1",
    ):
        assert site.get(path).status_code == 400, path
    zip_route = site.json("/openapi.json")["paths"]["/v1/batches/{batch}/zip"]["get"]
    assert {each["name"] for each in zip_route["parameters"]} >= set(ExportOptions.model_fields)


def test_a_zip_for_acx_is_what_an_export_writes(site, chapters, tmp_path):
    query = "preset=acx&head_silence=2&subtitles=srt"
    archive = zipfile.ZipFile(io.BytesIO(site.get(f"/v1/batches/b/zip?{query}").content))
    with speechqueue.Client() as client:
        exported = client.export("b", tmp_path, preset="acx", head_silence=2, subtitles="srt")
    assert archive.namelist() == [*exported.files, "results.csv"]
    assert all(archive.read(name) == (tmp_path / name).read_bytes() for name in archive.namelist())
    moved = site.get("/v1/batches/b/subtitles/c/1?head_silence=2")
    assert moved.content == archive.read("c/1.srt")


def test_a_target_that_is_missed_is_an_error_or_in_a_zip_a_warning(site, chapters):
    query = "loudness=-5&peak=-20"
    for route in (f"{BOOK}?{query}", f"/v1/batches/b/audio/c/1?format=g722&{query}"):
        response = site.get(route)
        assert (response.status_code, "its loudness is" in response.text) == (400, True)
    archive = zipfile.ZipFile(io.BytesIO(site.get(f"/v1/batches/b/zip?{query}").content))
    assert archive.read("results.csv").count(b"its loudness is") == 2
