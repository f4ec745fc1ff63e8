from speechqueue.storage.db import schema
from speechqueue.storage.queue import batches, claims, lanes
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.reports import results, tracks
from support.queue import claim, finish, job, queue, rendered, route


def outcomes(db):
    return {row.id: (row.state, row.attempts) for row in results.read(db, None, {})}


def skip_backoff(db):
    with db.write() as connection:
        connection.execute(schema.segments.update().values(not_before=None))


def test_a_result_under_a_revoked_token_is_dropped(db):
    lane = queue(db, job("j"))
    frozen = claim(db, lane)
    claims.revoke(db, frozen.token, "silent")
    current = claim(db, lane)

    finish(db, frozen, rendered(samples=7))
    assert outcomes(db) == {"j": ("running", 2)}
    finish(db, current, rendered(samples=9))
    assert tracks.read_track(db, "b", "j").samples == 9


def test_handing_back_costs_no_attempt_and_leaves_no_pin(db):
    lane = queue(db, job("j"))
    claims.release(db, claim(db, lane, precision="fp16").token)

    assert outcomes(db) == {"j": ("queued", 0)}
    assert next(results.read(db, "b", {})).started_at is None
    assert claim(db, lane, precision="fp32")


def test_a_begun_job_goes_only_to_its_pin(db):
    lane = queue(db, job("book", ("a", "b")), job("note", ("c",)))
    finish(db, claim(db, lane, limit=1, precision="fp16"))

    assert [segment.spoken for segment in claim(db, lane, precision="fp32").segments] == ["c"]
    assert [segment.spoken for segment in claim(db, lane, precision="fp16").segments] == ["b"]


def test_a_segment_that_keeps_killing_its_slot_fails_alone(db):
    lane = queue(db, job("poison", ("bad",)), job("bystander", ("good",)))
    while taken := claim(db, lane):
        if taken.segments[0].spoken == "bad":
            claims.revoke(db, taken.token, "crashed")
        else:
            finish(db, taken)
        skip_backoff(db)

    assert outcomes(db) == {"poison": ("failed", claims.MAX_ATTEMPTS), "bystander": ("done", 2)}
    assert (
        next(results.read(db, "b", {"id": "poison"})).error == "gave up after 5 attempts: crashed"
    )


def test_a_repeated_transient_error_backs_off(db):
    lane = queue(db, job("j"))
    for _ in range(4):
        skip_backoff(db)
        finish(db, claim(db, lane), Failed("busy", transient=True))

    assert claim(db, lane) is None
    assert claims.has_work_ahead(db, lane, route().pin)
    other = queue(db, job("j"), batch="other")
    assert lanes.read_retries(db, [lane, other]) == {lane: {"busy": 1}}


def test_a_lease_ends_with_its_last_segment_and_no_sooner(db):
    taken = claim(db, queue(db, job("a"), job("b")))

    finish(db, taken, rendered())
    assert [lease.token for lease in claims.list_leases(db)] == [taken.token]
    finish(db, taken)
    assert claims.list_leases(db) == []


def test_a_commit_tells_the_slot_what_was_cancelled(db):
    taken = claim(db, queue(db, job("a"), job("b"), job("c")))
    batches.cancel(db, "b", ["b"])

    assert finish(db, taken, rendered()) == {taken.segments[2].id}
