"""The monitor, the API and `status` agree on progress, and on what holds workers and jobs up."""

import re

import pytest

from speechqueue.cli.tables import live_status
from speechqueue.domain.lanes import Obstacle
from speechqueue.storage import workers
from speechqueue.storage.queue import failed_engines, lanes
from speechqueue.storage.queue.commits import Failed
from support.publishing import make_engine, own_host, stand_in_for_trials
from support.queue import beat, claim, finish, job, queue
from support.slots import HandWorker


@pytest.fixture
def printed(site, capsys):
    """What `speechqueue status` prints."""

    def printed(batch=None):
        with live_status() as show:
            show(site.service.status(batch))
        return capsys.readouterr().out

    return printed


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_jobs_that_ended_without_audio_are_no_progress(site, printed, ending):
    lane = queue(site.db, job("done"), *(job(name, "xyz") for name in "abc"))
    finish(site.db, claim(site.db, lane, 1))
    if ending == "cancelled":
        site.post("/v1/batches/b/cancel")
    while taken := claim(site.db, lane, 1):
        finish(site.db, taken, Failed("silence"))

    for path in ("/", "/batches", "/batches/b"):
        assert re.findall(r'aria-valuenow="(\d+)"', site.get(path).text) == ["25"]
    assert "25%" in printed().split()


def test_one_long_job_advances_by_its_segments(site, printed):
    finish(site.db, claim(site.db, queue(site.db, job("book", "xyz")), 2))
    assert 'aria-valuenow="66"' in site.get("/batches/b").text
    assert "66%" in printed().split()


def test_only_retried_jobs_are_held_up(site):
    beat(site.db, "board")
    lane = queue(site.db, *(job(str(n)) for n in range(36)))
    finish(site.db, claim(site.db, lane, 3), *[Failed("glitch", transient=True)] * 3)

    assert ">3 jobs held up" in site.get("/").text
    assert 'speechqueue_waiting_jobs{cause="retry"} 3.0' in site.get("/metrics").text
    assert "tried again" in site.get("/batches/b/jobs/0").text
    assert "tried again" not in site.get("/batches/b/jobs/35").text


@pytest.mark.parametrize("kind", ["memory", "model", "engine", "pin", "database"])
def test_each_kind_of_obstacle_shows_once_while_another_worker_is_able(site, printed, kind):
    beat(site.db, "able")
    beat(site.db, "stuck", slots=2)
    if kind == "engine":
        failed_engines.take_out(site.db, "stuck", "npu", "the reason")
    for lane in [queue(site.db, job("a"), batch=batch) for batch in "bc"]:
        for slot in range(2):
            lanes.note_obstacle(site.db, lane, Obstacle("stuck", slot, kind, "the reason"))
    queue(site.db, job("a"), batch="unrelated")

    for shown in (printed(), printed("b"), printed("unrelated"), site.get("/workers").text):
        assert shown.count("the reason") == 1
    assert "The fleet is healthy" not in site.get("/").text
    assert [worker["obstacles"] for worker in site.json("/v1/workers")] == [
        [],
        [{"kind": kind, "reason": "the reason", "voices": ["v"], "batches": ["b", "c"]}],
    ]


def test_a_worker_that_cannot_open_its_engine_says_so_until_it_stops(
    site, printed, worker, tiny_config
):
    with tiny_config.open("a") as config:
        config.write('plans.npu.decoder = { impl = "onnx", artifacts.main = "/missing.onnx" }')
    with HandWorker(tiny_config, "board") as board:
        site.submit("Hello.", plan="npu")
        board.drain()

        assert "cannot open model /missing.onnx" in site.get("/workers").text
        assert "board: Cannot run voice tiny in batch b: cannot open model" in printed()
        board.sign_off()
        assert "missing.onnx" not in printed() + site.get("/").text


def test_a_stopped_workers_troubles_are_not_shown(site, printed):
    beat(site.db, "board", broker_error="trouble with Redis")
    failed_engines.take_out(site.db, "board", "npu", "trouble with the NPU")
    workers.sign_off(site.db, "board")
    assert "trouble" not in printed()


def test_a_workers_choice_of_plan_shows_everywhere_and_no_request_publishes(
    site, printed, tiny_model, tmp_path, monkeypatch
):
    own_host(monkeypatch, tmp_path)
    stand_in_for_trials(monkeypatch)
    for name, size in {"<b>fast": 40, "slow": 8}.items():
        site.service.publish(
            tiny_model, plan=name, main=make_engine(tiny_model, tmp_path / "e.onnx", size)
        )
    site.service.submit("Hello.", voice="tiny", batch="b")
    with HandWorker() as worker:
        worker.drain()
        worker.beat()

    assert "hand tiny <b>fast 1 chosen 0.025 99.0" in " ".join(printed().split())
    page = " ".join(re.sub("<[^>]*>", " ", site.get("/workers").text).split())
    assert "chosen &lt;b&gt;fast version 1 of tiny 0.025 99.0 dB passed slow" in page
    assert "&lt;b&gt;fast, version 1" in site.get("/batches/b/jobs/text-1").text
    assert site.get("/v1/workers").json()[0]["plans"][0]["state"] == "chosen"
    assert site.get("/v1/results").json()["results"][0]["plan_check_rtf"] == 0.025
    assert [each["plan"] for each in site.get("/v1/publications").json()] == [
        None,
        "<b>fast",
        "slow",
    ]
    paths = site.get("/openapi.json").json()["paths"]
    assert [list(methods) for path, methods in paths.items() if "publi" in path] == [["get"]]
