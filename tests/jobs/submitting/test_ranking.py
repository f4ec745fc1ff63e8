"""Which runs count, and which plan is named the best."""

from dataclasses import fields, replace

import pytest

from speechqueue import Result
from speechqueue.domain.jobs import LaneKey
from speechqueue.domain.submissions import OutlinedJob
from speechqueue.jobs.submitting.ranking import Trial, rank
from support.queue import job

BLANK = Result(**dict.fromkeys(field.name for field in fields(Result)))


def trial(plan, *seconds, worker="a", named=True, loaded=(), slots=1, problem=None):
    """`loaded` has the places of the runs that loaded their plan."""
    its_job = OutlinedJob(f"{worker}/{plan}", "digest", "v", plan, worker if named else None)
    runs = [
        replace(BLANK, wall_seconds=each, load_seconds=float(place in loaded))
        for place, each in enumerate(seconds)
    ]
    return Trial(its_job, worker, 3, slots, runs, problem)


def compare(*trials):
    names = (each.job.id for each in trials)
    return rank(
        [replace(BLANK, id=id, plan=id.partition("/")[2], mode="offline") for id in names], trials
    )


@pytest.mark.parametrize(
    ("seconds", "loaded", "slots", "counted", "missing"),
    [
        ((), (), 1, [], 4),
        ((9, 1, 2, 3), (), 1, [1, 2, 3], 0),
        ((9, 1, 8, 2), (0, 2), 3, [1, 2], 1),
        ((9, 8, 7, 6), (0, 1, 2, 3), 1, [8, 7, 6], 0),
    ],
    ids=["not begun", "the first is a warm-up", "so is each slot's", "loaded every time"],
)
def test_warm_ups_do_not_count(seconds, loaded, slots, counted, missing):
    found = trial("cpu", *seconds, loaded=loaded, slots=slots)

    assert ([run.wall_seconds for run in found.counted], found.missing) == (counted, missing)


def test_each_worker_has_its_own_best_by_the_median():
    found = compare(
        trial("cpu", 0, 1, 5, 6),
        trial("npu", 9, 2, 3, 30),
        trial("cpu", 9, 1, 1, 2, worker="b"),
        trial("npu", 0, 4, 4, 4, worker="b"),
    )

    assert [(b.worker, b.row.plan, b.note) for b in found.best] == [
        ("a", "npu", "its runs overlap those of cpu"),
        ("b", "cpu", None),
    ]
    assert [(r.median_wall_seconds, r.spread_seconds, r.is_best) for r in found.rows] == [
        (5, 5, False),
        (3, 28, True),
        (1, 1, True),
        (4, 0, False),
    ]


def test_a_plan_with_a_failed_run_does_not_win():
    failed = trial("npu", 1, 1, problem="the NPU failed")

    assert compare(failed, trial("cpu", 5, 5, 5, 5)).best[0].row.plan == "cpu"
    assert [(b.row, b.note) for b in compare(failed).best] == [(None, "no plan succeeded")]


def test_plans_that_ran_on_different_workers_have_no_winner():
    found = compare(trial("cpu", 5, 5, named=False), trial("npu", 1, 1, worker="b", named=False))

    [best] = found.best
    assert (best.worker, best.row) == (None, None)
    assert "different workers (a, b)" in best.note
    assert not any(row.is_best for row in found.rows)


def test_a_lane_for_any_worker_is_written_as_stored_digests_have_it():
    assert repr(LaneKey("v", None, "cpu", "offline", 12, 0)) == (
        "LaneKey(voice='v', clone_digest=None, plan='cpu', mode='offline', "
        "frames_per_event=12, priority=0)"
    )
    assert len({job("j").on_worker(name).request_digest for name in (None, "a", "b")}) == 3
