"""`compare` repeats its runs, on the workers that are named."""

import json
from itertools import pairwise
from statistics import median

import pytest

import speechqueue
from speechqueue.client import comparing
from speechqueue.domain.submissions import Cases, SubmitPolicy
from speechqueue.jobs.submitting.comparison import draft_comparison
from support.services import eventually
from support.slots import HandWorker

TEXT = "Hello there, and welcome."
ASK = "compare", "--voice", "tiny", "--text", TEXT, "--mode", "offline"


@pytest.fixture
def client(tiny_config):
    tiny_config.write_text(f"{tiny_config.read_text()}plans.other = {{}}\n")
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def start_worker(cli):
    def start(client, name, *flags):
        cli.start("worker", "--name", name, *flags)
        eventually(lambda: any(w.name == name and w.slots for w in client.status().workers))

    return start


@pytest.fixture
def runs(monkeypatch):
    """The result of each timed run, warm-ups included."""
    seen, rank = [], comparing.rank

    def rank_and_keep(results, trials):
        seen.extend(run for trial in trials for run in trial.runs)
        return rank(results, trials)

    monkeypatch.setattr(comparing, "rank", rank_and_keep)
    return seen


def assert_one_at_a_time(runs):
    in_order = sorted(runs, key=lambda run: run.started_at)
    assert all(one.finished_at <= next.started_at for one, next in pairwise(in_order))


def test_repeats_leave_one_job_and_one_file_for_each_plan_and_mode(client, runs, tmp_path):
    ids = ["cpu-offline", "cpu-streaming", "other-offline", "other-streaming"]

    report = client.compare(TEXT, tmp_path / "out", voice="tiny", slots=2, name="desk")

    rows, best = report.comparison.rows, report.comparison.best
    assert [row.id for row in rows] == [row.id for row in client.results()] == ids
    assert sorted(path.stem for path in tmp_path.glob("out/*.wav")) == ids
    assert (report.submission.added, report.status.done, len(runs)) == (4, 4, 16)
    assert_one_at_a_time(runs)
    assert {(run.acoustic_seconds, run.segments_reused) for run in runs} == {(0, 0)}
    for row in rows:
        its = [run.wall_seconds for run in runs if run.id.startswith(row.id)]
        assert (row.run_seconds, row.median_wall_seconds) == (its[1:], median(its[1:]))
    for each, mode in zip(best, ("offline", "streaming"), strict=True):
        fastest = min((r for r in rows if r.mode == mode), key=lambda r: r.median_wall_seconds)
        assert (each.worker, each.mode, each.row) == ("desk", mode, fastest)


def test_each_board_runs_each_plan_and_one_that_cannot_hides_nothing(
    fleet, client, start_worker, runs, tiny_config, tmp_path
):
    (tmp_path / "other-chip.rknn").write_bytes(b"not an engine")
    broken = 'plans.other.decoder = { impl = "rknn", artifacts.main = "other-chip.rknn" }'
    config = tmp_path / "b.toml"
    config.write_text(tiny_config.read_text().replace("plans.other = {}", broken))
    start_worker(client, "a", "--slots", 2)
    start_worker(client, "b", "--slots", 1, "--config", config)

    report = client.compare(TEXT, voice="tiny", modes=["offline"], workers=["a", "b"], repeat=2)

    rows = report.comparison.rows
    assert [(r.id, r.worker, r.timed_on, len(r.run_seconds)) for r in rows] == [
        ("a/cpu-offline", "a", "a", 2),
        ("a/other-offline", "a", "a", 2),
        ("b/cpu-offline", "b", "b", 2),
        ("b/other-offline", None, "b", 0),
    ]
    assert all(run.id.startswith(f"{run.worker}/") for run in runs)
    assert_one_at_a_time(runs)
    assert [bool(row.problem) for row in rows] == [False, False, False, True]
    assert rows[-1].problem.startswith("on b: ") and "other-chip.rknn" in rows[-1].problem
    on_a, on_b = report.comparison.best
    assert (on_a.row.timed_on, on_b.row.id) == ("a", "b/cpu-offline")


def test_with_no_broker_its_own_worker_and_one_on_the_same_file_are_compared(
    client, start_worker, cli, tiny_config, tmp_path
):
    (config := tmp_path / "s.toml").write_text(tiny_config.read_text().replace("plans.other", "#"))
    start_worker(client, "service", "--slots", 1, "--config", config)
    both = "--name", "desk", "--worker", "desk", "--worker", "service"

    done = cli(*ASK, *both, "--repeat", 1, "--plan", "cpu", "--plan", "other", code=1)

    *table, _, on_desk, on_service = done.stdout.splitlines()
    assert [line.split()[0] for line in table if "cannot run" in line] == ["other"]
    assert on_desk.startswith("best offline plan on desk: ")
    assert on_service.startswith("best offline plan on service: cpu, ")
    assert "on service: it does not serve voice 'tiny' with plan 'other'" in done.stderr


@pytest.mark.parametrize("name", ["gone", "never"])
def test_a_worker_that_is_not_live_is_refused_and_the_live_ones_are_listed(
    name, client, tiny_config
):
    with HandWorker(tiny_config, "here"), HandWorker(tiny_config, "gone") as gone:
        gone.sign_off()
        message = f"named '{name}'; the live ones are 'here', and this command's own would be 'me'"
        with pytest.raises(speechqueue.InputError, match=message):
            client.compare(TEXT, voice="tiny", workers=["here", name], name="me")

    assert client.status().batches == []


def test_no_runs_are_refused(client):
    with pytest.raises(speechqueue.InputError, match="repeat must be from 1"):
        client.compare(TEXT, voice="tiny", repeat=0)


def test_the_runs_of_a_killed_comparison_are_cleared_and_json_only_gains_keys(client, cli):
    with HandWorker(client._backend.settings.config) as worker:
        worker.sign_off()
    client.submit({"id": "cpu-offline.run-7", "text": "Left."}, voice="tiny", batch="b")

    [row] = json.loads(cli(*ASK, "--plan", "cpu", "--batch", "b", "--json").stdout)

    [result] = cli.json("results", "b")
    assert result.items() <= row.items()
    assert (row["is_best"], len(row["run_seconds"]), row["problem"]) == (True, 3, None)


def test_a_job_waits_for_its_own_worker_even_when_edited(client, tiny_config):
    def reasons():
        return [wait.reason for wait in client.status("b").batches[0].waiting]

    with HandWorker(tiny_config, "other") as other:
        draft = draft_comparison(
            client._db, TEXT, {"voice": "tiny"}, Cases(["cpu"], ["offline"], ["a"])
        )
        client._backend.submit(draft, "b", SubmitPolicy())
        client.edit("b", "a/cpu-offline", "Goodbye now.")
        other.drain()

        assert reasons() == [
            "on a: no worker of that name is running, and no other may take these jobs"
        ]
        with HandWorker(tiny_config, "a") as own:
            assert reasons() == ["waiting for a free slot; higher priorities go first"]
            own.drain()

    assert [(row.text, row.worker) for row in client.results("b")] == [("Goodbye now.", "a")]
