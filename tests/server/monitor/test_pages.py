"""What the pages show, on both databases, where no browser is needed to see it."""

import re

from speechqueue.storage.queue.commits import Failed
from support.queue import claim, finish, job, queue, rendered


def ids(page):
    return "".join(re.findall(r'<tr data-key="(\w)"', page.raise_for_status().text))


def test_every_page_renders_when_empty_and_when_busy(database_url, site):
    pages = ["/", "/?period=hour", "/batches", "/workers", "/submit", "/engines"]
    pages += [f"/engines?by={by}" for by in ("plan", "function", "worker", "voice")]
    assert {site.get(path).status_code for path in pages} == {200}

    finish(site.db, claim(site.db, queue(site.db, job("a", "xy"), job("b", "xy")), 3))

    pages += ["/batches/b", "/batches/b?page=9", "/batches/b/jobs/a", "/batches/b/jobs/b"]
    assert {site.get(path).status_code for path in pages} == {200}
    assert "3 s in all" in site.get("/").text
    assert "p95 0.500" in site.get("/engines?by=worker").text


def test_a_batchs_jobs_are_filtered_sorted_and_searched(database_url, site):
    lane = queue(site.db, job("a", ["Élan"]), job("b", ["100%"]), job("c"), job("d"))
    finish(site.db, claim(site.db, lane, 3), *(rendered(wall_seconds=s) for s in (2, 3, 1)))

    assert ids(site.get("/batches/b?sort=-rtf")) == "bacd"
    assert ids(site.get("/batches/b?sort=rtf&state=done")) == "cab"
    assert ids(site.get("/batches/b?sort=rtf&state=queued")) == "d"
    assert ids(site.get("/batches/b?search=élan")) == "a"
    assert ids(site.get("/batches/b?search=%25")) == "b"


def test_failed_jobs_sort_by_what_was_measured(database_url, site):
    measured = (rendered(wall_seconds=s, snr_db=9) for s in (1, 2))
    lane = queue(site.db, *(job(name, min_snr_db=20) for name in "abc"))
    finish(site.db, claim(site.db, lane), Failed("silent"), *measured)
    assert ids(site.get("/batches/b?state=failed&sort=-rtf")) == "cba"


def test_a_forms_warnings_are_shown_before_the_batch(site):
    files = {"file": ("rows.csv", b"text,sped\nHello.,2")}
    page = site.post("/submit", data={"voice": "v", "batch": "b"}, files=files)
    assert "sped" in page.text and 'href="/batches/b?added=1' in page.text


def test_a_jobs_buttons_change_only_that_job(site):
    queue(site.db, job("a"), job("b"))
    answer = site.post("/batches/b/cancel", data={"id": "a"})
    assert answer.headers["location"] == "/batches/b/jobs/a"
    assert [row.state for row in site.service.results()] == ["cancelled", "queued"]
