"""Each way that a batch ends writes one event for each of its webhooks."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from speechqueue.domain.errors import InputError
from speechqueue.storage.db import schema
from speechqueue.storage.queue import batches, claims, commits, failed_engines
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.review import decisions
from speechqueue.storage.webhooks import events
from support.endings import ask_for, batch_names, end_batch, expire_all, offer, take_events
from support.queue import HOLDER, claim, finish, job, rendered, route


@pytest.fixture(autouse=True)
def webhooks(db):
    offer(db, "app", "audit")


def told(db, *keys):
    return [tuple(event["data"][key] for key in keys) for event in take_events(db)]


def test_the_last_commit_writes_the_counts_and_the_failed_and_suspect_ids(db):
    lane = ask_for(db, *map(job, ["fine", "odd", "bad", "unwanted"]), notify="app", expire="1d")
    batches.cancel(db, "b", ["unwanted"])
    finish(db, claim(db, lane, 2))
    with db.write() as connection:
        connection.execute(
            schema.jobs.update().where(schema.jobs.c.name == "odd"), {"suspect": "?"}
        )
    assert take_events(db) == []

    finish(db, claim(db, lane), Failed("silence"))

    [event] = take_events(db)
    ended_at = datetime.fromisoformat(event["timestamp"])
    assert datetime.fromisoformat(event["data"].pop("expires_at")) == ended_at + timedelta(days=1)
    assert (event["type"], event["webhook"]) == ("batch.ended", "app")
    assert event["data"] == {
        "batch": "b",
        "jobs": 4,
        "queued": 0,
        "running": 0,
        "done": 2,
        "failed": 1,
        "cancelled": 1,
        "suspect": 1,
        "failed_ids": ["bad"],
        "failed_ids_truncated": False,
        "suspect_ids": ["odd"],
        "suspect_ids_truncated": False,
    }


def test_a_batch_does_not_end_without_its_event(db, monkeypatch):
    held = claim(db, ask_for(db, job("j"), notify="app"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(events, "write", lambda *_: 1 / 0)
        finish(db, held)

    finish(db, held)
    assert told(db, "done") == [(1,)]


def test_a_last_lost_attempt_ends_it(db, monkeypatch):
    monkeypatch.setattr(claims, "MAX_ATTEMPTS", 1)
    claims.revoke(db, claim(db, ask_for(db, job("j"), notify="app")).token, "lost")
    assert told(db, "failed_ids") == [(["j"],)]


def test_a_cancel_ends_it_once_and_a_retry_anew(db):
    lane = ask_for(db, job("j"), notify="app")
    frozen = claim(db, lane)
    for _ in range(2):
        batches.cancel(db, "b", None)
    assert commits.commit(db, frozen, {frozen.segments[0].id: Failed("late")}) == set()
    assert told(db, "cancelled") == [(1,)]

    batches.retry(db, "b", None, {})
    assert take_events(db) == []
    finish(db, claim(db, lane))
    assert told(db, "done") == [(1,)]


@pytest.mark.parametrize(
    "reopen",
    [
        lambda db: decisions.retake(db, "b", "j", 1, None),
        lambda db: ask_for(db, job("j", ["edited"])),
        lambda db: failed_engines.take_out(db, HOLDER.worker_id, route().engine_key, "noise"),
    ],
    ids=["retake", "edit", "recall"],
)
def test_a_done_batch_that_is_reopened_ends_anew(db, reopen):
    lane = ask_for(db, job("j"), notify="app")
    finish(db, claim(db, lane))
    take_events(db)

    reopen(db)
    assert take_events(db) == []
    finish(db, claim(db, lane, holder=replace(HOLDER, worker_id="sound")), rendered())
    assert told(db, "done") == [(1,)]


def test_deleting_its_last_open_job_ends_it_and_deleting_a_done_one_does_not(db):
    finish(db, claim(db, ask_for(db, *map(job, "xyz"), notify="app"), 2))
    for name in "zy":
        Deleter(db).delete("b", [name])
    assert told(db, "jobs", "done") == [(2, 2)]


def test_only_an_unfinished_batch_tells_of_its_deletion(db):
    end_batch(db, "finished", notify="app")
    ask_for(db, job("j"), batch="unfinished", notify="app")
    take_events(db)

    Deleter(db).delete_batches("*", None)

    [event] = take_events(db)
    assert (event["type"], event["data"]["queued"]) == ("batch.deleted", 1)


def test_an_unchanged_submission_ends_it_anew_and_names_add_up(db):
    end_batch(db)
    assert take_events(db) == []
    for name, expected in [("audit", ["audit"]), ("app", ["app", "audit"])]:
        ask_for(db, job("j", ["b"]), notify=name)
        assert [event["webhook"] for event in take_events(db)] == expected
    for name in (None, "app"):
        ask_for(db, job("j", ["b"]), notify=name)
        assert [event["webhook"] for event in take_events(db)] == ["app", "audit"]


def test_replacing_its_only_open_job_does_not_end_it(db):
    ask_for(db, job("old"), notify="app")
    ask_for(db, job("new"), replace=True)
    assert take_events(db) == []


def test_an_unknown_name_lists_the_known_ones_and_queues_nothing(db):
    with pytest.raises(InputError, match="named 'ap'; the webhooks are 'app', 'audit'"):
        ask_for(db, job("j"), notify="ap")
    assert not batch_names(db)


def test_an_event_outlives_its_batch(db):
    end_batch(db, notify="app", expire="1m")
    expire_all(db)
    assert (batch_names(db), told(db, "batch")) == (set(), [("b",)])


@pytest.mark.parametrize(
    ("count", "padding"), [(1001, ""), (200, '"語' * 50)], ids=["many", "long"]
)
def test_a_list_is_cut_to_size_and_says_so(db, count, padding):
    names = [f"{number}{padding}" for number in range(count)]
    held = claim(db, ask_for(db, *map(job, names), notify="app"), count)
    finish(db, held, *[Failed("no")] * count)

    [(failed, ids, is_cut)] = told(db, "failed", "failed_ids", "failed_ids_truncated")
    assert (failed, is_cut) == (count, True)
    assert len(ids) > 100 and ids == names[: len(ids)]
    compact = json.dumps(ids, ensure_ascii=False, separators=(",", ":"))
    assert len(compact.encode()) <= events.MAX_IDS_BYTES
