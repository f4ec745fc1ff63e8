"""All that a producer does. Each test runs on the database, and again through a server."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
import soundfile

from speechqueue import (
    InputError,
    LeftoversError,
    NotFoundError,
    NotReadyError,
    Request,
    WaitTimeoutError,
)
from support import qwen
from support.files import epub, xhtml, xlsx
from support.remote import working
from support.slots import HandWorker

pytestmark = pytest.mark.usefixtures("worker")

TINY = {"voice": "tiny", "batch": "b"}


def ids(client, batch="b", **which):
    return [row.id for row in client.results(batch, **which)]


def test_every_kind_of_input_is_read_in_order(client, caplog):
    caplog.set_level("ERROR", "speechqueue")  # xdist cannot report a log that is not UTF-8.
    Path("book/part").mkdir(parents=True)
    Path("book/part/2.txt").write_text("Two.")
    Path("book/part/10.md").write_text("# Ten")
    Path("book", os.fsdecode(b"caf\xe9.png")).write_text("")
    Path("a.csv").write_bytes("id;text;Note\n01;Héllo;x".encode("cp1252"))
    Path("tale.epub").write_bytes(epub({"one": xhtml("<h1>Dawn</h1><p>Light.</p>")}))
    own = Request(id="own", text="Mine \ud800.", title="T", extra={"n": 1}, speed=1.5)
    inputs = ["a.csv", Path("a.csv"), own, Path("book"), {"text": "Row."}, Path("tale.epub")]

    submission = client.submit(iter(inputs), seed=3, **TINY)

    rows = {row.id: row for row in client.results("b")}
    assert list(rows) == ["text-1", "01", "own", "part/2", "part/10", "text-2", "tale/001"]
    assert (rows["text-1"].text, rows["01"].text, rows["own"].text) == ("a.csv", "Héllo", own.text)
    assert (rows["01"].extra, rows["own"].extra) == ({"Note": "x"}, {"n": 1})
    assert [(row.speed, row.seed) for row in rows.values()][1:3] == [(1, 3), (1.5, 3)]
    assert (submission.added, submission.warnings[0]) == (7, "book: skipped caf\udce9.png")


def test_a_row_from_pandas_keeps_its_values(client):
    row = {"id": np.float64(7), "text": Decimal("1.50"), "speed": np.float32(1.1), "seed": np.nan}
    row |= {"day": date(2026, 3, 4), 5: np.array([1, 2]), "extra": {"at": Path("x")}}
    client.submit(row, **TINY)

    [result] = client.results("b")
    assert (result.id, result.text, result.speed, result.seed) == ("7", "1.50", 1.1, 0)
    assert result.extra == {"day": "2026-03-04", "5": [1, 2], "at": "x"}
    for text in (b"Hi.", Path("hi.txt")):
        with pytest.raises(InputError, match="request 1: the text is not a string"):
            client.submit({"text": text}, **TINY)


def test_bad_rows_are_listed_and_nothing_is_queued(client):
    Path("in").mkdir()
    Path("in/p.csv").write_text("id,text,speed\na,Hi.,9\nb,,1\nc,Fine.,1")
    with pytest.raises(InputError, match="4 problems") as refusal:
        client.submit([5, " ", Path("in/p.csv")], **TINY)

    places = [(problem.origin, problem.row) for problem in refusal.value.problems]
    assert places[:2] == [("in/p.csv, row 2", 2), ("in/p.csv, row 3", 3)]
    assert places[2:] == [("request 1", 1), ("text 2", 2)]
    assert "--skip-empty" in refusal.value.problems[1].message
    assert ids(client, None) == []


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (Path("gone.csv"), {}, "gone.csv: no such file"),
        ("Hi.", {"lexicon": "gone.csv"}, "gone.csv: no such file; check the lexicon's path"),
        ({"text": "Hi.", "priority": "0-9"}, {}, "priority: '0-9' is not a whole number"),
        ("Hi.", {"sped": 2}, "sped: unknown field"),
        ("Hi.", {"voice": "tinny"}, "did you mean 'tiny'"),
        ("Hi.", {"batch": ".."}, "cannot be named"),
        ([], {}, "there is no text to speak"),
    ],
)
def test_a_mistake_is_named(client, inputs, options, message):
    with pytest.raises(InputError, match=message):
        client.submit(inputs, **TINY | options)


def test_a_dry_run_uses_the_lexicon_and_warns_of_what_would_go(client, caplog):
    Path("words.xlsx").write_bytes(xlsx(A=[["word", "say"], ["SQL", "sequel"]], B=[["x"]]))
    client.submit({"id": "old", "text": "Old."}, **TINY)

    [job] = client.dry_run("SQL is 5. Yes.", lexicon="words.xlsx", replace=True, **TINY)

    assert job.segments == ["sequel is five.", "Yes."]
    assert caplog.messages == [
        "1 job would be dropped: 'old'",
        "words.xlsx, sheet 'B': skipped; it has no header such as word,respelling",
    ]
    assert ids(client) == ["old"]
    assert client.dry_run("SQL", lexicon={"SQL": "squeal"}, **TINY)[0].segments == ["squeal"]


def test_rare_words_are_listed(client):
    assert [rare.word for rare in client.rare_words("Ask Zorblax.", voice="tiny")] == ["Zorblax"]


def test_leftovers_come_with_their_ids(client):
    client.submit({"id": "a", "text": "One."}, **TINY)
    with pytest.raises(LeftoversError) as question:
        client.submit({"id": "c", "text": "Two."}, ask=True, **TINY)
    assert (question.value.batch, question.value.ids) == ("b", ["a"])


def test_waiting_reports_progress_and_times_out(client, worker):
    client.submit(["One.", "Two."], **TINY)
    with pytest.raises(WaitTimeoutError, match="2 of 2 jobs"):
        client.wait("b", 0.01)
    with pytest.raises(NotReadyError, match="its state is queued"):
        client.audio("b", "text-1")

    seen = []
    status = client.wait("b", on_progress=lambda now: (seen.append(now.done), worker.drain()))

    assert (seen, status.finished, status.percent_done) == ([0, 2], True, 100)
    assert [each.name for each in client.status().workers] == ["hand"]


def test_an_interrupted_wait_goes_on_with_its_unnamed_batch(client, worker):
    with pytest.raises(WaitTimeoutError):
        client.submit_and_wait("One.", voice="tiny", timeout=0)
    with working(worker):
        resumed = client.submit_and_wait("One.", voice="tiny")
        fresh = client.submit_and_wait("One.", voice="tiny")
    assert (resumed.submission.unchanged, fresh.submission.added) == (1, 1)
    assert len(client.status().batches) == 2


def test_results_are_filtered_sorted_and_grouped(client, worker):
    client.submit([{"id": "a", "text": "One."}, {"id": "b", "text": "One. Two. Three."}], **TINY)
    worker.drain()
    client.submit([{"id": f"n{n}", "text": "More."} for n in range(1200)], **TINY)

    assert ids(client, sort="-audio_seconds", limit=2) == ["b", "a"]
    assert ids(client, offset=2) == [f"n{n}" for n in range(1200)]
    assert ids(client, since=datetime.now() - timedelta(minutes=5), search="three") == ["b"]
    assert [(g.name, g.jobs, g.done) for g in client.groups("voice", "b")] == [("tiny", 1202, 2)]
    for mistake in ({"sort": "size"}, {"colour": "red"}, {"state": "lost"}):
        with pytest.raises(InputError, match="choose from"):
            client.results("b", **mistake)
    with pytest.raises(NotFoundError, match="no batch named 'c'"):
        client.results("c")


@pytest.mark.parametrize("batch", ["a/../b?c=#d %2F", "ü"])
def test_jobs_are_changed_under_any_name(client, worker, batch):
    client.submit([{"id": "x/1", "text": "One. Two."}, "Three."], voice="tiny", batch=batch)
    assert (client.cancel(batch, ["x/1"]), client.cancel(batch), client.retry(batch)) == (1, 1, 2)
    assert client.edit(batch, "x/1", "Four.", segment=2).changed == 1
    worker.drain()
    assert next(client.results(batch)).text == "One. Four."
    with pytest.raises(NotFoundError, match=r"has no job '../x'"):
        client.delete(batch, ["../x"])

    assert client.purge(batch, ["x/1"], dry_run=True).ids == ["x/1"]
    assert client.delete_finished(timedelta(), "none") == 0
    assert (client.delete(batch, []), client.delete(batch, ("x/1",))) == (0, 1)
    assert (client.delete_finished(timedelta()), client.prune(timedelta())) == (1, 3)


def test_a_segment_is_taken_again_and_accepted(client, worker):
    client.submit({"id": "j", "text": "One. Two."}, **TINY)
    worker.drain()
    first = client.audio("b", "j", segment=2)

    assert client.retake("b", "j", 2, wait=False).state == "queued"
    worker.drain()

    assert [(each.segment, each.take) for each in client.review("b")] == [(2, 2)]
    assert client.audio("b", "j", segment=2, take=1) == first != client.audio("b", "j", segment=2)
    assert client.accept("b", "j", 2).accepted
    assert client.review() == []
    with pytest.raises(NotFoundError, match="only segments 1 to 2"):
        client.audio("b", "j", segment=0)


def test_a_render_exports_and_a_retake_waits(client, worker):
    Path("out").mkdir()
    Path("out/text-1.wav").write_text("mine")
    with pytest.raises(InputError, match="no export wrote"):
        client.render("One.", "out", **TINY)
    assert ids(client, None) == []

    with working(worker):
        report = client.render("One.", "out", overwrite=True, **TINY)
        assert (report.status.done, report.exported.written) == (1, 1)
        assert np.array_equal(
            soundfile.read("out/text-1.wav", dtype="int16")[0], client.samples("b", "text-1")
        )
        assert client.retake("b", "text-1").take == 2


def test_a_comparison_is_timed(client, worker):
    Path("text.txt").write_text("One.")
    with working(worker):
        report = client.compare(
            Path("text.txt"), "out", modes=["offline"], workers=["hand"], repeat=2, **TINY
        )
    [row] = report.comparison.rows
    assert (row.id, row.timed_on, len(row.run_seconds)) == ("hand/cpu-offline", "hand", 2)
    assert row.is_best and row.snr_db > 90
    assert ids(client) == [row.id] and Path("out/hand/cpu-offline.wav").exists()


def test_a_cloned_voice_speaks(client):
    Path("qwen.toml").write_text(f'voices.base.model = "{qwen.checkpoint()}"')
    soundfile.write("hum.wav", qwen.hum(), 24_000)
    soundfile.write("mute.wav", np.zeros(24_000), 24_000)
    with HandWorker(Path("qwen.toml"), "cloner", threads=1) as cloner:
        with pytest.raises(InputError, match=r"mute.wav is silent"):
            client.add_voice("me", "base", "mute.wav")
        voice = client.add_voice("me", "base", "hum.wav", qwen.TRANSCRIPT)
        assert voice.clone_digest and voice.name in [each.name for each in client.voices()]
        client.submit("Hi.", voice="me", batch="b", greedy=True, max_takes=1)
        cloner.drain()
    assert [(row.worker, row.attempts) for row in client.results("b")] == [("cloner", 1)]


def test_threads_share_a_client_that_outlives_closing(client):
    client.close()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: client.submit(f"Text {n}.", **TINY), range(8)))
    assert len(ids(client)) == 8
