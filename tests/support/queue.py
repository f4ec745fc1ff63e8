"""Jobs, claims and outcomes for driving the storage layer with no model."""

from types import SimpleNamespace

from speechqueue.domain.jobs import Draft, LaneKey, NewJob
from speechqueue.storage import voices, workers
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import claims, commits, lanes
from speechqueue.storage.queue.clips import NewClip
from speechqueue.storage.submitting import submissions

RATE = 1000
HOLDER = claims.Holder("board", "board-id", "elsewhere/1/1", lease_seconds=60)


def open_database(url):
    db = Database(url)
    voices.add_from_catalogue(db, [voices.Voice("v", "piper_tts", "en_US", 400, model="v")])
    return db


def job(name, parts=("one",), priority=0, **settings):
    segments = [
        SimpleNamespace(
            text=part,
            spoken=part,
            speed=1.0,
            pause_before_seconds=0.25 * (i > 0),
            pause_after_seconds=0.0,
            marks=(),
        )
        for i, part in enumerate(parts)
    ]
    lane = LaneKey("v", None, None, "offline", 12, priority)
    return NewJob(name, " ".join(parts), None, {}, lane, 0, settings, segments, [], repr(parts))


def submit(db, batch, jobs, **how):
    return submissions.submit(db, batch, Draft(jobs), {}, **how).revision


def queue(db, *jobs, batch="b"):
    """Submit, and return the id of the batch's first lane."""
    submit(db, batch, jobs)
    return lanes.batch_lanes(db, batch)[0].id


def claim(db, lane_id, limit=100, pin="pin", holder=HOLDER, model="model"):
    return claims.claim(db, lane_id, holder, model, pin, limit)


def beat(db, id, name=None, slots=1, lease_seconds=600, **report):
    report["slots"] = [{}] * slots
    workers.beat(db, id, name or id, "elsewhere/1/1", report, lease_seconds)


def rendered(key="key", samples=RATE, wall_seconds=0.5, **clip):
    fields = {"engine": "engine", "engine_checked": False} | clip
    new = NewClip(
        key=key,
        pcm=b"\x01\x00" * samples,
        sample_rate=RATE,
        seed=0,
        impl="default",
        decode_function="offline",
        precision="fp32",
        model_digest="model",
        engine_digests=[],
        runtime_versions={},
        **fields,
    )
    return commits.Rendered(new, commits.Cost(300, 200, 0.0, 0.1, 0.3, 2, 0.2, wall_seconds))


def finish(db, claim, *outcomes):
    """Commit an outcome for each of the claim's first segments; by default all are rendered."""
    outcomes = outcomes or [rendered(segment.spoken) for segment in claim.segments]
    ids = [segment.id for segment in claim.segments]
    return commits.commit(db, claim, None, dict(zip(ids, outcomes, strict=False)))
