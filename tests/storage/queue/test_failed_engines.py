from dataclasses import replace

from speechqueue.storage import workers
from speechqueue.storage.queue import failed_engines
from speechqueue.storage.reports import results
from support.queue import HOLDER, claim, finish, job, queue, rendered, stored_takes


def test_a_failed_check_undoes_what_the_engine_made_since_its_last_pass(db):
    workers.beat(db, HOLDER.worker_id, HOLDER.worker, HOLDER.process, {}, 60)
    names = "before", "checked", "after", "other", "late"
    lane = queue(db, *(job(name, [name]) for name in names))
    taken = claim(db, lane, precision="fp16")
    for segment, clip in zip(
        taken.segments, (rendered(), rendered(snr_db=40), rendered()), strict=False
    ):
        finish(db, replace(taken, segments=[segment]), clip)
    sound = replace(taken.route, impl="onnx")
    finish(db, replace(taken, route=sound, segments=taken.segments[3:4]), rendered())
    borrower = claim(db, queue(db, job("borrower", ["after"]), batch="second"), precision="fp16")
    finish(db, borrower, *stored_takes(db, borrower))

    assert failed_engines.take_out(db, HOLDER.worker_id, taken.route.engine_key, "9 dB") == 2
    still_held = finish(db, replace(taken, segments=taken.segments[4:]), rendered())

    assert {row.id for row in results.read(db, None, {"state": "done"})} == {
        "before",
        "checked",
        "other",
    }
    assert still_held == {taken.segments[4].id}
    assert not stored_takes(db, borrower)
    assert len(claim(db, lane, precision="fp32").segments) == 1
    assert workers.list_workers(db)[0].out_of_service == ("9 dB",)
