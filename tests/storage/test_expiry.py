"""Batches expire, or are deleted with their audio, and take only what nothing else uses."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select

from speechqueue.domain.takes import Take, Verdict
from speechqueue.domain.voices import Recording
from speechqueue.jobs.watching.status import read_status
from speechqueue.storage import freeing, voices
from speechqueue.storage.db import schema
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.queue import batches
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.review import decisions
from support.endings import ask_for, batch_names, clip_ids, end_batch, expire_all, pass_time
from support.queue import assert_consistent, claim, finish, job, rendered, stored_takes


def expires_in(db, batch="b"):
    status = read_status(db, batch)
    expires_at = status.batches[0].expires_at
    return expires_at and round((expires_at - status.as_of) / timedelta(hours=1))


def left_after(db, **span):
    pass_time(db, **span)
    Expiry(db).sweep(pause=lambda _: None)
    assert not Expiry(db).is_due()
    return batch_names(db)


def takes(*numbers):
    """A verdict on these takes, of which the last is chosen."""
    made = [Take(number, rendered()) for number in numbers]
    return Verdict(made, made[-1])


def test_a_batch_goes_that_long_after_it_ends_and_others_stay(db):
    end_batch(db, "kept")
    lane = ask_for(db, job("j"), expire="2h")
    assert expires_in(db) is None
    assert left_after(db, days=9) == {"b", "kept"}

    finish(db, claim(db, lane))

    assert expires_in(db) == 2
    assert left_after(db, minutes=119) == {"b", "kept"}
    assert left_after(db, minutes=2) == {"kept"}


def test_the_clock_stops_while_it_is_reopened_and_then_starts_again(db):
    lane = ask_for(db, job("j"), expire="2h")
    batches.cancel(db, "b", None)
    batches.retry(db, "b", None, {})
    assert (expires_in(db), left_after(db, days=1)) == (None, {"b"})

    finish(db, claim(db, lane))
    assert expires_in(db) == 2


@pytest.mark.parametrize(("expire", "hours"), [(None, 5), ("1d", 24), ("never", None)])
def test_a_later_submission_restarts_the_clock_and_may_change_the_age(db, expire, hours):
    end_batch(db, expire="5h")
    pass_time(db, hours=3)
    ask_for(db, job("j", ["b"]), expire=expire)
    assert expires_in(db) == hours


@pytest.fixture
def others_clips(db):
    """Batch `b` has had eight clips. Of those, and one of a deleted batch, these must stay."""
    end_batch(db, "deleted")
    Deleter(db).delete("deleted", None)
    lane = ask_for(db, job("shared", ["shared"]), expire="1h")
    finish(db, claim(db, lane), takes(1, 2))
    held = claim(db, ask_for(db, job("j", ["shared"]), batch="other"))
    finish(db, held, *stored_takes(db, held))
    staying = clip_ids(db)

    ask_for(db, *(job(name, [name]) for name in ("retaken", "edited", "dropped")))
    finish(db, claim(db, lane), takes(1, 2), rendered(), rendered())
    decisions.retake(db, "b", "retaken", 1, None)
    ask_for(db, job("edited", ["anew"]))
    Deleter(db).delete("b", ["dropped"])
    finish(db, claim(db, lane), takes(3), rendered())
    assert (len(staying), len(clip_ids(db))) == (3, 9)
    return staying


def test_expiry_frees_other_takes_and_replaced_clips_but_nobody_elses(db, others_clips):
    expire_all(db)
    assert clip_ids(db) == others_clips
    assert_consistent(db)


@pytest.mark.parametrize(
    ("delete", "freed"),
    [
        (lambda deleter: deleter.delete("b", None), 6),
        (lambda deleter: deleter.delete("b", ["edited", "shared"]), 2),
        (lambda deleter: deleter.delete("b", ["retaken"]), 3),
        (lambda deleter: deleter.delete_batches("*", None), 8),
        (lambda deleter: (deleter.delete("b", None), deleter.free_clips(timedelta())), 7),
    ],
    ids=["batch", "edited job", "retaken job", "both users", "with old clips"],
)
def test_a_deletion_frees_what_its_dry_run_counts(db, others_clips, delete, freed):
    delete(dry := Deleter(db, dry_run=True, free_audio=True))
    assert len(clip_ids(db)) == 9
    delete(real := Deleter(db, free_audio=True))

    assert dry.deletion == real.deletion
    assert real.deletion.clips_freed == freed == 9 - len(clip_ids(db))
    assert_consistent(db)


@pytest.mark.parametrize("transactions", [1, 2, 3])
def test_a_sweep_that_is_cut_off_leaves_the_rest_to_the_next(
    db, others_clips, monkeypatch, transactions
):
    monkeypatch.setattr(freeing, "_FREED_PER_TRANSACTION", 2)
    pass_time(db, hours=2)
    stops = iter([False] * (transactions - 1) + [True])
    Expiry(db).sweep(pause=lambda _: next(stops))
    assert "b" not in batch_names(db) and clip_ids(db) > others_clips

    assert Expiry(db).is_due()
    left_after(db)
    assert clip_ids(db) == others_clips


def test_a_sweep_frees_the_audio_of_a_deletion_that_was_cut_off(db, monkeypatch):
    end_batch(db)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(freeing, "free_released", lambda *_: 1 / 0)
        Deleter(db, free_audio=True).delete("b", None)

    assert (left_after(db, minutes=2), clip_ids(db)) == (set(), set())


def test_a_recording_goes_with_its_last_user(db):
    voice = voices.read_all(db)["v"]
    for digest in ("unrelated", "replaced", "shared", "current"):
        voices.add(db, replace(voice, clone_digest=digest), Recording(digest, b"\0\0", 8000, None))
    for batch, digest in {"a": "replaced", "b": "shared", "c": "current", "d": "shared"}.items():
        cloned = replace(job("j"), lane=job("j").lane._replace(clone_digest=digest))
        ask_for(db, cloned, batch=batch, expire=None if batch == "d" else "1h")
        batches.cancel(db, batch, None)

    expire_all(db)

    with db.read() as connection:
        left = set(connection.scalars(select(schema.reference_clips.c.digest)))
    assert left == {"unrelated", "shared", "current"}


def test_an_age_can_be_set_on_batches_that_have_already_ended(db):
    for batch in ("s-1", "s-2", "s-therapy"):
        end_batch(db, batch)
    with db.write() as connection:
        first = schema.jobs.update().where(schema.jobs.c.id == 1)
        connection.execute(first.values(finished_at=db.now() - timedelta(hours=3)))
    named, names = re.compile(r"s-\d"), sorted(batch_names(db))

    for hours, expected in [(5, [2, 5, None]), (None, [None] * 3), (1, [-2, 1, None])]:
        Expiry(db).set_age(named, hours and timedelta(hours=hours))
        assert [expires_in(db, batch) for batch in names] == expected
    assert left_after(db) == {"s-2", "s-therapy"}
