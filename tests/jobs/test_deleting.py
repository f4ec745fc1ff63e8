from datetime import timedelta

import pytest

import speechqueue
from speechqueue import InputError
from support.slots import HandWorker

NOW = timedelta(0)


@pytest.fixture
def client(database_url, tiny_config):
    with speechqueue.Client() as client, HandWorker(tiny_config) as worker:
        for batch in ("book", "speech-20260101-09", "speech-therapy"):
            client.submit(["Shared.", f"Only in {batch}."], voice="tiny", batch=batch)
        worker.drain()
        client.submit("Waiting.", voice="tiny", batch="speech-20260101-10")
        yield client


def batches(client):
    return sorted({row.batch for row in client.results()})


def test_a_dry_run_names_what_the_real_one_then_deletes(client):
    which = {"match": "speech-[0-9]*", "finished": True, "older_than": NOW}
    before = batches(client)
    foreseen = client.purge(**which, dry_run=True)
    assert batches(client) == before

    assert client.purge(**which) == foreseen
    assert (foreseen.batches, foreseen.deleted) == (["speech-20260101-09"], 2)
    assert foreseen.clips_freed == 1
    assert batches(client) == ["book", "speech-20260101-10", "speech-therapy"]


def test_a_glob_alone_takes_unfinished_batches_too_and_frees_no_clip(client):
    deletion = client.purge(match="speech-2*")
    assert (len(deletion.batches), deletion.clips_freed) == (2, 0)


@pytest.mark.parametrize("glob", ["speech", "speech%", "SPEECH-*", "b_ok"])
def test_a_glob_fits_the_whole_name_and_is_no_sql_pattern(client, glob):
    assert client.purge(match=glob).batches == []


def test_a_dry_run_of_chosen_jobs_names_them(client):
    assert client.purge("book", ["text-2"], dry_run=True).ids == ["text-2"]
    assert len(list(client.results("book"))) == 2


@pytest.mark.parametrize("which", [{}, {"batch": "book", "match": "*"}, {"finished": True}])
def test_an_unclear_choice_deletes_nothing(client, which):
    with pytest.raises(InputError):
        client.purge(**which)
    assert len(batches(client)) == 4
