from contextlib import closing

from speechqueue.domain.reports.status import Waiting
from speechqueue.jobs.watching.status import read_status
from speechqueue.jobs.watching.waiting import GiveUpTimer
from support.queue import claim, job, open_database, queue


def test_patience_runs_out_only_for_the_causes_that_it_has_a_limit_for():
    patience = GiveUpTimer({"no_worker": 0, "broker": 3600})

    def runs_out(*causes):
        return patience.has_run_out([Waiting("v", None, 1, cause, "") for cause in causes])

    assert runs_out("no_worker")
    assert not any([runs_out(), runs_out("no_worker", "busy"), runs_out("no_worker", "broker")])


def test_a_running_job_whose_worker_is_gone_is_not_waited_for(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/queue.db")) as db:
        claim(db, queue(db, job("a")))
        [batch] = read_status(db, "b").batches
    assert (batch.running, [wait.cause for wait in batch.waiting]) == (1, ["no_worker"])
    assert GiveUpTimer({"no_worker": 0}).has_run_out_for(batch)
