"""Two changes to a batch that meet on PostgreSQL, each stopped where the meeting is worst."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from sqlalchemy import Engine, event

from speechqueue.domain.errors import DatabaseError, NotFoundError
from speechqueue.domain.jobs import Draft
from speechqueue.domain.lanes import Obstacle
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.queue import batches, claims, failed_engines, lanes
from speechqueue.storage.queue.bindings import Models
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.reports import results, tracks
from speechqueue.storage.submitting import submissions
from support.endings import ask_for, clip_ids, expire_all, offer, pass_time, take_events
from support.fleet import ask
from support.queue import (
    HOLDER,
    assert_consistent,
    claim,
    finish,
    job,
    open_database,
    queue,
    rendered,
    route,
    stored_takes,
)
from support.services import PostgreSQL, eventually

OTHER = replace(HOLDER, worker="other", worker_id="other-id")
WAITERS = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


class Race:
    """Runs calls in threads, so that one can be stopped in its transaction while others come."""

    def __init__(self, url, pool):
        self._url, self._pool = url, pool

    @contextmanager
    def stopped(self, call, *arguments, before="COMMIT", **options):
        """Keep a call from the first statement that holds those words, until the block ends."""
        reached, go, thread = threading.Event(), threading.Event(), threading.local()

        def stop(_connection, _cursor=None, statement="COMMIT", *_):
            if vars(thread) and before in statement:
                reached.set()
                go.wait()

        def run():
            thread.is_chosen = True
            return call(*arguments, **options)

        for name in ("before_cursor_execute", "commit"):
            event.listen(Engine, name, stop)
        future = self._pool.submit(run)
        try:
            assert reached.wait(30)
            yield future
        finally:
            go.set()
            self._pool.shutdown()
            for name in ("before_cursor_execute", "commit"):
                event.remove(Engine, name, stop)
        future.result()

    def waiting(self, call, *arguments, **options):
        """Start a call, and return once it waits for a lock."""
        others = len(ask(self._url, WAITERS))
        future = self._pool.submit(call, *arguments, **options)
        eventually(lambda: len(ask(self._url, WAITERS)) > others or future.done())
        assert not future.done(), future.result()
        return future

    def passing(self, call, *arguments, **options):
        """Make a call that must not wait for the stopped one."""
        return self._pool.submit(call, *arguments, **options).result(30)


@pytest.fixture
def database_url(postgresql):
    return postgresql.new_database()


@pytest.fixture
def race(db, database_url):
    with ThreadPoolExecutor(4) as pool:
        yield Race(database_url, pool)
    assert_consistent(db)


def bound(db, *jobs):
    """Queue the jobs in a lane that has its model, so that claims share the batch's lock."""
    submissions.submit(db, "b", Draft(jobs), {"v": Models(["model"], required=True)})
    return lanes.batch_lanes(db, "b")[0].id


def states(db):
    return [row.state for row in results.read(db, "b", {})]


def test_other_boards_work_on_a_job_while_one_is_frozen_with_its_segment_stored(db, race):
    lane = bound(db, job("book", "abc"))

    with race.stopped(finish, db, claim(db, lane, 1), before="FROM jobs"):
        race.passing(lambda: finish(db, claim(db, lane, holder=OTHER)))
        assert states(db) == ["running"]

    assert states(db) == ["done"]


def test_a_segment_that_is_being_claimed_is_passed_over_but_is_still_work_ahead(db, race):
    lane = bound(db, job("j"))

    with race.stopped(claim, db, lane):
        assert race.passing(claim, db, lane) is None
        assert claims.has_work_ahead(db, lane, route().pin)


def test_of_two_first_claims_on_a_job_the_one_with_another_pin_takes_the_next_job(db, race):
    lane = bound(db, job("book", "ab"), job("note", "c"))

    with race.stopped(claim, db, lane, 1, "fp16"):
        late = race.waiting(claim, db, lane, 1, "fp32")

    assert [segment.spoken for segment in late.result().segments] == ["c"]
    assert len(claims.list_leases(db)) == 2
    assert claim(db, lane, 1, "fp16").attempt == 1


def test_of_two_first_claims_on_a_voice_the_one_with_another_model_gets_nothing(db, race):
    queue(db, job("low"), job("high", priority=1))
    first, second = lanes.open_lanes(db)

    with race.stopped(claim, db, first, model="old", before="UPDATE lanes"):
        late = race.waiting(claim, db, second, model="new")

    assert late.result() is None
    assert {lane.model_digest for lane in lanes.open_lanes(db)} == {"old"}


def test_a_claim_that_did_not_know_its_lane_to_be_unbound_leaves_it_to_the_next(db):
    bound(db, job("j"))
    [as_read] = lanes.open_lanes(db)
    submissions.submit(db, "b", Draft([job("j")]), {"v": Models(["new"])})

    assert claim(db, as_read, model="new") is None
    assert claim(db, as_read.id, model="new")
    assert lanes.open_lanes(db)[0].model_digest == "new"


def test_a_jobs_last_two_segments_that_are_committed_at_once_end_it(db, database_url, race):
    lane = bound(db, job("j", "ab"))
    first, second = claim(db, lane, 1), claim(db, lane, 1, holder=OTHER)

    with race.stopped(finish, db, first, rendered(samples=7)):
        late = race.waiting(finish, db, second, rendered(samples=9))

    assert (late.result(), states(db)) == (set(), ["done"])
    assert tracks.read_track(db, "b", "j").samples == 7 + 250 + 9
    assert ask(database_url, "SELECT count(*) FROM clips") == [(2,)]
    assert ask(database_url, "SELECT reading->>'takes' FROM meters") == [("1",), ("1",)]


@pytest.mark.parametrize("first", ["commit", "release", "claim"])
def test_a_job_that_one_slot_leaves_as_another_takes_it_is_running_and_pinned(db, race, first):
    lane = bound(db, job("j", "abc"))
    held = claim(db, lane, 1)
    calls = {
        "commit": (finish, db, held),
        "release": (claims.release, db, held.token),
        "claim": (claim, db, lane, 1),
    }

    with race.stopped(*calls[first]):
        late = race.waiting(*calls["release" if first == "claim" else "claim"])

    late.result()
    assert states(db) == ["running"]
    assert claim(db, lane, precision="fp16") is None


@pytest.mark.parametrize(
    ("first", "second", "ends"),
    [
        (rendered(snr_db=40), Failed("no"), ["done", "failed", "cancelled"]),
        (Failed("no"), Failed("no"), ["failed", "cancelled", "cancelled"]),
        (rendered(snr_db=3), rendered(snr_db=3), ["failed", "cancelled", "cancelled"]),
    ],
    ids=["beside a clip", "twice by an error", "twice by its SNR"],
)
def test_a_job_that_fails_takes_turns_with_a_slot_that_ends_another_of_its_segments(
    db, database_url, race, first, second, ends
):
    lane = bound(db, job("j", "abc", min_snr_db=20))
    ours, theirs = claim(db, lane, 1), claim(db, lane, 1, holder=OTHER)

    with race.stopped(finish, db, ours, first, before="FROM jobs"):
        late = race.waiting(finish, db, theirs, second)

    assert late.result() == set()
    assert ask(database_url, "SELECT array_agg(state ORDER BY id) FROM segments") == [(ends,)]


def test_a_revoke_gives_way_to_a_commit_that_has_begun(db, race):
    held = claim(db, bound(db, job("j")))

    with (
        race.stopped(finish, db, held, before="UPDATE segments"),
        pytest.raises(DatabaseError, match="lock timeout"),
    ):
        claims.revoke(db, held.token, "silent")

    claims.revoke(db, held.token, "silent")
    assert states(db) == ["done"]


def test_a_commit_behind_a_revoke_stores_nothing(db, database_url, race):
    held = claim(db, bound(db, job("j")))

    with race.stopped(claims.revoke, db, held.token, "silent"):
        late = race.waiting(finish, db, held)

    assert (late.result(), states(db)) == (set(), ["queued"])
    assert not ask(database_url, "SELECT 1 FROM clips")


def test_a_commit_that_is_repeated_while_the_first_still_runs_stores_nothing(db, race):
    held = claim(db, bound(db, job("j")))

    with race.stopped(finish, db, held, rendered(samples=7), before="UPDATE segments"):
        again = race.waiting(finish, db, held, rendered(samples=9))

    assert again.result() == set()
    assert tracks.read_track(db, "b", "j").samples == 7


def test_a_cancel_goes_before_the_claims_that_came_after_it(db, race):
    lane = bound(db, job("a"), job("b"))

    with race.stopped(claim, db, lane, 1, before="INSERT INTO leases"):
        cancel = race.waiting(batches.cancel, db, "b", None)
        late = race.waiting(claim, db, lane)

    assert (cancel.result(), late.result()) == (2, None)


def test_taking_an_engine_out_waits_for_the_slots_in_its_jobs(db, race):
    lane = bound(db, job("j", "ab"))
    finish(db, claim(db, lane, 1))

    with race.stopped(claim, db, lane, holder=OTHER, before="INSERT INTO leases") as taken:
        out = race.waiting(failed_engines.take_out, db, HOLDER.worker_id, route().engine_key, "no")

    assert (out.result(), finish(db, taken.result()), states(db)) == (1, set(), ["queued"])


def test_a_lease_is_renewed_while_its_commit_waits_for_another_board(db, race):
    lane = bound(db, job("a"), job("b"), job("c"))
    frozen, held = claim(db, lane, 1, holder=OTHER), claim(db, lane, 2)

    with race.stopped(finish, db, frozen):
        race.waiting(finish, db, held, rendered())
        race.passing(claims.renew, db, [held.token], -1)

        assert [lease.token for lease in claims.list_leases(db) if lease.expired] == [held.token]


def test_whoever_waits_for_a_batch_that_is_being_deleted_finds_it_gone(db, database_url, race):
    lane = bound(db, job("a"), job("b"))
    held = claim(db, lane, 1)

    with race.stopped(Deleter(db).delete_batches, "b", None):
        commit = race.waiting(finish, db, held)
        note = race.waiting(lanes.note_obstacle, db, lane, Obstacle("w", 0, "model", "none"))
        cancel = race.waiting(batches.cancel, db, "b", None)

    assert (commit.result(), note.result()) == (set(), None)
    assert isinstance(cancel.exception(), NotFoundError)
    assert not ask(database_url, "SELECT 1 FROM clips")


@pytest.fixture
def last_claims(db):
    """The claims on the last segments of a batch's two lanes."""
    offer(db)
    ask_for(db, job("a"), job("b", priority=1), notify="app")
    first, second = lanes.batch_lanes(db, "b")
    return claim(db, first), claim(db, second, holder=OTHER)


def test_a_slot_that_ends_the_last_lane_waits_to_see_the_one_that_was_just_ended(
    db, race, last_claims
):
    with race.stopped(finish, db, last_claims[0]):
        second = race.waiting(finish, db, last_claims[1])

    assert second.result() == set()
    assert [event["data"]["done"] for event in take_events(db)] == [2]


def test_a_slot_that_is_overtaken_at_the_end_of_its_lane_writes_the_one_event(
    db, race, last_claims
):
    with race.stopped(finish, db, last_claims[0], before="FROM endings"):
        race.passing(finish, db, last_claims[1])
        assert take_events(db) == []

    assert [event["data"]["done"] for event in take_events(db)] == [2]


def test_a_commit_that_leaves_its_lane_open_does_not_wait_for_one_that_ends_a_lane(db, race):
    offer(db)
    ask_for(db, job("a"), job("b", "xy", priority=1), notify="app")
    short, long = lanes.batch_lanes(db, "b")
    ending, usual = claim(db, short), claim(db, long, 1, holder=OTHER)

    with race.stopped(finish, db, ending):
        race.passing(finish, db, usual)

    assert take_events(db) == []


@pytest.fixture
def reuser(db):
    """A claim in batch `b`, and the take that it has chosen, of a batch whose time is up."""
    finish(db, claim(db, ask_for(db, job("j"), batch="old", expire="1h")))
    pass_time(db, hours=2)
    held = claim(db, bound(db, job("j")))
    return held, *stored_takes(db, held)


def test_expiry_passes_over_a_clip_that_a_slot_is_storing_as_reused(db, race, reuser):
    with race.stopped(finish, db, *reuser):
        race.passing(Expiry(db).sweep)

    Expiry(db).sweep()
    assert (states(db), len(clip_ids(db)), Expiry(db).is_due()) == (["done"], 1, False)


def test_a_clip_that_a_slot_held_but_did_not_use_is_freed_by_the_next_sweep(db, race, reuser):
    batches.cancel(db, "b", None)
    with race.stopped(finish, db, *reuser):
        race.passing(Expiry(db).sweep)
        assert clip_ids(db)

    Expiry(db).sweep()
    assert not clip_ids(db)


def test_a_slot_keeps_its_segment_if_expiry_is_freeing_the_clip_that_it_chose(db, race, reuser):
    held, take = reuser
    with race.stopped(Expiry(db).sweep, before="DELETE FROM clips"):
        assert race.passing(finish, db, held, take) == {held.segments[0].id}

    assert not clip_ids(db)
    finish(db, held)
    assert states(db) == ["done"]


def test_a_batch_that_is_reopened_as_it_expires_stays(db, race):
    finish(db, claim(db, ask_for(db, job("a"), expire="1h")))

    with race.stopped(expire_all, db, before="pg_try_advisory"):
        race.passing(ask_for, db, job("b"))

    assert states(db) == ["done", "queued"]


def test_a_clip_of_two_batches_is_freed_though_they_go_at_once(db, race):
    finish(db, claim(db, ask_for(db, job("j"), batch="old", expire="1h")))
    held = claim(db, bound(db, job("j")))
    finish(db, held, *stored_takes(db, held))

    with race.stopped(Deleter(db, free_audio=True).delete, "b", None):
        race.passing(expire_all, db)
        assert clip_ids(db)

    assert not clip_ids(db)


def test_a_claim_that_its_slot_has_been_given_outlasts_a_crash():
    with PostgreSQL() as server, closing(open_database(url := server.new_database())) as db:
        ask(url, "ALTER SYSTEM SET wal_writer_delay = '10s'")  # Or that would write it in time.
        server.stop()
        server.start()
        held = claim(db, bound(db, job("j")))

        server.stop()
        server.start()

        assert ask(url, "SELECT token FROM segments") == [(held.token,)]
