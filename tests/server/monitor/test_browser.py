"""The monitor in Chromium."""

import os
import re
import signal
import zipfile
from dataclasses import replace

from playwright.sync_api import expect

from speechqueue.domain.lanes import Obstacle
from speechqueue.server.urls import batch_path, job_path
from speechqueue.storage import workers
from speechqueue.storage.queue import clips, failed_engines, lanes
from speechqueue.storage.queue.commits import Failed
from support.queue import HOLDER, claim, finish, job, queue
from support.server import MARKUP, audible, hears, start_server


def test_an_operator_signs_in_submits_watches_plays_and_downloads(
    page, cli, tiny_config, monkeypatch
):
    monkeypatch.setenv("SPEECHQUEUE_TOKEN", "sesame")
    page.goto(f"{start_server(cli, '--worker', '--slots', 1).url}/submit")
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")

    rows = "id,text\n" + "".join(f"menu/{n},This is line {n} of the menu.\n" for n in range(60))
    file = {"name": "menu.csv", "mimeType": "text/csv", "buffer": rows.encode()}
    page.get_by_label("Text", exact=True).fill("Welcome aboard.")
    page.get_by_label("Batch name").fill("phone menu")
    page.get_by_label("Voice").fill("tinny")
    page.get_by_role("button", name="Queue it").click()
    expect(page.get_by_role("alert")).to_contain_text("did you mean 'tiny'")
    page.get_by_label("Voice").fill("tiny")
    page.get_by_label("Or files").set_input_files(file)
    page.get_by_role("button", name="Queue it").click()

    expect(page.locator("h1")).to_have_text("phone menu done")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#jobs tbody tr")).to_have_count(11)
    page.get_by_role("link", name="Play text-1").press("Enter")
    hears(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download zip").click()
    assert download.value.suggested_filename == "phone menu.zip"
    assert len(zipfile.ZipFile(download.value.path()).namelist()) == 62


def test_failures_are_grouped_and_a_retry_is_watched_to_its_end(page, site, worker):
    site.submit("One.", "Two.", "Three.")
    errors = "SNR 3.5 dB is too low", "SNR 4 dB is too low", "the audio is silent"
    finish(site.db, claim(site.db, lanes.open_lanes(site.db)[0].id), *map(Failed, errors))
    page.goto(f"{site.url}/batches/b")
    expect(page.locator("#causes tr")).to_have_text([re.compile("SNR … dB"), re.compile("silent")])
    page.get_by_role("link", name="2 jobs").click()
    expect(page.locator("#jobs tbody tr")).to_have_count(2)

    page.get_by_role("button", name="Retry 3 jobs").click()
    expect(page.locator("h1")).to_have_text("b queued")
    search = page.get_by_role("searchbox")
    search.fill("thr")
    worker.drain()

    expect(page.locator("h1")).to_have_text("b done")
    expect(search).to_be_focused()
    search.press("Enter")
    expect(page.locator("#jobs tbody tr")).to_have_text([re.compile("Three")])
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No batches yet")).to_be_visible()


def test_a_job_plays_while_it_renders(page, site):
    lane = queue(site.db, job("j", ["First.", "Second.", "Third."]))
    finish(site.db, claim(site.db, lane, 1), audible(0.2))
    page.goto(f"{site.url}/batches/b/jobs/j")
    caption = page.locator("#player p")

    page.get_by_role("link", name="Play", exact=True).click()

    expect(caption).to_have_text("j: waiting for segment 2 of 3")
    finish(site.db, claim(site.db, lane, 1), audible(60))
    expect(page.locator("tr:has(.playing)")).to_contain_text(re.compile("Second.*board", re.S))
    hears(page)
    page.get_by_role("link", name="Play from segment 2").click()
    expect(caption).to_be_hidden()


def test_a_guard_refusal_and_a_killed_worker_appear(page, site, cli, tiny_config):
    page.goto(f"{site.url}/workers")
    worker = cli.start("worker", "--name", "tight", "--slots", 1, "--min-free-memory-mb", 10**7)
    card = page.locator(".worker")
    expect(card.locator("h2")).to_have_text("tight live")
    site.submit("Hello.")
    expect(card).to_contain_text(
        re.compile("The guard refuses voice tiny.*: estimated .* exceeds available")
    )

    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#waiting")).to_contain_text("on tight: estimated")
    os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    page.get_by_role("link", name="1 worker lost").click()
    expect(card.locator("h2")).to_have_text("tight lost")


def test_a_page_says_when_it_is_no_longer_current(page, site):
    queue(site.db, job("j"))
    page.goto(f"{site.url}/batches/b")
    site.delete("/v1/batches/b")
    expect(page.get_by_role("alert")).to_contain_text("there is no batch named 'b'")
    queue(site.db, job("again"))
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#jobs")).to_contain_text("again")


def test_markup_is_text_on_every_page_and_every_page_fits_a_phone(page, site):
    name, db = MARKUP + "w" * 120, site.db
    marked = replace(job(name, [name], shared_frames=True), title=name, extra={name: name})
    lane = queue(db, marked, job("failed"), job("waiting"), batch=name)
    finish(db, claim(db, lane, 2, holder=replace(HOLDER, worker=name)), audible(1), Failed(name))
    clips.store_frames(db, lane, "key", b"frames")
    report = {"slots": [{"loaded": [name]}], "voices": {name: [name]}, "broker_error": name}
    workers.beat(db, "id", name, "elsewhere/1/1", report, 600)
    lanes.note_obstacle(db, lane, Obstacle("id", 0, "memory", name))
    failed_engines.take_out(db, "id", "npu", name)
    page.set_viewport_size({"width": 360, "height": 740})

    for path in (
        *("/", "/batches", "/workers", batch_path(name + "?"), batch_path(name)),
        *(job_path(name, name), job_path(name, "failed"), "/engines"),
    ):
        page.goto(site.url + path)
        expect(page.locator("main")).to_contain_text(MARKUP[:-3])
        assert page.locator("img, b").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.locator("main audio").evaluate("(audio) => audio.play()")
    hears(page, "main audio")
