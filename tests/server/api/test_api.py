"""The JSON routes, as a program in any language would use them."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from urllib.parse import quote

import pytest

from speechqueue.storage.queue.commits import Failed
from support.files import epub
from support.queue import claim, finish, job, queue, rendered
from support.server import serving
from support.services import PostgreSQL


def test_submitting_to_the_same_name_renders_only_what_changed(site, worker):
    first = site.submit({"id": "menu/a", "text": "One."}, "Two.", seed=7)
    worker.drain()
    again = site.submit({"id": "menu/a", "text": "One."}, "Three.", seed=7)

    assert (first["added"], again["unchanged"], again["added"], again["kept"]) == (2, 1, 1, 1)
    row = site.json("/v1/batches/b/jobs/menu/a")
    assert (row["state"], row["seed"], row["worker"]) == ("done", 7, "hand")
    assert site.json("/v1/batches/b/jobs/text-2")["state"] == "queued"


def test_options_that_are_not_given_stay_unset(site, worker):
    """A floor makes every segment measured only if `verify` was left alone."""
    text = "One. Two. Three. Four."
    site.submit(text, batch="json", min_snr_db=10, lexicon={"two": "too"})
    form = {"text": text + " Five.", "batch": "form", "voice": "tiny", "min_snr_db": 10, "plan": ""}
    site.post("/v1/manifests", data=form).raise_for_status()
    worker.drain()

    with site.db.read() as connection:
        rows = connection.exec_driver_sql("SELECT spoken, snr_db FROM segment_results").all()
    assert len(rows) == 9 and all(snr_db > 10 for _, snr_db in rows)
    assert "too." in [spoken for spoken, _ in rows]


def test_uploads_are_read_as_the_command_reads_files(site):
    files = [
        ("file", ("a.csv", "key;line\n01;Héllo".encode("cp1252"))),
        ("file", ("b.md", b"# Hi")),
    ]
    form = {"voice": "v", "batch": "up/1", "text_column": "line", "id_column": "key"}

    answer = site.post("/v1/manifests", data=form, files=files)

    assert answer.status_code == 202
    assert site.json(answer.headers["location"])["queued"] == 2
    rows = site.json("/v1/results")["results"]
    assert [(row["id"], row["text"]) for row in rows] == [("01", "Héllo"), ("b", "Hi")]


def test_a_bad_request_gets_one_message_and_queues_nothing(site):
    rows = [{"text": "Fine."}, {"text": "Hi.", "speed": 9}, {"id": "../up", "text": "Hi."}, 5]
    for body, words in [
        ({"jobs": rows}, ["3 problems", "request 2: speed", "request 3: id", "request 4"]),
        ({"jobs": ["Hi."], "sped": 2}, ["sped: unknown field"]),
        ({"jobs": []}, ["jobs: "]),
        ({"jobs": ["Hi."], "batch": "\ud800"}, ["printable"]),
        ({"jobs": ["Hi."], "min_snr_db": 9, "verify": "none"}, ["needs a measurement"]),
        ({"jobs": ["Hi."], "speed": float("nan")}, ["speed"]),
    ]:
        content, kind = json.dumps({"voice": "v", **body}), {"Content-Type": "application/json"}
        answer = site.post("/v1/batches", content=content, headers=kind)
        assert answer.status_code == 400
        assert all(word in answer.json()["error"]["message"] for word in words), answer.text
    for headers in ({"Content-Type": "application/json"}, {}):
        assert "JSON object" in site.post("/v1/batches", content="{", headers=headers).text
    assert site.json("/v1/batches") == {"batches": [], "next": None}


def test_bad_queries_are_the_clients_mistake(database_url, site):
    queue(site.db, job("j"))
    for path, status in {
        "/v1/results?sort=loudness": 400,
        "/v1/results?sate=done": 400,
        "/v1/results?limit=1001": 400,
        "/v1/results?offset=99999999999999999999": 400,
        "/v1/results?search=%00": 400,
        "/v1/results?cursor=forged": 400,
        "/v1/results?cursor=forged&offset=1": 400,
        "/v1/batches?cursor=forged": 400,
        "/v1/review?cursor=forged": 400,
        "/v1/groups": 400,
        "/v1/groups?by=colour": 400,
        "/v1/groups?by=voice&snr_below=nan": 400,
        "/v1/groups?by=voice&batch=none": 404,
        "/v1/batches/b/segments/j?segment=99999999999999999999": 404,
        "/v1/batches/none/audiobook": 404,
        "/v1/results?since=yesterday": 400,
        "/v1/results?since=0001-01-01T00:00:00%2B05:00": 400,
        "/v1/results?batch=none": 404,
        "/v1/batches/%00": 400,
        "/v1/batches/%FF": 404,
        "/v1/batches/b/jobs/none": 404,
        "/v1/batches/b/audio/j?segment=99999999999999999999": 404,
        "/v1/batches/b/audio/j?format=mp3&sample_rate=123": 400,
        "/v1/nothing": 404,
    }.items():
        answer = site.get(path)
        assert (answer.status_code, list(answer.json())) == (status, ["error"]), path


def test_pages_of_results_follow_one_another_and_keep_the_filter(database_url, site):
    lane = queue(site.db, *(job(f"j{n}", [f"line {n}"]) for n in range(9)))
    times = [0.3, 0.7, 0.1, 0.5, 0.2]
    finish(site.db, claim(site.db, lane, 5), *(rendered(wall_seconds=s) for s in times))

    def ids(path):
        while path:
            page = site.json(path)
            yield from (row["id"][1] for row in page["results"])
            path = page["next"]

    assert "".join(ids("/v1/results?batch=b&sort=-rtf&limit=2")) == "130425678"
    assert "".join(ids("/v1/results?since=2020-01-01T00:00:00%2B02:00&limit=4")) == "01234"
    assert "".join(ids("/v1/results?state=queued&search=LINE%207&limit=1")) == "7"


def test_next_starts_behind_the_offset_and_ends_with_the_jobs_added_since(site):
    queue(site.db, *map(job, "abcd"))
    first = site.json("/v1/results?offset=1&limit=2&search=")
    queue(site.db, *map(job, "xabcd"))
    second = site.json(first["next"])

    assert [row["id"] for row in first["results"] + second["results"]] == list("bcdx")
    assert second["next"] is None


def test_groups_and_a_segment_are_the_clients_own(site):
    lane = queue(site.db, job("a/1", "xy"), job("other"))
    finish(site.db, claim(site.db, lane, 2), rendered(snr_db=40), rendered(snr_db=50))
    [group] = site.service.groups("voice", "b", state="done")

    assert site.json("/v1/groups?by=voice&batch=b&state=done") == [asdict(group)]
    assert (group.jobs, site.json("/v1/groups?by=voice")[0]["jobs"]) == (1, 2)
    assert site.json("/v1/batches/b/segments/a/1?segment=2") == asdict(
        site.service.segment("b", "a/1", 2)
    )
    assert site.json("/v1/batches/b/segments/other")["state"] == "queued"
    assert "say which" in site.get("/v1/batches/b/segments/a/1").text


def test_batches_are_listed_newest_first(database_url, site):
    for name in ("a%", "b", "c%"):
        queue(site.db, job("j", "xy"), batch=name)

    first = site.json("/v1/batches", search="%", limit=1)
    [newest], [older] = first["batches"], site.json(first["next"])["batches"]
    assert (newest["name"], newest["segments"], older["name"]) == ("c%", 2, "a%")


@pytest.mark.parametrize("name", ["a/jobs/b", "50%2F50 ?#&+", "ü 音"])
def test_any_name_can_be_addressed(site, name):
    finish(site.db, claim(site.db, queue(site.db, job(name), batch=name)))
    batch = f"/batches/{quote(name, safe='')}"

    for id in (quote(name), quote(name, safe="")):
        assert site.json(f"/v1{batch}/jobs/{id}")["batch"] == name
        assert site.get(f"/v1{batch}/audio/{id}").content.startswith(b"RIFF")
        assert site.get(f"{batch}/jobs/{id}").status_code == 200


def test_cancel_retry_and_delete_take_a_batch_or_chosen_jobs(site):
    finish(site.db, claim(site.db, queue(site.db, *map(job, "abcd")), 1), Failed("silence"))

    assert site.post("/v1/batches/b/cancel", json={"ids": []}).json() == {"cancelled": 0}
    assert site.post("/v1/batches/b/cancel", data={"ids": "b"}).status_code == 400
    assert site.post("/v1/batches/b/cancel", json={"id": "b"}).status_code == 400
    assert site.post("/v1/batches/b/cancel", json={"ids": ["b"]}).json() == {"cancelled": 1}
    assert site.post("/v1/batches/b/retry").json() == {"retried": 2}
    assert site.delete("/v1/batches/b/jobs/").status_code == 404
    assert site.delete("/v1/batches/b/jobs/a").json()["deleted"] == 1
    assert site.delete("/v1/batches/b").json()["deleted"] == 3
    assert site.get("/v1/batches/b").status_code == 404


def test_a_delete_names_what_goes_and_a_dry_run_leaves_it(site):
    queue(site.db, *map(job, "xyz"))
    for path, names in (("/v1/batches/b/jobs/x", ([], ["x"])), ("/v1/batches/b", (["b"], []))):
        assert site.delete(path, params={"dryrun": True}).status_code == 400
        planned, done = (site.delete(path, params={"dry_run": dry}).json() for dry in (True, False))
        assert (done["batches"], done["ids"], done["dry_run"]) == (*names, False)
        assert planned == done | {"dry_run": True}


def test_batches_are_deleted_by_a_glob_and_by_age(site):
    for name in ("speech-1", "speech-notes"):
        finish(site.db, claim(site.db, queue(site.db, job("j"), batch=name)))
    queue(site.db, job("j"), batch="speech-2")

    def delete(**more):
        return site.delete("/v1/batches", params={"match": "speech-[0-9]*", **more})

    assert site.delete("/v1/batches").status_code == delete(match="").status_code == 400
    assert {delete(older_than_seconds=bad).status_code for bad in (-1, 1e30, "nan")} == {400}
    assert delete(dry_run=True).json()["batches"] == ["speech-1", "speech-2"]
    assert delete(older_than_seconds=3600).json()["batches"] == []
    assert delete(older_than_seconds=0).json()["batches"] == ["speech-1"]
    assert [b["name"] for b in site.json("/v1/batches")["batches"]] == ["speech-2", "speech-notes"]


@pytest.mark.parametrize("route", ["batches", "manifests"])
def test_a_submission_keeps_a_batchs_other_jobs_unless_it_replaces_them(site, route):
    def submit(text, **terms):
        fields = {"batch": "b", "voice": "v", **terms}
        if route == "batches":
            return site.post("/v1/batches", json={"jobs": [text], **fields}).json()
        return site.post("/v1/manifests", data={"text": text, **fields}).json()

    answers = submit("One."), submit("Two."), submit("Three.", add=True)
    assert [row.text for row in site.service.results()] == ["One.", "Two.", "Three."]
    assert [answer["kept"] for answer in answers] == [0, 1, 2]
    refusal = submit("Two.", add=True, replace=True)["error"]["message"]
    assert "replace" in refusal and "--" not in refusal
    assert submit("Two.", replace=True)["dropped"] == 2
    assert [row.id for row in site.service.results()] == ["text-2"]


def test_status_says_why_jobs_wait_and_can_wait_for_the_end(site):
    lane = queue(site.db, job("j"))
    status = site.json("/v1/batches/b", wait=0.1)
    assert (status["finished"], status["waiting"][0]["cause"]) == (False, "no_worker")

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(site.json, "/v1/batches/b", wait=50)
        finish(site.db, claim(site.db, lane))
        assert waiting.result()["finished"]
    assert site.json("/v1/status")["counts"]["done"] == 1


def test_voices_and_workers_are_listed(site, worker):
    for _ in ("with the hub's catalogue", "from the table"):
        [tiny] = [v for v in site.json("/v1/voices", language="English") if v["name"] == "tiny"]
        assert (tiny["plans"], tiny["language"]) == (["cpu"], "en_US")
    assert "tiny" not in [voice["name"] for voice in site.json("/v1/voices", language="de")]
    [hand] = site.json("/v1/workers")
    assert (hand["name"], hand["state"], hand["voices"]) == ("hand", "live", {"tiny": ["cpu"]})


def test_health_follows_the_database_and_the_broker(monkeypatch, broker):
    with PostgreSQL() as postgresql:
        monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", postgresql.new_database())
        with serving() as site:
            assert site.json("/healthz") == {"database": "ok", "broker": "ok"}
            broker.stop()
            answer = site.get("/healthz")
            assert (answer.status_code, answer.json()["broker"]) == (503, "down")
            broker.start()
            postgresql.stop()
            answer = site.get("/healthz")
            assert (answer.status_code, answer.json()) == (
                503,
                {"database": "down", "broker": "ok"},
            )
            page = site.get("/", headers={"Accept": "text/html"})
            assert page.status_code == 503
            assert "cannot use the database" in page.text and "sesame" not in page.text


def test_jobs_are_chosen_and_messages_name_the_fields(site):
    pages = {"0.xhtml": '<p role="doc-cover">Cover.</p>', "1.xhtml": "A.", "2.xhtml": "B."}
    book = {"file": ("a.epub", epub(pages | {"3.xhtml": "C."}))}

    def post(**fields):
        return site.post("/v1/manifests", data={"voice": "v", "batch": "b", **fields}, files=book)

    (warning,) = post(skip=["a/002", "a/003"]).json()["warnings"]
    assert warning.endswith("by its id with only, or for all with all_pages")
    assert post(only="a/001\r\na/002").json()["kept"] == 1
    assert "'a/9' in only; the ids" in post(only="a/9").json()["error"]["message"]
    rows = [
        {"Key": 7, "Line": "Hi.", "by": "me"},
        {"Key": 8, "Line": ""},
        {"Key": 9, "Line": "No."},
    ]
    site.submit(*rows, voice="v", text_column="line", id_column="key", skip_empty=True, skip=["9"])
    results = site.json("/v1/results")["results"]
    assert [row["id"] for row in results] == ["a/001", "a/002", "a/004", "7"]
    assert results[-1]["extra"] == {"by": "me"}
