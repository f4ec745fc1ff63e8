from dataclasses import replace

from speechqueue.storage import workers
from speechqueue.storage.queue import clips, failed_engines
from speechqueue.storage.queue.commits import Reused
from speechqueue.storage.reports import results
from support.queue import HOLDER, claim, finish, job, queue, rendered


def test_a_failed_check_undoes_what_the_engine_made_since_its_last_pass(db):
    workers.beat(db, HOLDER.worker_id, HOLDER.worker, HOLDER.process, {}, 60)
    lane = queue(db, job("before"), job("checked"), job("after"), job("other"), job("late"))
    taken = claim(db, lane, pin="fp16")
    made = rendered(), rendered(engine_checked=True), rendered("suspect"), rendered(engine="sound")
    for segment, outcome in zip(taken.segments, made, strict=False):
        finish(db, replace(taken, segments=[segment]), outcome)
    borrowed = Reused(clips.find(db, ["suspect"])["suspect"][0].id)
    finish(db, claim(db, queue(db, job("borrower"), batch="second")), borrowed)

    assert failed_engines.take_out(db, HOLDER.worker_id, "engine", "9 dB") == 2
    still_held = finish(db, replace(taken, segments=taken.segments[4:]), rendered())

    assert {row.id for row in results.read(db, None, {"state": "done"})} == {
        "before",
        "checked",
        "other",
    }
    assert still_held == {taken.segments[4].id}
    assert not clips.find(db, ["suspect"])
    assert len(claim(db, lane, pin="fp32").segments) == 1
    assert workers.list_workers(db)[0].out_of_service == ("9 dB",)
