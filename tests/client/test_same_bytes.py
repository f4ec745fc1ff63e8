"""What comes through a server is what the database gives."""

from pathlib import Path

import pytest
from pydantic_core import to_json

from speechqueue.domain.options import ExportValues, declared
from support.files import cover_of, epub, picture, xhtml

SSML = '<speak>One <mark name="m"/> two.<break time="1s"/>Three.<break time="1s"/></speak>'


def contents(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture
def book(remote, worker):
    pages = {name: xhtml(f"<h1>{name}</h1><p>It is 9. We sail.</p>") for name in ("Dawn", "Dusk")}
    Path("tale.epub").write_bytes(epub(pages, cover=picture()))
    remote.submit([Path("tale.epub"), {"id": "ssml", "text": SSML}], voice="tiny", batch="b")
    worker.drain()


def test_an_export_in_every_format(book, local, remote):
    choices = [{"format": name} for name in declared(ExportValues)["format"].choices]
    choices += [{"subtitles": name, "sample_rate": 16_000} for name in ("srt", "vtt", "json")]
    choices += [{"format": "m4b", "loudness": -20, "subtitles": "vtt", "chapter_pause": 1}]
    for number, options in enumerate(choices):
        here, there = f"local/{number}", f"remote/{number}"
        assert local.export("b", here, **options) == remote.export("b", there, **options)
        assert contents(here) == contents(there) != {}


def test_audio_and_records(database_url, book, local, remote):
    for options in ({}, {"format": "mp3", "loudness": -18}, {"format": "m4b", "segment": 2}):
        assert local.audio("b", "ssml", **options) == remote.audio("b", "ssml", **options)
    for ask in (
        lambda client: list(client.results()),
        lambda client: client.groups("worker"),
        lambda client: client.status().batches,
        lambda client: client.status().workers,
        lambda client: client.segment("b", "ssml", 1),
        lambda client: client.voices("en"),
    ):
        assert to_json(ask(local)) == to_json(ask(remote))


def test_a_folders_cover_and_a_choice_of_jobs(local, remote, worker):
    Path("tale").mkdir()
    for name, content in {
        "1.txt": b"We sail.",
        "2.txt": b"We land.",
        "cover.png": picture(),
    }.items():
        Path("tale", name).write_bytes(content)
    remote.submit(Path("tale"), voice="tiny", batch="b")
    worker.drain()
    options = {"search": "land", "format": ["mp3", "g722"], "loudness": -16}
    assert remote.export("b", "there", **options) == local.export("b", "here", **options)
    assert sorted(map(str, contents("there"))) == ["2.g722", "2.mp3", "results.csv"]
    assert cover_of(Path("there/2.mp3")) == picture()
