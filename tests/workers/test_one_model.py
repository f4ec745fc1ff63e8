"""Within a batch a voice is one model, and the results say which."""

import shutil

import pytest

import speechqueue
from support.piper_voice import make_tiny_voice
from support.slots import HandWorker

ROWS = [{"id": id, "text": f"This is {id}."} for id in "abc"]


@pytest.fixture
def configs(tmp_path, database_url):
    """Two files that each map `narrator` to a model of their own."""

    def write(name, seed):
        model = make_tiny_voice(tmp_path, name=name, seed=seed)
        (path := tmp_path / f"{name}.toml").write_text(
            f'[voices.narrator]\nmodel = "{model}"\nplans.cpu = {{}}\n'
        )
        return path

    return write("a", 1), write("b", 2)


@pytest.fixture
def client(configs):
    with speechqueue.Client() as client:
        yield client


def models(client, batch="b"):
    rows = list(client.results(batch))
    assert {row.state for row in rows} == {"done"}
    return {row.model_digest for row in rows}


def test_a_worker_with_another_model_leaves_the_batch_alone_and_status_says_why(client, configs):
    with HandWorker(configs[0], "first") as first, HandWorker(configs[1], "second") as second:
        client.submit(ROWS, voice="narrator", batch="b")
        first.wake()  # A new slot's first bundle is one segment.
        first.sign_off()
        second.drain()

        [status] = client.status("b").batches
        assert (status.done, status.queued) == (1, 2)
        assert "this worker has another model" in status.waiting[0].reason
    with HandWorker(configs[0], "first") as first:
        first.drain()
    assert len(models(client)) == 1


def test_submitting_after_a_change_renders_all_of_the_voices_jobs_again(client, configs, caplog):
    with HandWorker(configs[0]) as worker:
        client.submit(ROWS, voice="narrator", batch="b")
        worker.drain()
        worker.sign_off()
    before = models(client)

    with HandWorker(configs[1]) as worker:
        again = client.submit(ROWS[:2], voice="narrator", batch="b")
        worker.drain()
        assert (again.changed, again.unchanged, again.kept) == (2, 0, 1)
        assert "1 other job queued again" in caplog.text
        assert len(models(client) | before) == 2
        assert client.submit(ROWS, voice="narrator", batch="b").unchanged == 3


def test_a_retry_after_a_change_does_not_leave_two_speakers(client, configs):
    with HandWorker(configs[0]) as worker:
        client.submit(ROWS, voice="narrator", batch="b")
        client.cancel("b", ["c"])
        worker.drain()
        worker.sign_off()
    with HandWorker(configs[1]) as worker:
        client.retry("b")
        worker.drain()
    assert len(models(client)) == 1


def test_render_follows_a_model_that_is_replaced_at_its_path(client, configs, tmp_path):
    def render():
        report = client.render(ROWS, out, voice="narrator", batch="b", config=configs[0], slots=1)
        return report.submission.changed, (out / "a.wav").read_bytes()

    out = tmp_path / "out"
    _, before = render()
    shutil.copy(tmp_path / "b.onnx", tmp_path / "a.onnx")
    changed, after = render()
    assert changed == 3
    assert after != before


def test_render_is_not_served_by_a_worker_that_has_another_model(client, configs):
    def let_the_other_worker_try(status):
        other.drain()

    with HandWorker(configs[0], "other") as other:
        client.submit(ROWS, voice="narrator", batch="theirs")
        other.drain()
        how = {"config": configs[1], "slots": 1, "name": "own"}
        client.render(
            ROWS, voice="narrator", batch="b", on_progress=let_the_other_worker_try, **how
        )

    assert {row.worker for row in client.results("b")} == {"own"}
    assert len(models(client) | models(client, "theirs")) == 2


def test_with_a_broker_render_says_that_no_worker_has_its_model(cli, broker, tmp_path):
    for name, seed in (("a", 1), ("b", 2)):
        model = make_tiny_voice(tmp_path, name=name, seed=seed)
        (tmp_path / f"{name}.toml").write_text(f'voices.narrator.model = "{model}"')
    with HandWorker(tmp_path / "a.toml") as offering:  # So that the voice is known at once.
        offering.sign_off()
    cli.start("worker", "--config", "a.toml", "--slots", 2)
    how = "--text", "Hello.", "--voice", "narrator", "--out", "out"
    cli("render", *how, "--config", "a.toml", "--batch", "a")

    refused = cli("render", *how, "--config", "b.toml", "--batch", "b", code=1)
    assert "this worker has another model" in refused.stderr
    assert [row["state"] for row in cli.json("results", "b")] == ["queued"]


def test_results_hold_the_speed_and_language_and_a_reused_clips_own_plan(client, configs):
    plain = configs[0].read_text()
    for batch, config in (("made", f'{plain}default_plan = "cpu"'), ("reused", plain)):
        configs[0].write_text(config)
        with HandWorker(configs[0]) as worker:
            client.submit("Hello.", voice="narrator", batch=batch, speed=1.5)
            worker.drain()

    [made], [reused] = client.results("made"), client.results("reused")
    assert (made.speed, made.language, len(made.model_digest)) == (1.5, "en_US", 64)
    assert reused.segments_reused == 1
    assert (reused.plan, reused.impl, reused.model_digest) == ("cpu", made.impl, made.model_digest)


def test_a_failed_job_is_queued_again_by_the_same_submission(client, configs):
    job = {"id": "a", "text": "Hello.", "min_snr_db": 151}
    with HandWorker(configs[0]) as worker:
        client.submit(job, voice="narrator", batch="b")
        worker.drain()
    assert [row.state for row in client.results("b")] == ["failed"]
    assert client.submit(job, voice="narrator", batch="b").changed == 1
    assert [(row.state, row.error) for row in client.results("b")] == [("queued", None)]
