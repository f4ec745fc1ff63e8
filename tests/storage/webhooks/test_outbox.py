"""Claiming events, putting them off and giving them up, and what `status` says meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from speechqueue.domain.webhooks import MAX_ATTEMPTS
from speechqueue.jobs.watching.status import read_status
from speechqueue.storage.db import schema
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.webhooks.outbox import Outbox
from support.endings import end_batch, offer, pass_time

LEASE = timedelta(seconds=30)


@pytest.fixture
def outbox(db):
    offer(db)
    end_batch(db, notify="app")
    return Outbox(db)


def counts(db, batch=None):
    return [(w.name, w.pending, w.failing, w.given_up) for w in read_status(db, batch).webhooks]


def test_a_delivered_event_is_gone(db, outbox):
    assert counts(db) == [("app", 1, 0, 0)]
    outbox.succeed(*outbox.claim("app", 9, LEASE))
    assert counts(db) == [("app", 0, 0, 0)]


def test_servers_that_claim_at_once_get_different_events(db, outbox):
    for number in range(11):
        end_batch(db, f"b{number}", notify="app")
    with ThreadPoolExecutor(4) as pool:
        claimed = list(pool.map(lambda _: outbox.claim("app", 2, LEASE), range(12)))
    ids = [each.event_id for some in [*claimed, outbox.claim("app", 99, LEASE)] for each in some]
    assert len(ids) == len(set(ids)) == 12


def test_a_dead_servers_event_is_taken_when_its_lease_runs_out(db, outbox):
    [first] = outbox.claim("app", 9, LEASE)
    assert outbox.claim("app", 9, LEASE) == []
    pass_time(db, seconds=31)

    assert outbox.claim("app", 9, LEASE) == [first._replace(number=2)]
    outbox.fail(first, "too late")
    outbox.hand_back([first])
    assert (counts(db), outbox.claim("app", 9, LEASE)) == ([("app", 1, 0, 0)], [])


def test_it_is_retried_under_one_id_for_a_day_and_forgotten_after_a_week(db, outbox):
    ids, waits = set(), []
    while claimed := outbox.claim("app", 9, LEASE):
        ids.add(claimed[0].event_id)
        outbox.fail(*claimed, "it answered 500")
        [failure] = (status := read_status(db)).webhooks[0].failures
        if failure.next_attempt_at:
            waits.append((failure.next_attempt_at - status.as_of).total_seconds())
            assert counts(db) == [("app", 0, 1, 0)]
            pass_time(db, schema.events, seconds=waits[-1] + 1)

    assert ids == {failure.id} and 0 < waits[0] <= 5 and 24 <= sum(waits) / 3600 < 25
    assert (failure.attempts, failure.error) == (MAX_ATTEMPTS, "it answered 500")
    for days, expected in [(5, [("app", 0, 0, 1)]), (3, [])]:
        pass_time(db, days=days)
        Expiry(db).sweep()
        assert counts(db) == expected


def test_an_event_for_a_name_that_no_server_has_shows_as_failing(db, outbox):
    pass_time(db, hours=1)
    [webhook] = read_status(db).webhooks
    assert (webhook.is_served, webhook.failing) == (False, 1)
    assert [(each.batch, each.error) for each in webhook.failures] == [
        ("b", "no running server has this webhook")
    ]


def test_a_batchs_status_has_only_its_own_events(db, outbox):
    offer(db, "audit")
    end_batch(db, "other", notify="app")
    end_batch(db, "quiet")
    assert counts(db) == [("app", 2, 0, 0), ("audit", 0, 0, 0)]
    assert (counts(db, "b"), counts(db, "quiet")) == ([("app", 1, 0, 0)], [])
