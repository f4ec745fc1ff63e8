"""A remote client whose connections break, and whose server is killed or is not ours."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from random import Random

import pytest

from speechqueue import Client, NotReadyError, ServerError, WaitTimeoutError
from support.queue import claim, finish, job, open_database, queue, rendered
from support.remote import TOKEN
from support.server import start_server
from support.services import eventually, free_port

CLIP_BYTES = 40_000


def store_noise(db, **segments):
    """Noise does not compress, so the bytes that travel can be counted."""
    lane = queue(db, *(job(id, [f"{id} {n}" for n in range(k)]) for id, k in segments.items()))
    held = claim(db, lane)
    noise = (Random(each.text).randbytes(CLIP_BYTES) for each in held.segments)
    finish(db, held, *(replace(rendered(), pcm=pcm, sample_rate=8000) for pcm in noise))


@pytest.fixture
def db(site):
    open_database(os.environ["SPEECHQUEUE_DATABASE_URL"]).close()
    return site.db


def test_a_change_whose_answer_is_lost_is_made_once(database_url, remote, link, worker):
    def once(call, change):
        link.loses_answer_to, breaks = f"/{call} ".encode(), link.breaks
        outcome = change()
        assert link.breaks == breaks + 1
        return outcome

    submission = once("submit", lambda: remote.submit(["One. Two.", "Three."], voice="tiny"))
    batch = submission.batch
    assert (submission.added, len(remote.status().batches)) == (2, 1)
    assert once("cancel", lambda: remote.cancel(batch)) == 2
    assert once("retry", lambda: remote.retry(batch)) == 2
    assert once("edit", lambda: remote.edit(batch, "text-1", "Four. Five.", segment=1)).changed == 1
    worker.drain()
    once("retake", lambda: remote.retake(batch, "text-2", wait=False))
    worker.drain()
    assert remote.segment(batch, "text-2").take == 2
    assert next(remote.results(batch)).text == "Four. Five. Two."
    assert once("purge", lambda: remote.delete(batch)) == 2


def test_a_download_goes_on_where_it_was_cut(db, local, remote, link):
    store_noise(db, long=30)
    link.bytes_per_connection = 5.5 * CLIP_BYTES

    remote.export("b", "out")

    assert Path("out/long.wav").read_bytes() == local.audio("b", "long")
    assert link.breaks >= 5
    assert link.received_bytes < (30 + link.breaks + 1) * CLIP_BYTES * 1.05


def test_an_export_fetches_each_changed_job_once_and_no_other(db, remote, link):
    def clips_fetched():
        link.received_bytes = 0
        remote.export("b", "out", format="mp3", loudness=-20, subtitles="srt")
        return round(link.received_bytes / CLIP_BYTES)

    store_noise(db, a=4, b=6)
    assert [clips_fetched(), clips_fetched()] == [10, 0]
    store_noise(db, a=3)
    assert clips_fetched() == 3


def test_a_job_that_goes_during_its_download_leaves_no_file(db, local, remote, link):
    store_noise(db, long=30)
    link.bytes_per_connection = 5.5 * CLIP_BYTES

    def delete_it(*_):
        if list(local.results("b")):
            local.delete("b", ["long"])

    with pytest.raises(NotReadyError, match="changed or deleted"):
        remote.export("b", "out", on_progress=delete_it)
    assert [path.name for path in Path("out").iterdir()] == [".speechqueue-ledger"]


def test_a_render_outlasts_kills_of_the_server(cli, worker, local, caplog):
    def restart(server=None):
        if server:
            server.kill()
            server.wait()
        return start_server(cli, "--port", port)

    port, text = free_port(), " ".join(f"Line {n}." for n in range(40))
    with Client(url=f"http://127.0.0.1:{port}") as remote, ThreadPoolExecutor(1) as pool:
        rendering = pool.submit(remote.render, text, "out", voice="tiny")  # Before it listens.
        server = restart()
        eventually(lambda: local.status().batches)
        worker.wake()
        server = restart(server)
        worker.drain()
        report = rendering.result(120)

    assert len(local.status().batches) == report.status.done == 1
    assert Path("out/text-1.wav").read_bytes() == local.audio(report.batch, "text-1")


def test_a_wait_keeps_to_its_timeout_while_the_server_is_away(remote, link, worker):
    def cut(_):
        link.bytes_per_connection = 1

    remote.submit("One.", voice="tiny", batch="b")
    with pytest.raises(WaitTimeoutError):
        remote.wait("b", 0.3, on_progress=cut)


def test_giving_up_says_whether_the_change_may_have_been_made(monkeypatch, link, worker):
    monkeypatch.setenv("SPEECHQUEUE_RETRY_SECONDS", "0.1")
    link.bytes_per_connection = 1
    with pytest.raises(ServerError, match="may have carried out"):
        Client(url=link.url, token=TOKEN).submit("One.", voice="tiny")
    with pytest.raises(ServerError, match=r"cannot reach .* refused$"):
        Client(url=f"http://127.0.0.1:{free_port()}").submit("One.")


@contextmanager
def answering(*statuses):
    """Something else at the address, which gives these answers in turn."""
    left = list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(left.pop(0))
            self.send_header("Location", f"/moved{self.path}")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    assert left == []


@pytest.mark.parametrize(
    ("statuses", "message"),
    [
        ([502, 503, 404], "404 Not Found; check that it is speechqueue"),
        ([200], "200 OK; check that it is speechqueue"),
        ([308], "it has moved to /moved$"),
        ([413], "let its proxy take larger requests"),
    ],
)
def test_only_a_passing_fault_is_tried_again(statuses, message):
    with answering(*statuses) as url, pytest.raises(ServerError, match=message):
        Client(url=url).status()


def test_a_wrong_token_or_scheme_is_refused_at_once(site):
    for url, token, message in [
        (site.url, None, "it needs SPEECHQUEUE_TOKEN"),
        (site.url, "guess", "it refuses the token"),
        (site.url.replace("http", "https"), TOKEN, "cannot use the server .*SSL"),
    ]:
        with pytest.raises(ServerError, match=message):
            Client(url=url, token=token).submit("Word " * 200_000)
