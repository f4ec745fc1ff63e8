"""Correcting a job's text, on its page and over the API."""

import html
import os
import re

from playwright.sync_api import expect

from speechqueue.server.access import Access
from speechqueue.server.urls import job_path
from support.queue import job, open_database, queue
from support.server import MARKUP, serving, sign_in


def text_of(site, id):
    return site.json(f"/v1{job_path('b', id)}")["text"]


def test_an_edit_survives_the_refresh_and_says_what_was_reused(page, site, worker):
    site.submit({"id": "menu/a", "text": "One. Two.\n\nThree."}, speed=1.25)
    page.goto(f"{site.url}/batches/b/jobs/menu/a")
    page.get_by_role("link", name="Edit").click()
    box = page.get_by_label("Text")
    expect(box).to_have_value("One. Two.\n\nThree.")
    box.press("Control+End")
    page.keyboard.type(" Fo")

    worker.drain()
    expect(page.locator("h1")).to_have_text("menu/a done")
    page.keyboard.type("ur.")
    page.get_by_role("button", name="Save and render").click()

    expect(page.locator("#summary")).to_contain_text("0 of 4 segments reused so far.")
    worker.drain()
    expect(page.locator("#summary")).to_contain_text("3 of 4 segments reused.")
    assert text_of(site, "menu/a") == "One. Two.\n\nThree. Four."
    expect(page.locator("#facts div:has(> dt:text('Speed')) dd")).to_have_text("1.25")
    digest = site.json("/v1/batches/b/jobs/menu/a")["model_digest"]
    expect(page.get_by_title(digest)).to_have_text(digest[:12])


def test_an_edit_is_not_lost_when_its_session_ends(page):
    with serving(Access(token="sesame")) as site:
        open_database(os.environ["SPEECHQUEUE_DATABASE_URL"]).close()
        queue(site.db, job("j"))
        sign_in(page, site, "sesame")
        page.goto(f"{site.url}/batches/b/jobs/j?edit=true")
        page.get_by_label("Text").fill("Typed.")
        page.context.clear_cookies()
        expect(page.get_by_role("alert")).to_contain_text("you are signed out")
        expect(page.get_by_label("Text")).to_have_value("Typed.")


def test_a_refused_edit_comes_back_as_it_was_typed(site):
    site.submit("One.", voice="v")
    for id, text, status in (("text-1", "<speak></textarea>", 400), ("gone", MARKUP, 404)):
        answer = site.post(job_path("b", id), data={"text": text})
        assert answer.status_code == status
        assert answer.text.count("</textarea>") == 1 and text in html.unescape(answer.text)
    assert text_of(site, "text-1") == "One."


def test_a_long_text_is_edited_whole_and_the_refresh_leaves_it_out(site):
    site.submit("One.", voice="v")
    text = "One." + "\u3000" * 400_000 + "Two."

    site.post(job_path("b", "text-1"), data={"text": text})

    assert text_of(site, "text-1") == text
    page = site.get(job_path("b", "text-1"), params={"edit": "true"}).text
    assert text in page
    assert "<textarea" not in site.get(re.search('data-live="(.*?)"', page)[1]).text


def test_patch_changes_the_text_and_nothing_else(site, worker):
    site.submit({"id": "a/1", "text": "One. Two."}, "Other.", seed=7)
    worker.drain()

    answer = site.patch("/v1/batches/b/jobs/a/1", json={"text": "One. Three."})
    worker.drain()

    assert (answer.status_code, answer.json().get("changed")) == (202, 1)
    row, _ = site.json("/v1/results")["results"]
    assert (row["text"], row["seed"], row["segments_reused"]) == ("One. Three.", 7, 1)
    assert site.patch("/v1/batches/b/jobs/none", json={"text": "Hi."}).status_code == 404
    for body in ({}, {"text": " "}, {"text": "Hi.", "seed": 1}):
        assert site.patch("/v1/batches/b/jobs/a/1", json=body).status_code == 400
