"""Any order of the queue's moves keeps it consistent, and lets it be drained."""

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
from speechqueue.storage.queue import batches, claims, failed_engines, lanes
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.queue.deletions import Deleter
from support.queue import (
    HOLDER,
    assert_consistent,
    claim,
    finish,
    job,
    rendered,
    reused,
    route,
    submit,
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


class Queue(RuleBasedStateMachine):
    def __init__(self, db):
        super().__init__()
        self.db = db
        self.claims = []
        """Every claim so far, the newest first. Stale ones go on acting, as a frozen slot would."""
        self.ended_tokens = set()
        self.done = {}
        with db.write() as connection:
            for table in (schema.batches, schema.clips):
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
        submit(self.db, batch, new, replace=replace)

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
        action=st.sampled_from([batches.cancel, retry, delete]),
        batch=batch_names,
        names=choices,
    )
    def manage(self, action, batch, names):
        with suppress(NotFoundError):
            action(self.db, batch, names)

    @rule()
    def prune(self):
        Deleter(self.db).free_clips(timedelta())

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
        assert {row.state for row in self.rows(schema.jobs)} <= {"done", "failed", "cancelled"}


def test_any_order_of_moves_keeps_the_queue_sound(db):
    run_state_machine_as_test(
        lambda: Queue(db), settings=settings(max_examples=60, stateful_step_count=30)
    )
