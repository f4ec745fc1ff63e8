"""Which published plan a worker renders with, as plans come and go."""

import shutil
from contextlib import contextmanager

import pytest

from speechqueue.speech.errors import RefusalError
from speechqueue.speech.rendering.loader import Loader
from speechqueue.storage.queue import claims
from speechqueue.workers import host
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.slot import choosing, slot
from speechqueue.workers.spec import _default_slots
from support.fleet import rows
from support.npu import tiny_conversion
from support.piper_voice import make_tiny_voice
from support.publishing import stand_in_for_trials
from support.slots import HandWorker

LONG = "It has a first sentence. It has a second one. And then it has a third."


@pytest.fixture
def tried(monkeypatch):
    return stand_in_for_trials(monkeypatch)


@pytest.fixture
def publish(client, tiny_model, engines):
    def publish(plan, main, **roles):
        others = {role: engines[name] for role, name in roles.items()}
        return client.publish(tiny_model, plan=plan, main=engines[main], **others)

    return publish


@pytest.fixture
def worker():
    with HandWorker() as worker:
        yield worker


@pytest.fixture
def one_at_a_time(monkeypatch):
    monkeypatch.setattr(slot, "MAX_BUNDLE_SEGMENTS", 1)


@pytest.fixture
def render(client):
    def render(worker, text="Hello there.", **options):
        batch = client.submit(text, voice="tiny", no_reuse=True, **options).batch
        worker.drain()
        worker.beat()
        [row] = client.results(batch)
        return row

    return render


def plans_of(client, name="hand"):
    [*_, worker] = (each for each in client.status().workers if each.name == name)
    return [(plan.plan, plan.version, plan.state) for plan in worker.plans]


def test_a_broken_version_fails_its_real_check_and_the_old_one_serves(
    client, publish, worker, render
):
    publish("npu", "b48", first="b8")
    publish("npu", "broken")

    row = render(worker, plan="npu", verify="none")

    assert (row.state, row.plan, row.plan_version, row.impl) == ("done", "npu", 1, "onnx")
    assert plans_of(client) == [("npu", 2, "failed"), ("npu", 1, "chosen")]
    [status] = client.status().workers
    failed, chosen = status.plans
    assert (row.plan_check_rtf, row.plan_check_snr_db) == (chosen.rtf, chosen.snr_db)
    assert failed.snr_db < 80 < chosen.snr_db and chosen.rtf > 0
    assert "version 2 of plan 'npu'" in failed.reason and "below the floor" in failed.reason
    assert status.out_of_service == (failed.reason,)

    client.withdraw("tiny", "npu", version=1)
    assert render(worker, plan="npu").state == "queued"
    assert client.status().batches[0].waiting[0].reason == f"on hand: {failed.reason}"
    assert (render(worker).plan, render(worker).impl) == (None, "default")

    client.withdraw("tiny", "npu")
    assert client.status().workers[0].out_of_service == ()


def test_the_fastest_plan_is_chosen_and_each_is_measured_once(
    client, database_url, publish, render, tried
):
    publish("a", "b48"), publish("b", "b64"), publish("c", "b8")
    client.publish("tiny", plan="cpu", built_in=True)

    for _ in ("start", "restart"):
        with HandWorker() as worker:
            assert [render(worker, plan=plan).plan for plan in (None, "c", "cpu")] == [
                "b",
                "c",
                "cpu",
            ]
            worker.sign_off()

    assert len(tried) == len(set(tried)) == 4
    assert [state for *_, state in plans_of(client)] == ["passed", "chosen", "passed", "passed"]


def test_a_named_plan_fetches_nothing_else(client, publish, worker, render, tried, copies_folder):
    named = publish("a", "b48")
    publish("b", "b64")

    assert render(worker, plan="a").plan == "a"
    assert tried == [named.files[0].digest]
    assert len(list(copies_folder.iterdir())) == 3
    assert plans_of(client) == [("a", 1, "chosen"), ("b", 1, "unchecked")]


def test_roles_with_one_digest_share_a_context_and_a_price(
    client, tiny_model, engines, tmp_path, render, tried
):
    copy = shutil.copy(engines["b64"], tmp_path / "copy.onnx")
    client.publish(tiny_model, plan="both", main=engines["b64"], window=copy)
    (config := tmp_path / "w.toml").write_text(
        f'[voices.tiny]\nmodel = "{tiny_model}"\nplans.both.decoder.impl = "onnx"\n'
        f'plans.both.decoder.artifacts = {{ main = "{engines["b64"]}", window = "{copy}" }}'
    )

    def count_contexts(config):
        with HandWorker(config) as worker:
            assert render(worker, plan="both", mode="streaming").decode_function == "window"
            [needs] = worker._slot._loader._needs.values()
            return len(set(needs.decoders[0].values()))

    assert (count_contexts(None), count_contexts(config)) == (1, 2)


def test_a_plan_that_does_not_fit_the_guard_gives_way_unless_it_is_named(
    client, publish, worker, render, tried, monkeypatch
):
    too_large = publish("fast", "b64").files[0].digest
    publish("small", "b48")
    load, refusals = Loader.load, []

    def guarded(loader, route, verify):
        if too_large in route.engine_digests:
            refusals.append(route)
            raise RefusalError("too large")
        return load(loader, route, verify)

    monkeypatch.setattr(Loader, "load", guarded)

    assert [(row.plan, row.attempts) for row in (render(worker), render(worker))] == [
        ("small", 1)
    ] * 2
    assert len(refusals) == 1
    assert plans_of(client) == [("fast", 1, "skipped"), ("small", 1, "chosen")]
    assert render(worker, plan="fast").state == "queued"
    assert client.status().workers[0].refusals == ["too large"]


def test_a_check_needs_the_guards_leave(client, publish, render, tried):
    publish("npu", "b64")

    with HandWorker(min_free_memory_mb=10**7) as worker:
        assert render(worker, plan="npu").state == "queued"

    assert tried == []
    assert "headroom exceeds" in client.status().workers[0].refusals[0]


def test_an_engine_for_another_chip_is_skipped_and_never_fetched(
    client, tmp_path_factory, monkeypatch, render, tried, copies_folder
):
    model, engine = tiny_conversion(tmp_path_factory)
    client.publish("tiny", model=model, plan="npu", main=engine)
    monkeypatch.setattr(host, "read_soc", lambda: "rk3576")

    with HandWorker() as worker:
        assert (render(worker).impl, render(worker, plan="npu").state) == ("default", "queued")

    status = client.status()
    [plan] = status.workers[0].plans
    assert (plan.state, plan.reason) == (
        "skipped",
        "it is built for rk3588, and this host has rk3576",
    )
    assert status.batches[0].waiting[0].cause == "no_worker"
    assert len(list(copies_folder.iterdir())) == 2

    monkeypatch.setattr(host, "find_big_cores", lambda: {4, 5, 6, 7})
    assert _default_slots(client._db, WorkerConfig(), "w", None) == 4
    monkeypatch.setattr(host, "read_soc", lambda: "rk3588")
    assert _default_slots(client._db, WorkerConfig(), "w", None) == 3


def test_the_old_version_serves_while_the_new_one_is_fetched(
    client, publish, worker, tried, one_at_a_time, monkeypatch
):
    monkeypatch.setattr(choosing, "FETCH_SECONDS", 0)
    publish("npu", "b48")
    client.submit(rows(8), voice="tiny", plan="npu", batch="b")
    worker.wake()

    publish("npu", "large")
    worker.drain()

    assert [row.plan_version for row in client.results("b")] == [1] * 6 + [2] * 2


@pytest.mark.parametrize("plan", [None, "npu"])
def test_a_job_that_was_begun_at_another_precision_is_finished_at_that(
    client, publish, tried, one_at_a_time, plan
):
    publish("npu", "b48")
    client.submit([LONG, "A later job."], voice="tiny", plan=plan, batch="b")
    with HandWorker() as worker:
        worker.wake()

    publish("npu", "fp16")
    with HandWorker() as restarted:
        restarted.drain()

    assert [(row.state, row.plan_version) for row in client.results("b")] == [
        ("done", 1),
        ("done", 2),
    ]


@pytest.mark.parametrize("plan", [None, "npu"])
def test_a_rollback_starts_unfinished_jobs_again_and_its_clips_are_not_reused(
    client, database_url, publish, worker, tried, one_at_a_time, plan
):
    publish("npu", "b48")
    for engine in ("fp16", "b64"):
        bad = publish("npu", engine)
        client.submit(
            [f"Done with {engine}.", f"{engine}. {LONG}"],
            voice="tiny",
            plan=plan,
            batch=engine,
            seed=bad.version,
        )
        worker.wake(), worker.wake()

        client.roll_back("tiny", "npu")
        worker.drain()

        found = [(r.state, r.plan_version, r.segments_reused) for r in client.results(engine)]
        assert found == [("done", bad.version, 0), ("done", 1, 0)]


def test_a_claim_that_a_rollback_missed_is_handed_back(client, publish, worker, tried, monkeypatch):
    publish("npu", "b48")
    publish("npu", "fp16")
    client.submit(LONG, voice="tiny", plan="npu", batch="b")
    claim = claims.claim

    def late(*arguments, **options):
        monkeypatch.setattr(claims, "claim", claim)
        client.roll_back("tiny", "npu")
        return claim(*arguments, **options)

    monkeypatch.setattr(claims, "claim", late)
    assert not worker.wake()
    worker.drain()

    assert [(r.state, r.plan_version, r.attempts) for r in client.results("b")] == [("done", 1, 1)]


def test_an_engine_that_fails_after_its_check_gives_way_to_the_old_one(
    client, publish, worker, render, tried
):
    publish("npu", "b48")
    publish("npu", "broken")

    row = render(worker, plan="npu")

    assert (row.state, row.plan_version, row.snr_db > 80) == ("done", 1, True)
    assert plans_of(client) == [("npu", 2, "failed"), ("npu", 1, "chosen")]
    assert len(client.status().workers[0].out_of_service) == 1
    publish("npu", "b64")
    assert render(worker).plan_version == 3
    assert client.status().workers[0].out_of_service == ()


def test_a_batch_keeps_the_model_that_began_it(
    client, publish, worker, tried, one_at_a_time, tmp_path
):
    old = publish("npu", "b48")
    client.submit(rows(2), voice="tiny", batch="old")
    worker.wake()

    new = client.publish("tiny", model=make_tiny_voice(tmp_path, seed=1))
    client.submit(rows(1), voice="tiny", batch="new")
    worker.drain()

    found = [(row.model_digest, row.plan) for row in client.results()]
    assert found == [(old.model_digest, "npu")] * 2 + [(new.model_digest, None)]
    worker.beat()
    assert client.submit(rows(2), voice="tiny", batch="old").changed == 2


def test_a_configuration_wins_on_its_own_worker(
    client, publish, render, tried, tiny_model, tmp_path, copies_folder
):
    @contextmanager
    def configured(text, model=tiny_model):
        (tmp_path / "w.toml").write_text(f'[voices.tiny]\nmodel = "{model}"\n{text}')
        with HandWorker(tmp_path / "w.toml") as worker:
            yield worker
            worker.sign_off()

    publish("npu", "b64"), publish("other", "b48")
    client.publish("unlisted", model=tiny_model)
    client.submit("Hello.", voice="unlisted", batch="unlisted")

    with configured('default_plan = "npu"\nplans.npu = {}') as worker:
        assert [render(worker, plan=plan).impl for plan in (None, "npu")] == ["default"] * 2
        assert not copies_folder.exists()
        assert render(worker, plan="other").plan_version == 1
    with configured("") as worker:
        assert render(worker).plan == "npu"
    with configured("", make_tiny_voice(tmp_path, seed=1)) as worker:
        assert (render(worker).impl, render(worker, plan="npu").state) == ("default", "queued")
        assert "is for another model" in client.status().batches[0].waiting[0].reason
    assert [row.state for row in client.results("unlisted")] == ["queued"]
