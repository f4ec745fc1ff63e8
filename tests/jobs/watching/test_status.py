"""Why `status` says that jobs wait, and what it says of each worker."""

from contextlib import closing
from dataclasses import replace

import pytest

from speechqueue.domain.lanes import Obstacle
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.watching.status import read_status
from speechqueue.storage import workers
from speechqueue.storage.queue import failed_engines, lanes
from speechqueue.storage.queue.commits import Failed
from speechqueue.workers.config import load_config
from speechqueue.workers.spec import register_worker
from support.queue import beat, claim, finish, job, open_database, queue

GLITCH = Failed("the NPU failed to run", transient=True)


@pytest.fixture
def db(database_url):
    with closing(open_database(database_url)) as db:
        yield db


def meet(db, lane, worker, kind="memory", reason="too large", slot=0):
    lanes.note_obstacle(db, lane, Obstacle(worker, slot, kind, reason))


def waiting(db):
    return [(wait.jobs, wait.cause, wait.reason) for wait in read_status(db).batches[0].waiting]


def states(db):
    return sorted(worker.state for worker in read_status(db).workers)


def start(batch=None, name=None):
    return register_worker(Settings.load(), load_config(None, name=name, slots=1), batch)


@pytest.mark.parametrize("fate", ["stopped", "lost"])
def test_a_worker_that_is_gone_explains_nothing(db, fate):
    beat(db, "old", lease_seconds=-1)
    meet(db, queue(db, job("a")), "old")
    failed_engines.take_out(db, "old", "npu", "6 dB")
    if fate == "stopped":
        workers.sign_off(db, "old")

    assert [cause for _, cause, _ in waiting(db)] == ["no_worker"]
    [old] = read_status(db).workers
    assert (old.state, [*old.refusals, *old.out_of_service]) == (fate, [])
    beat(db, "other", voices={"another": []})
    assert waiting(db) == [(1, "no_worker", "no running worker serves voice 'v'")]


def test_a_live_worker_does_not_inherit_the_refusal_of_its_namesake(db):
    lane = queue(db, job("a"))
    beat(db, "service", name="board")
    beat(db, "board")
    meet(db, lane, "board")
    workers.sign_off(db, "board")

    assert [cause for _, cause, _ in waiting(db)] == ["busy"]


def test_only_the_jobs_that_lost_an_attempt_wait_for_a_retry(db):
    beat(db, "board")
    lane = queue(db, job("long", "xy"), *(job(str(n)) for n in range(35)))
    finish(db, claim(db, lane, 4), GLITCH, GLITCH, GLITCH, replace(GLITCH, error="timed out"))

    assert waiting(db) == [
        (2, "retry", "to be tried again after: the NPU failed to run"),
        (1, "retry", "to be tried again after: timed out"),
        (33, "busy", "waiting for a free slot; higher priorities go first"),
    ]


def test_a_running_jobs_retried_segment_holds_no_other_job_up(db):
    beat(db, "board")
    finish(db, claim(db, queue(db, job("long", "xy"), job("next")), 2), GLITCH)

    assert [(jobs, cause) for jobs, cause, _ in waiting(db)] == [(1, "busy")]


def test_a_refusal_is_one_however_many_slots_and_lanes_meet_it(db):
    beat(db, "small", slots=2)
    queue(db, job("a"), job("urgent", priority=1))
    for lane in lanes.open_lanes(db):
        for slot in range(2):
            meet(db, lane.id, "small", reason=f"only {lane.id}.{slot} GiB", slot=slot)

    [refusal] = read_status(db).workers[0].refusals
    assert waiting(db) == [(2, "obstacle", f"on small: {refusal}")]


@pytest.mark.parametrize("name", [None, "board"])
def test_a_render_leaves_a_lost_worker_listed_and_its_return_does_not(db, name):
    lost = start(name=name)
    beat(db, lost.id, lease_seconds=-1)

    for batch in ("one", "two"):
        workers.sign_off(db, start(batch, name).id)
        assert states(db) == ["lost", "stopped"]

    assert start(name=name).name == lost.name
    assert "lost" not in states(db)


def test_a_render_replaces_the_lost_worker_of_its_own_batch_only(db):
    beat(db, start("book").id, lease_seconds=-1, batch="book")
    workers.sign_off(db, start("other").id)
    assert states(db) == ["lost", "stopped"]

    start("book")
    assert states(db) == ["live", "stopped"]
