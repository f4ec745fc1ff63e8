"""Any order of the queue's moves keeps it consistent, and lets it be drained."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select

from speechqueue.domain.errors import NotFoundError
from speechqueue.storage.db import schema
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.queue import batches, claims, failed_engines, lanes, unpinning
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.queue.deletions import Deleter
from support.endings import ask_for, offer, pass_time, take_events
from support.queue import (
    HOLDER,
    assert_consistent,
    claim,
    finish,
    job,
    rendered,
    reused,
    route,
)

batch_names = st.sampled_from(["a", "b"])
job_names = st.sampled_from(["x", "y", "z"])
choices = st.none() | st.lists(job_names, min_size=1, max_size=2)
new_jobs = st.lists(
    st.builds(
        job, job_names, st.lists(st.sampled_from("pq"), min_size=1, max_size=3), st.integers(0, 1)
    ),
    min_size=1,
    unique_by=lambda new: new.name,
)
indices = st.integers(0, 5)


def retry(db, batch, names):
    batches.retry(db, batch, names, {})


def delete(db, batch, names):
    Deleter(db).delete(batch, names)


def delete_with_audio(db, batch, names):
    Deleter(db, free_audio=True).delete(batch, names)


class Queue(RuleBasedStateMachine):
    def __init__(self, db):
        super().__init__()
        self.db = db
        self.claims = []
        """Every claim so far, the newest first. Stale ones go on acting, as a frozen slot would."""
        self.ended_tokens = set()
        self.done = {}
        self.was_open = {}
        """By batch, before the last move."""
        self.submitted_to = None
        offer(db)
        with db.write() as connection:
            for table in (schema.batches, schema.clips, schema.events):
                connection.execute(table.delete())

    def rows(self, table):
        with self.db.read() as connection:
            return connection.execute(select(table).order_by(table.c.id)).all()

    def some_claim(self, index):
        return self.claims[index % len(self.claims)]

    @initialize(new=new_jobs)
    def begin(self, new):
        self.submit("a", new)
        self.take(0, 2, "fp32")

    @rule(batch=batch_names, new=new_jobs, replace=st.booleans())
    def submit(self, batch, new, replace=False):
        ask_for(self.db, *new, batch=batch, notify="app", expire="1h", replace=replace)
        self.submitted_to = batch

    @rule(index=indices, limit=st.integers(1, 4), pin=st.sampled_from(["fp32", "fp16"]))
    def take(self, index, limit, pin):
        pins = {row.id: row.pin for row in self.rows(schema.jobs)}
        open_lanes = lanes.open_lanes(self.db)
        if open_lanes and (
            taken := claim(self.db, open_lanes[index % len(open_lanes)].id, limit, pin)
        ):
            assert all(taken.token > earlier.token for earlier in self.claims)
            owners = {row.job_id for row in self.rows(schema.segments) if row.token == taken.token}
            assert {pins[id] for id in owners} <= {None, taken.route.pin}
            assert len(taken.segments) == 1 or taken.attempt == 1
            self.claims.insert(0, taken)

    @rule(
        index=indices,
        kinds=st.lists(
            st.sampled_from(["render", "render", "reuse", "fail", "glitch"]), min_size=1, max_size=4
        ),
    )
    def complete(self, index, kinds):
        stored = self.rows(schema.clips)
        outcomes = {
            "render": rendered(),
            "reuse": reused(stored[0].id if stored else -1),
            "fail": Failed("no"),
            "glitch": Failed("not now", transient=True),
        }
        chosen, before = self.some_claim(index), self.rows(schema.segments)
        finish(self.db, chosen, *(outcomes[kind] for kind in kinds))
        if chosen.token in self.ended_tokens:
            assert (self.rows(schema.segments), self.rows(schema.clips)) == (before, stored)

    @rule(index=indices)
    def renew(self, index):
        token = self.some_claim(index).token
        claims.renew(self.db, [token], 60)
        held = {lease.token for lease in claims.list_leases(self.db) if not lease.expired}
        assert token not in held or token not in self.ended_tokens

    @rule(index=indices, expire=st.booleans())
    def end_lease(self, index, expire):
        token = self.some_claim(index).token
        claims.revoke(self.db, token, "lost") if expire else claims.release(self.db, token)
        self.ended_tokens.add(token)

    @rule()
    def let_backoffs_pass(self):
        with self.db.write() as connection:
            connection.execute(schema.segments.update().values(not_before=None))

    @rule(
        action=st.sampled_from([batches.cancel, retry, delete, delete_with_audio]),
        batch=batch_names,
        names=choices,
    )
    def manage(self, action, batch, names):
        with suppress(NotFoundError):
            action(self.db, batch, names)

    @rule()
    def prune(self):
        Deleter(self.db).free_clips(timedelta())

    @rule()
    def withdraw_a_plan(self):
        unpinning.unpin_open_jobs(self.db, lanes.open_lanes(self.db))

    @rule()
    def let_batches_expire(self):
        unfinished = {lane.batch for lane in lanes.open_lanes(self.db)}
        pass_time(self.db, hours=2)
        Expiry(self.db).sweep(pause=lambda _: None)
        assert {row.name for row in self.rows(schema.batches)} == unfinished
        assert not self.rows(schema.released_clips)

    @precondition(lambda self: self.done)
    @rule()
    def fail_an_engine_check(self):
        failed_engines.take_out(self.db, HOLDER.worker_id, route().engine_key, "noise")
        assert not self.rows(schema.clips)
        self.done.clear()  # The one move that may reopen a done job.

    @invariant()
    def all_tables_agree(self):
        assert_consistent(self.db)
        for row in self.rows(schema.jobs):
            assert self.done.get(row.id, row.audio_digest) == row.audio_digest
            if row.state == "done":
                self.done[row.id] = row.audio_digest

    @invariant()
    def each_ending_gives_one_event(self):
        open_ids = {r.batch_id for r in self.rows(schema.jobs) if r.state in ("queued", "running")}
        is_open = {row.name: row.id in open_ids for row in self.rows(schema.batches)}
        expected = [
            ("batch.ended" if name in is_open else "batch.deleted", name)
            for name in ("a", "b")
            if (self.was_open.get(name) or name == self.submitted_to) and not is_open.get(name)
        ]
        found = [(event["type"], event["data"]["batch"]) for event in take_events(self.db)]
        assert Counter(found) == Counter(expected)
        self.was_open, self.submitted_to = is_open, None

    def teardown(self):
        """Whatever came before, healthy workers bring every job to an end."""
        for lease in claims.list_leases(self.db):
            claims.revoke(self.db, lease.token, "lost")
        self.let_backoffs_pass()
        for lane in lanes.open_lanes(self.db):
            for pin in ("fp32", "fp16"):
                while taken := claim(self.db, lane.id, precision=pin):
                    finish(self.db, taken)
        self.all_tables_agree()
        self.each_ending_gives_one_event()
        assert {row.state for row in self.rows(schema.jobs)} <= {"done", "failed", "cancelled"}


def test_any_order_of_moves_keeps_the_queue_sound(db):
    run_state_machine_as_test(
        lambda: Queue(db), settings=settings(max_examples=60, stateful_step_count=30)
    )
