"""The review page in Chromium, and the routes that do the same."""

import re

import pytest
from playwright.sync_api import expect

from support.server import hears

TEXT = "Stop <b>that</b> truck. Fetch the black ladder."


@pytest.fixture(autouse=True)
def no_hub():
    """The listener comes from the hub."""


@pytest.fixture
def suspects(site, worker):
    """The tiny voice says no word, so both segments are suspect."""
    site.submit({"id": "a/1", "text": TEXT}, listen=True, max_takes=1)
    worker.drain()


def test_a_person_plays_retakes_goes_back_accepts_and_edits(page, site, worker, suspects):
    page.goto(f"{site.url}/batches/b")
    page.get_by_role("link", name="Review 2 suspects").click()
    truck, ladder = (page.locator("article", has_text=word) for word in ("truck", "ladder"))
    expect(truck.locator(".sentence")).to_have_text("Stop <b>that</b> truck.")
    expect(ladder.locator("mark", has_text="black")).to_be_visible()

    ladder.get_by_role("button", name="Take again").click()
    expect(ladder).to_contain_text("queued")
    truck.get_by_text("Edit the text").click()
    truck.get_by_role("textbox").fill("Halt.")
    worker.drain()
    expect(ladder.locator("li")).to_have_text([re.compile("Use take 1"), re.compile("In use")])
    expect(truck.get_by_role("textbox")).to_have_value("Halt.")
    ladder.get_by_role("link", name="Play take 1").click()
    hears(page)

    ladder.get_by_role("button", name="Use take 1").click()
    expect(ladder).to_contain_text("queued")
    worker.drain()
    expect(ladder.locator("li")).to_have_text([re.compile("In use"), re.compile("Use take 2")])
    ladder.get_by_role("button", name="Accept").click()
    expect(page.locator("article")).to_have_count(1)

    truck.get_by_text("Edit the text").click()
    truck.get_by_role("textbox").fill("Stop the lorry.")
    truck.get_by_role("button", name="Save and render").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    worker.drain()
    expect(page.locator(".sentence")).to_have_text(["Stop the lorry."])
    assert site.json("/v1/batches/b/jobs/a/1")["text"] == "Stop the lorry. Fetch the black ladder."


def test_a_page_that_is_out_of_date_changes_nothing_and_keeps_what_was_typed(site, suspects):
    form = {"id": "a/1", "segment": 1, "was": "Another sentence.", "take": 1, "text": "My words."}

    answers = [site.post(f"/batches/b/review/{act}", data=form) for act in ("accept", "edit")]

    assert [answer.status_code for answer in answers] == [409, 409]
    assert "My words.</textarea>" in answers[1].text
    assert len(site.json("/v1/review")["segments"]) == 2


def test_the_api_and_the_metrics_follow_the_same_steps(site, worker, suspects):
    which = {"id": "a/1", "segment": 2}
    assert site.post("/v1/batches/b/retake", json=which).json()["state"] == "queued"
    worker.drain()
    takes = [
        site.get("/v1/batches/b/audio/a/1", params={"segment": 2, "take": n}) for n in (1, 2, 3)
    ]
    assert [take.status_code for take in takes] == [200, 200, 404]
    assert takes[0].content != takes[1].content

    assert site.post("/v1/batches/b/accept", json=which).json()["accepted"]

    assert [each["segment"] for each in site.json("/v1/review", batch="b")["segments"]] == [1]
    assert site.json("/v1/results", suspect=True)["results"][0]["suspect_segments"] == 1
    values = dict(re.findall(r"(?m)^speechqueue_(\w+)\S* (\S+)$", site.get("/metrics").text))
    names = "takes_total", "retakes_total", "suspects_total", "suspect_segments"
    assert [float(values[name]) for name in names] == [3, 1, 3, 1]


def test_the_api_lists_rare_words(site):
    order = {"jobs": ["Ask Morcar."], "voice": "af_heart", "batch": "b"}

    [word] = site.post("/v1/rare-words", json=order).json()

    assert (word["word"], word["first_id"]) == ("Morcar", "text-1")
