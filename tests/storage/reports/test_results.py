from dataclasses import replace
from datetime import timedelta

import pytest

from speechqueue.domain.clips import Fidelity
from speechqueue.domain.errors import InputError
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.reports import results
from support.queue import HOLDER, RATE, claim, finish, job, queue, rendered, stored_takes


def measured(signal, noise, reference="offline", delta=1, **more):
    return rendered(fidelity=Fidelity(reference, signal, noise, delta), **more)


def test_a_jobs_audio_counts_pauses_but_its_rtf_only_rendered_clips(db):
    finish(db, claim(db, queue(db, job("old", ("a",)), batch="earlier")))
    taken = claim(db, queue(db, job("j", ("a", "b"))))
    [stored] = stored_takes(db, taken)
    finish(db, taken, stored, rendered(samples=2 * RATE))

    [row] = results.read(db, "b", {})
    assert (row.samples, row.audio_seconds, row.segments_reused) == (3250, 3.25, 1)
    assert (row.wall_seconds, row.rtf, row.decoder_steps) == (0.5, 0.25, 2)
    assert row.snr_db is None


def test_snr_pools_the_energies_measured_against_the_jobs_reference(db):
    parts = (
        measured(100, 1, delta=9),
        measured(900, 0),
        rendered(),
        measured(1, 1, "window"),
    )
    finish(db, claim(db, queue(db, job("j", "abcd"))), *parts)

    [row] = results.read(db, "b", {})
    assert (row.snr_db, row.snr_reference, row.max_sample_delta) == (
        pytest.approx(30),
        "offline",
        9,
    )


def test_a_failed_job_names_its_segment_and_has_no_audio(db):
    finish(db, claim(db, queue(db, job("j", "abc"))), rendered(), Failed("silence"))

    [row] = results.read(db, "b", {})
    assert (row.state, row.error, row.samples) == ("failed", "segment 2 of 3: silence", None)


@pytest.fixture
def mixed(db):
    """`book` is spread over two workers; `slow` and `bad` ran on the second; `idle` waits."""
    lane = queue(db, job("book", "ab"), job("slow"), job("bad"), job("idle"))
    finish(db, claim(db, lane, 1), measured(100, 1, wall_seconds=0.1))
    other = claim(db, lane, 3, holder=replace(HOLDER, worker="other"))
    finish(db, other, rendered(wall_seconds=0.3), measured(1e4, 1, wall_seconds=2), Failed("no"))
    return db


@pytest.mark.parametrize(
    ("which", "ids"),
    [
        ({}, ["book", "slow", "bad", "idle"]),
        ({"state": "done"}, ["book", "slow"]),
        ({"worker": "board"}, ["book"]),
        ({"worker": "other", "snr_above": 30}, ["slow"]),
        ({"snr_below": 30, "voice": "v"}, ["book"]),
        ({"plan": "npu"}, []),
        ({"id": "' OR 1=1 --"}, []),
    ],
)
def test_filters(mixed, which, ids):
    assert [row.id for row in results.read(mixed, "b", which)] == ids


def test_time_filters_go_by_when_a_job_finished(mixed):
    soon = mixed.now() + timedelta(minutes=1)
    assert [row.id for row in results.read(mixed, "b", {"until": soon})] == ["book", "slow", "bad"]
    assert list(results.read(mixed, "b", {"since": soon})) == []


def test_sorting_puts_the_unknown_last_either_way(mixed):
    assert [r.id for r in results.read(mixed, "b", {}, "-rtf")] == ["slow", "book", "bad", "idle"]
    assert [r.id for r in results.read(mixed, "b", {}, "rtf", limit=2, offset=1)] == ["slow", "bad"]
    with pytest.raises(InputError, match="cannot sort by"):
        results.read(mixed, "b", {}, "rtf; DROP TABLE jobs")


def test_a_spread_job_counts_for_each_worker_with_its_own_share(mixed):
    nobody, board, other = results.group(mixed, "b", {}, "worker")
    assert (nobody.name, nobody.jobs) == (None, 1)
    assert (board.jobs, board.median_rtf, board.min_snr_db) == (1, pytest.approx(0.1), 20)
    assert (other.jobs, other.done, other.failed, other.min_snr_db) == (3, 2, 1, 40)
    assert (other.median_rtf, other.p95_rtf) == pytest.approx((1.15, 2))
