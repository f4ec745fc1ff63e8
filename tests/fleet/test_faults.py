from support.faults import freeze_slot_with_lock, freeze_worker_in_segment, run_harness


def test_every_job_is_done_once_with_undisturbed_bytes_through_each_kind_of_fault(tmp_path):
    verdict = run_harness(tmp_path, seed=1, jobs=100, faults=11, say=print)

    assert verdict.breaches == {}
    assert (verdict.jobs, len(verdict.faults)) == (100, 11)
    assert verdict.retried_segments > 0


def test_on_sqlite_a_slot_frozen_with_the_write_lock_is_killed_and_the_fleet_goes_on(tmp_path):
    kinds = [freeze_slot_with_lock]
    verdict = run_harness(tmp_path, seed=1, jobs=10, faults=1, kinds=kinds, sqlite=True, say=print)

    assert (verdict.breaches, verdict.jobs) == ({}, 10)
    assert verdict.hung_slots > 0


def test_the_harness_fails_workers_that_commit_without_a_current_token(tmp_path):
    kinds = [freeze_worker_in_segment]
    verdict = run_harness(tmp_path, seed=1, jobs=2, faults=1, kinds=kinds, fenced=False, say=print)

    assert "segments stored more than once" in verdict.breaches
