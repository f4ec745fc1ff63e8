"""Boards and users all change one batch at once on PostgreSQL, and it is sound at every moment.

The seed fixes each thread's dice. How their statements interleave is left to the scheduler.
"""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from speechqueue.domain.errors import DatabaseError, NotFoundError
from speechqueue.storage.queue import batches, claims, lanes
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.review import decisions
from support.fleet import ask
from support.queue import HOLDER, assert_consistent, claim, finish, job, rendered, submit

BOARDS = 6
CLAIMS = 40
SIZES = {f"job-{number}": size for number, size in enumerate([1, 2, 1, 3, 2, 12] * 5)}
PRECISIONS = ("fp32", "fp16")

# The database itself refuses a second result, in the very transaction that brings it.
STORED_ONCE = """
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN RAISE EXCEPTION ''% % is stored twice'', TG_TABLE_NAME, NEW.id; END';
    CREATE TRIGGER once AFTER UPDATE OF state ON segments FOR EACH ROW
        WHEN (NEW.state = 'done' AND OLD.state <> 'running') EXECUTE FUNCTION refuse();
    CREATE TRIGGER once AFTER UPDATE OF state ON jobs FOR EACH ROW
        WHEN (NEW.state = 'done' AND OLD.state <> 'running') EXECUTE FUNCTION refuse();
"""
MIXED_JOBS = """
    SELECT job_id FROM segments JOIN clips ON clips.id = clip_id
    GROUP BY job_id HAVING count(DISTINCT precision) > 1
"""


@pytest.fixture
def database_url(postgresql):
    return postgresql.new_database()


def drafted(name, edition=0, priority=0):
    return job(name, [f"{name} {edition} {n}" for n in range(SIZES[name])], priority)


def board(db, number, dice):
    """Claim and end segments in every way. Each two are slots of one worker, and share a meter."""
    holder, done = replace(HOLDER, worker=f"board-{number // 2}"), Counter()
    for _ in range(CLAIMS):
        lane = dice.choice(lanes.batch_lanes(db, "b"))
        taken = claim(db, lane, dice.choice([1, 1, 2, 5]), PRECISIONS[number % 3 == 0], holder)
        for segment in taken.segments if taken else ():
            ends = {"render": rendered(), "glitch": Failed("later", True), "fail": Failed("no")}
            [kind] = dice.choices([*ends, "release"], [30, 1, 1, 3])
            done[kind] += 1
            if kind == "release":
                claims.release(db, taken.token)  # It goes on, as a slot that lost its lease would.
            else:
                finish(db, replace(taken, segments=[segment]), ends[kind])
    return done


def revoke(db, dice):
    for lease in claims.list_leases(db)[:1]:
        try:
            claims.revoke(db, lease.token, "silent")
        except DatabaseError as error:
            if "lock timeout" not in str(error):
                raise


def user(db, dice, boards):
    while not all(each.done() for each in boards):
        some = dice.sample(list(SIZES), 4)
        edited = [drafted(name, dice.randrange(3), int(dice.random() < 0.2)) for name in some]
        call, *arguments = dice.choice(
            [
                *[(submit, "b", edited)] * 3,
                (batches.cancel, "b", some[:1]),
                (batches.retry, "b", None, {}),
                (decisions.retake, "b", some[0], 1, 1),
                (lambda db, *which: Deleter(db).delete(*which), "b", some[:1]),
                (revoke, dice),
            ]
        )
        with suppress(NotFoundError):
            call(db, *arguments)
        assert_consistent(db)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_batch_stays_sound_while_everything_is_done_to_it_at_once(db, database_url, seed):
    submit(db, "b", list(map(drafted, SIZES)))
    ask(database_url, STORED_ONCE)

    with ThreadPoolExecutor(BOARDS + 2) as pool:
        boards = [pool.submit(board, db, n, random.Random(f"{seed} {n}")) for n in range(BOARDS)]
        users = [pool.submit(user, db, random.Random(f"{seed} {n}"), boards) for n in "ab"]
        while not all(each.done() for each in boards):
            assert_consistent(db)
            assert not ask(database_url, MIXED_JOBS)

    done = sum((each.result() for each in boards), Counter())  # A deadlock is raised here.
    assert [each.result() for each in users] == [None, None]
    assert done["render"] > CLAIMS
    ask(database_url, "UPDATE segments SET not_before = NULL")
    for lane in lanes.open_lanes(db):
        for precision in PRECISIONS:
            while taken := claim(db, lane.id, precision=precision):
                finish(db, taken)
    assert_consistent(db)
    assert not ask(database_url, MIXED_JOBS)
    assert lanes.open_lanes(db) == []
