"""Dry runs, lexicons, errors by row, idempotency keys and new voices, over the API."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from speechqueue.storage import receipts
from speechqueue.storage.db import schema

ORDER = {"voice": "v", "jobs": ["One.", "Two."]}
KEY = {"Idempotency-Key": "7f3a"}


def count_batches(site):
    return len(site.json("/v1/batches")["batches"])


def test_a_dry_run_shows_what_would_be_spoken_and_dropped(site):
    site.submit({"id": "old", "text": "Old."}, voice="v")
    files = {"file": ("p.txt", "SQL is 5."), "lexicon": ("w.csv", "word;say\nSQL;sequel")}
    form = {"voice": "v", "batch": "b", "replace": "true"}

    upload = site.post("/v1/manifests?dry_run=true", data=form, files=files)
    listed = site.post("/v1/batches?dry_run=true", json=ORDER)

    assert (upload.status_code, listed.status_code) == (200, 200)
    assert upload.json()["jobs"][0]["segments"] == ["sequel is five."]
    assert (upload.json()["dropped"], len(listed.json()["jobs"])) == (["old"], 2)
    assert [row["id"] for row in site.json("/v1/results")["results"]] == ["old"]


def test_a_lexicon_is_a_file_and_its_bad_rows_are_listed(site):
    form = {"voice": "v", "text": "Hi."}
    by_name = site.post("/v1/manifests", data=form | {"lexicon": "words.csv"})
    bad = site.post("/v1/manifests", data=form, files={"lexicon": ("w.csv", "a,b\nc\nd,e")})

    assert "send its content" in by_name.json()["error"]["message"]
    assert [(row["origin"], row["row"]) for row in bad.json()["error"]["rows"]] == [
        ("w.csv, row 2", 2)
    ]


def test_an_error_lists_its_rows_in_the_apis_words(site):
    jobs = [5, "", {"text": ""}, *["Fine."] * 7, *[{"text": "Hi.", "speed": 9}] * 1200]
    error = site.post("/v1/batches", json=ORDER | {"jobs": jobs}).json()["error"]

    assert error["message"].startswith("1,203 problems")
    assert len(error["rows"]) == 1000
    assert [row["row"] for row in error["rows"][:3]] == [1, 3, 11]
    assert error["rows"][1]["message"].endswith("with skip_empty")
    assert site.get("/v1/batches/none").json()["error"]["rows"] == []


def test_copies_of_a_request_at_once_make_one_batch(database_url, site):
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda _: site.post("/v1/batches", json=ORDER, headers=KEY), "a" * 6)
        )

    assert {(a.status_code, a.headers["location"], a.text) for a in answers[1:]} == {
        (202, answers[0].headers["location"], answers[0].text)
    }
    assert count_batches(site) == 1


def test_every_change_is_answered_alike_when_it_is_repeated(database_url, site, worker):
    def twice(method, path, **request):
        headers = {"Idempotency-Key": f"{method} {path}"}
        first, again = (site.request(method, path, headers=headers, **request) for _ in "12")
        assert (first.raise_for_status().text, first.status_code) == (again.text, again.status_code)
        return first.json()

    form = {"voice": "tiny", "batch": "b"}
    assert twice("POST", "/v1/manifests", data=form, files={"file": ("j.txt", "Hi.")})["added"] == 1
    assert twice("POST", "/v1/batches/b/cancel") == {"cancelled": 1}
    assert twice("POST", "/v1/batches/b/retry") == {"retried": 1}
    assert twice("PATCH", "/v1/batches/b/jobs/j", json={"text": "Ho."})["changed"] == 1
    worker.drain()
    twice("POST", "/v1/batches/b/retake", json={"id": "j"})
    worker.drain()
    assert twice("POST", "/v1/batches/b/accept", json={"id": "j"})["take"] == 2
    assert twice("DELETE", "/v1/batches/b")["deleted"] == 1


@pytest.mark.parametrize("path", ["/v1/batches", "/v1/batches/b/cancel", "/v1/batches/b"])
def test_a_server_that_dies_just_after_a_change_has_kept_its_receipt(site, monkeypatch, path):
    def send():
        method = "DELETE" if path.endswith("/b") else "POST"
        return site.request(
            method, path, json=ORDER if path == "/v1/batches" else None, headers=KEY
        )

    site.submit("One.", "Two.", voice="v")
    site.headers["Connection"] = "close"  # Uvicorn drops the one that a request failed on.
    with monkeypatch.context() as patch:
        patch.setattr(receipts.Receipt, "_complete", lambda *_: 1 / 0)
        assert send().status_code == 500
    before = count_batches(site)

    assert 2 in send().raise_for_status().json().values()
    assert count_batches(site) == before


def test_a_key_belongs_to_one_request_for_a_day(database_url, site):
    other = ORDER | {"speed": 2}
    assert site.post("/v1/batches", json=ORDER | {"voice": "?"}, headers=KEY).status_code == 400
    assert site.post("/v1/batches", json=ORDER, headers=KEY).status_code == 202
    assert site.post("/v1/batches", json=other, headers=KEY).status_code == 422
    too_long = {"Idempotency-Key": "k" * 256}
    assert site.post("/v1/batches", json=other, headers=too_long).status_code == 400

    with site.db.write() as connection:
        connection.execute(schema.receipts.update(), {"made_at": site.db.now() - timedelta(1)})
    assert site.post("/v1/batches", json=other, headers=KEY).status_code == 202
    assert count_batches(site) == 2


def test_a_voice_is_added_only_from_one_that_workers_offer(site, worker, tiny_model):
    def add(model, **files):
        return site.post("/v1/voices", data={"name": "mine", "model": model}, files=files or None)

    assert "workers offer" in add(str(tiny_model)).json()["error"]["message"]
    assert "is not audio" in add("tiny", reference=("a.wav", b"no")).json()["error"]["message"]
    assert add("tiny").status_code == 201
    assert "mine" in [voice["name"] for voice in site.json("/v1/voices")]
