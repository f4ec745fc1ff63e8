"""Jobs, claims and outcomes for driving the storage layer with no model."""

from collections import Counter

from sqlalchemy import select

from speechqueue.domain.clips import Clip, Cost, Fidelity
from speechqueue.domain.jobs import Draft, Job, LaneKey
from speechqueue.domain.routes import ChosenPlan, Route
from speechqueue.domain.segments import Segment, SpeechOptions
from speechqueue.domain.states import STATES
from speechqueue.domain.takes import Take, Verdict
from speechqueue.domain.voices import Voice
from speechqueue.storage import voices, workers
from speechqueue.storage.db import schema
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import claims, clips, commits, lanes
from speechqueue.storage.submitting import submissions

RATE = 1000
HOLDER = claims.LeaseHolder("board", "board-id", "elsewhere/1/1", lease_seconds=60)
_ALLOWED = {
    "queued": {"queued", "done"},
    "running": {"running", "queued", "done"},
    "done": {"done"},
    "failed": {"failed", "cancelled", "done"},
    "cancelled": {"cancelled", "done"},
}
"""The states that a job's segments may have, for each state of the job."""


def open_database(url):
    db = Database(url)
    voices.add_from_catalogue(db, [Voice("v", "piper_tts", "en_US", 400, model="v")])
    return db


def job(name, parts=("one",), priority=0, **options):
    segments = [Segment(part, part, 1.0, 0.25 * (i > 0)) for i, part in enumerate(parts)]
    lane, speech = LaneKey("v", None, None, "offline", 12, priority), SpeechOptions(**options)
    return Job(name, " ".join(parts), None, {}, lane, speech, segments, [], repr(parts))


def submit(db, batch, jobs, **how):
    return submissions.submit(db, batch, Draft(jobs), {}, **how)[0]


def queue(db, *jobs, batch="b"):
    """Submit, and return the id of the batch's first lane."""
    submit(db, batch, jobs)
    return lanes.batch_lanes(db, batch)[0].id


def route(precision="fp32", model="model"):
    return Route(model, "offline", precision, "default", (), 12)


def claim(db, lane, limit=100, precision="fp32", holder=HOLDER, model="model"):
    """`lane` may be an id. Each precision has a pin of its own."""
    if isinstance(lane, int):
        lane = next((each for each in lanes.open_lanes(db) if each.id == lane), None)
    return lane and claims.claim(db, lane, holder, route(precision, model), ChosenPlan(), limit)


def beat(db, id, name=None, slots=1, lease_seconds=600, **report):
    report["slots"] = [{}] * slots
    workers.beat(db, id, name or id, "elsewhere/1/1", report, lease_seconds)


def rendered(samples=RATE, wall_seconds=0.5, snr_db=None, **clip):
    if snr_db is not None:
        clip["fidelity"] = Fidelity("offline", 10 ** (snr_db / 10), 1, 2)
    cost = Cost(0.1, 0.3, 2, 0.2, wall_seconds, estimated_bytes=300, peak_rss_bytes=200)
    return Clip(b"\x01\x00" * samples, RATE, cost=cost, **clip)


def finish(db, claim, *outcomes):
    """Commit an outcome for each of the claim's first segments; by default all are rendered."""
    outcomes = outcomes or [rendered()] * len(claim.segments)
    ids = [segment.id for segment in claim.segments]
    return commits.commit(db, claim, dict(zip(ids, map(_verdict, outcomes), strict=False)))


def _verdict(outcome):
    """A clip stands for a first take that passed."""
    take = Take(1, outcome) if isinstance(outcome, Clip) else outcome
    return Verdict([take], take) if isinstance(take, Take) else outcome


def reused(clip_id):
    return Take(1, clip_id=clip_id)


def stored_takes(db, claim):
    """The stored first take of each of the claim's segments that has one."""
    return [first.take for first, *_ in clips.find_takes(db, claim).values()]


def assert_consistent(db):
    """At one moment, jobs follow their segments and lanes' counts equal a recount."""
    with db.write() as connection:
        if not db.is_local:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        all_lanes, jobs, segments, leases = (
            connection.execute(select(table)).all()
            for table in (schema.lanes, schema.jobs, schema.segments, schema.leases)
        )
    tokens = {lease.id: lease.lane_id for lease in leases}
    for segment in segments:
        assert (segment.state == "running") == (segment.token is not None)
        assert segment.token is None or tokens[segment.token] == segment.lane_id
        assert segment.state != "done" or segment.clip_id is not None
        assert 0 <= segment.attempts <= claims.MAX_ATTEMPTS
    for row in jobs:
        states = {segment.state for segment in segments if segment.job_id == row.id}
        assert row.state in states
        assert states <= _ALLOWED[row.state]
        assert (row.finished_at is None) == (row.state in ("queued", "running"))
        assert (row.error is not None) == (row.state == "failed")
        assert row.pin or not states & {"running"}
    for lane in all_lanes:
        counts = Counter(row.state for row in jobs if row.lane_id == lane.id)
        assert all(getattr(lane, state) == counts[state] for state in STATES)
        own = [segment.state for segment in segments if segment.lane_id == lane.id]
        left = own.count("queued") + own.count("running")
        assert (lane.segments, lane.segments_left) == (len(own), left)
