"""Choosing what to read: `only`, `skip`, the pages skipped by default, and a book's language."""

import pytest

from speechqueue import InputError
from speechqueue.domain.voices import Voice
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from support.files import epub

PAGES = {
    "0.xhtml": '<section epub:type="copyright-page"><p>All rights.</p></section>',
    **{
        f"{n}.xhtml": f"<h1>{title}</h1><p>Text.</p>"
        for n, title in enumerate(("Dawn", "Noon", "Appendix A"), 1)
    },
    "4.xhtml": '<h1>Index</h1><ul role="doc-index"><li>Dawn, 1</li></ul>',
}


@pytest.fixture
def book(tmp_path):
    (tmp_path / "a.epub").write_bytes(epub(PAGES))
    return tmp_path / "a.epub"


def numbers(jobs):
    return [int(job.id[2:]) for job in jobs]


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({}, [2, 3, 4]),
        ({"all_pages": True}, [1, 2, 3, 4, 5]),
        ({"only": "a/003"}, [3]),
        ({"only": ["a/00[34]", "a/001"]}, [1, 3, 4]),
        ({"only": "a/*"}, [2, 3, 4]),
        ({"only": ["*", "index"]}, [2, 3, 4, 5]),
        ({"skip": "appendix*"}, [2, 3]),
        ({"only": "*", "skip": ["a/002", "Noon"]}, [4]),
    ],
)
def test_chapters_are_chosen_by_id_title_or_pattern(client, book, options, chosen):
    assert numbers(client.dry_run(book, **options)) == chosen


def test_pages_that_are_skipped_by_default_are_named(client, book):
    (warning,) = client.submit(book).warnings
    assert warning.startswith("skipped a/001 (copyright), a/005 (index); ask for one")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "a/3"}, "no job's id or title fits 'a/3' in --only; the ids are 'a/001'"),
        ({"skip": "b*"}, "in --skip"),
        ({"only": []}, "nothing is left to speak"),
        ({"skip": "a/00[234]"}, r"nothing is left to speak: skipped a/001 \(copyright\)"),
        ({"only": "a/002", "replace": True}, "--replace drops them"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_refused(client, book, options, message):
    with pytest.raises(InputError, match=message):
        client.submit(book, batch="b", **options)


def test_an_id_is_never_taken_for_a_pattern(client):
    rows = [{"id": id, "text": "Hi."} for id in ("a[1]", "a1")]
    assert [job.id for job in client.dry_run(rows, only="a[1]")] == ["a[1]"]


@pytest.mark.parametrize("choice", [{"only": "a/003"}, {"skip": ["a/002", "a/004"]}])
def test_a_choice_leaves_the_batchs_other_jobs_as_they_are(client, book, choice):
    client.submit([book, "Another."], batch="b")
    submission = client.submit(book, batch="b", seed=1, ask=True, **choice)
    assert (submission.changed, submission.kept, submission.dropped) == (1, 3, 0)
    seeds = [(row.id, row.seed) for row in client.results("b")]
    assert seeds == [("a/002", 0), ("a/003", 1), ("a/004", 0), ("text-1", 0)]


@pytest.mark.parametrize(
    "steps", [["4", "2", "[135]"], ["[35]", "1", "4", "2"], ["1", "5", "[2-4]"]]
)
def test_chapters_that_are_chosen_in_any_order_stand_in_the_books(client, book, steps):
    for step in steps:
        client.submit(book, batch="b", only=f"a/00{step}", all_pages=True)
        client.submit(f"After {step}.", batch="b")
    results = list(client.results("b"))
    assert numbers(results[:5]) == [1, 2, 3, 4, 5]
    assert [row.id for row in results[5:]] == [f"text-{n + 1}" for n in range(len(steps))]


def test_a_preview_estimates_its_length_by_speed_and_pauses(client, book):
    text = "word " * 300
    (usual,), (fast,) = client.dry_run(text), client.dry_run(text, speed=2)
    assert 70 < usual.estimated_seconds < 100
    assert fast.estimated_seconds == pytest.approx(usual.estimated_seconds / 2, abs=0.1)
    assert not usual.is_chapter
    dawn = client.dry_run(book, paragraph_pause=30)[0]
    assert (dawn.title, dawn.is_chapter, dawn.estimated_seconds) == ("Dawn", True, 30.5)


@pytest.fixture
def german(tmp_path, database_url):
    many = Voice("many", "qwen3_tts", None, languages=["de", "en"], has_phonemiser=False)
    voices.offer(Database(database_url), [Voice("de-medium", "piper_tts", "de_DE"), many])
    pages = {"a.xhtml": "<p>Es waren 12.</p>", "b.xhtml": "<p>Dann 8.</p>"}
    (tmp_path / "de.epub").write_bytes(epub(pages, metadata="<dc:language>de</dc:language>"))
    return tmp_path / "de.epub"


def test_a_book_in_another_language_is_refused_until_a_voice_is_named(client, german):
    with pytest.raises(InputError, match=r"^\S+de.epub: it is written in German, .* such as 'de"):
        client.submit(german)
    assert client.submit(german, voice="de-medium").warnings == []
    (warning,) = client.submit(german, voice="en_US-ljspeech-medium").warnings
    assert "written in German, but is spoken as English" in warning


def test_a_voice_of_many_languages_is_told_the_books(client, german):
    assert client.dry_run(german, voice="many")[0].segments == ["Es waren zwölf."]
    assert client.dry_run(german, voice="many", language="auto")[0].segments == ["Es waren 12."]
    (british,) = client.dry_run("101", voice="many", language="en_GB")
    assert british.segments == ["one hundred and one"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.html", '<html lang="fr-FR"><p>Salut'), ("a.md", "---\nlang: fr\n---\nSalut")],
)
def test_any_document_may_declare_its_language(client, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="written in French"):
        client.submit(tmp_path / name)
