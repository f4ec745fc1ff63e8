from dataclasses import replace

import pytest

from speechqueue.domain.errors import DatabaseError, NotFoundError
from speechqueue.storage.queue import batches, lanes
from speechqueue.storage.reports import results
from support.queue import claim, finish, job, queue, submit


def listing(db):
    return [(row.id, row.state) for row in results.read(db, "b", {})]


def test_an_unchanged_id_is_left_alone_and_a_changed_one_keeps_its_place(db):
    finish(db, claim(db, queue(db, job("1"), job("2"), job("3"))))

    revision = submit(db, "b", [job("2", ("new",)), job("3"), job("4")])

    assert (set(revision.known), revision.unchanged, revision.kept) == ({"2", "3"}, {"3"}, 1)
    assert listing(db) == [("1", "done"), ("2", "queued"), ("3", "done"), ("4", "queued")]


def test_a_whole_manifest_sets_the_order(db):
    queue(db, job("1"), job("3"))
    queue(db, job("1"), job("2"), job("3"))
    assert [id for id, _ in listing(db)] == ["1", "2", "3"]


def test_a_new_priority_moves_a_job_without_rendering_it_again(db):
    finish(db, claim(db, queue(db, job("j", "ab")), limit=1))

    assert submit(db, "b", [job("j", "ab", priority=5)]).unchanged == {"j"}

    [lane] = lanes.open_lanes(db)
    assert (lane.priority, lane.segments_left) == (5, 1)


def test_a_submission_that_breaks_midway_leaves_nothing(db):
    with pytest.raises(DatabaseError):
        submit(db, "b", [job("fine"), replace(job("broken"), text=None)])
    assert lanes.recent_lanes(db, 10) == []


def test_one_unknown_id_spoils_a_whole_cancel(db):
    queue(db, job("1"))
    with pytest.raises(NotFoundError, match="no job 'nope'"):
        batches.cancel(db, "b", ["1", "nope"])
    assert listing(db) == [("1", "queued")]
