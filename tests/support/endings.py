"""Batches that ask for something when they end, their events, and the time that passes after."""

import json
from datetime import timedelta

from sqlalchemy import select

from speechqueue.domain.jobs import Draft
from speechqueue.jobs.submitting.options import EndingOptions
from speechqueue.storage.db import schema
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.queue import lanes
from speechqueue.storage.submitting import submissions
from speechqueue.storage.webhooks.outbox import Outbox
from support.queue import claim, finish, job

_TIMES = {
    schema.endings: ["expires_at"],
    schema.released_clips: ["sweep_at"],
    schema.events: ["made_at", "next_attempt_at"],
    schema.webhooks: ["served_until"],
}


def offer(db, *names):
    """Stand for a running server that has these webhooks, by default `app`."""
    Outbox(db).offer(names or ["app"], timedelta(minutes=10))


def ask_for(db, *jobs, batch="b", notify=None, expire=None, **how):
    """Submit with these options, and return the id of the batch's first lane."""
    ending = EndingOptions(notify=notify, expire=expire).ending
    submissions.submit(db, batch, Draft(jobs, ending=ending), {}, **how)
    return lanes.batch_lanes(db, batch)[0].id


def end_batch(db, batch="b", **options):
    """Submit a job whose text is the batch's name, and render it."""
    finish(db, claim(db, ask_for(db, job("j", [batch]), batch=batch, **options)))


def take_events(db):
    """Remove the stored events, and return each one's body with its `webhook`."""
    with db.write() as connection:
        rows = connection.execute(select(schema.events).order_by(schema.events.c.webhook)).all()
        connection.execute(schema.events.delete())
    return [json.loads(row.body) | {"webhook": row.webhook} for row in rows]


def clip_ids(db):
    with db.read() as connection:
        return set(connection.scalars(select(schema.clips.c.id)))


def batch_names(db):
    with db.read() as connection:
        return set(connection.scalars(select(schema.batches.c.name)))


def pass_time(db, *tables, **span):
    """Move back the stored times of these tables, by default all that expiry and events go by."""
    with db.write() as connection:
        for table in tables or _TIMES:
            [key] = table.primary_key
            for row in connection.execute(select(table).with_for_update()).mappings().all():
                earlier = {n: row[n] and row[n] - timedelta(**span) for n in _TIMES[table]}
                connection.execute(table.update().where(key == row[key.name]).values(earlier))


def expire_all(db):
    pass_time(db, schema.endings, days=365)
    Expiry(db).sweep(pause=lambda _: None)
