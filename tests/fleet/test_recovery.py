"""What goes wrong on a board, one thing at a time, with real workers on Redis and PostgreSQL."""

import os
import re
import signal
import time
from contextlib import closing

import numpy as np
import onnx

import speechqueue
from speechqueue.domain.voices import Model
from speechqueue.jobs import processes
from speechqueue.speech.plan import Plan
from speechqueue.speech.route import open_route
from speechqueue.storage.queue.claims import MAX_ATTEMPTS
from support.fleet import Cable, ask, rigged, rows
from support.services import PostgreSQL, eventually


def outcomes(client, batch):
    return [(row.state, row.attempts) for row in client.results(batch)]


def test_a_segment_that_kills_its_slot_fails_by_name_and_its_bundle_does_not(client, start_worker):
    worker = start_worker(bundle=10)
    texts = [*rows(2), {"id": "poison", "text": "Fine. Crash now."}, *rows(28, "Line")]

    client.wait(client.submit(texts, voice="tiny").batch, timeout=120)

    [failed] = client.results(state="failed")
    assert (failed.id, failed.attempts) == ("poison", MAX_ATTEMPTS)
    assert failed.error == (
        "segment 2 of 2: gave up after 5 attempts: its slot on board crashed or was killed"
    )
    assert {row.attempts for row in client.results(state="done")} == {1, 2}
    assert client.status().counts["done"] == 30
    assert "Traceback" not in worker.log.read_text()


def test_a_transient_error_is_explained_and_tried_again_later(client, start_worker):
    start_worker()
    batch = client.submit("Glitch twice.", voice="tiny").batch
    reasons = set()

    client.wait(
        batch, 60, on_progress=lambda status: reasons.update(wait.reason for wait in status.waiting)
    )

    [row] = client.results()
    assert (row.state, row.attempts, row.error) == ("done", 3, None)
    assert "to be tried again after: the NPU failed to run" in reasons


def test_a_slot_that_hangs_holding_the_gil_is_killed_and_replaced(
    client, start_worker, tiny_config, monkeypatch
):
    monkeypatch.setenv("SPEECHQUEUE_LEASE_SECONDS", "2")
    tiny_config.write_text(f"stall_seconds = 4\n{tiny_config.read_text()}")
    worker = start_worker()

    client.wait(client.submit("Hang once.", voice="tiny").batch, timeout=120)

    [row] = client.results()
    assert (row.state, row.attempts > 1) == ("done", True)
    assert "hung for 4 s and was killed" in worker.log.read_text()


def test_a_segment_may_outlast_many_leases(client, start_worker, begun, let_go, monkeypatch):
    monkeypatch.setenv("SPEECHQUEUE_LEASE_SECONDS", "2")
    start_worker(slots=2)
    batch = client.submit("Hold for long.", voice="tiny").batch
    eventually(begun)
    time.sleep(5)
    let_go()

    client.wait(batch, timeout=60)
    assert (outcomes(client, batch), begun()) == ([("done", 1)], ["Hold for long."])


def test_sigterm_finishes_the_current_segment_and_hands_back_the_rest(
    client, start_worker, begun, let_go
):
    worker = start_worker(bundle=10)
    batch = client.submit([*rows(2), "Hold on.", *rows(30, "Line")], voice="tiny").batch
    eventually(lambda: "Hold on." in begun())
    assert any(row.text.startswith("Line") for row in client.results(state="running"))

    os.killpg(worker.pid, signal.SIGTERM)  # To its slots too, as some service managers do.
    eventually(lambda: "stopping" in worker.log.read_text())
    let_go()

    assert worker.wait(60) == 0
    assert outcomes(client, batch) == [("done", 1)] * 3 + [("queued", 0)] * 30
    assert [worker.state for worker in client.status().workers] == ["stopped"]


def test_slots_do_not_outlive_a_parent_that_is_killed(client, busy_worker):
    worker, slot = busy_worker

    worker.kill()

    eventually(lambda: processes.name_of(slot.pid) is None)
    assert [worker.state for worker in client.status().workers] == ["lost"]


def test_cancel_stops_a_running_job_within_a_segment(client, start_worker, begun, let_go):
    start_worker(seconds=0.1, bundle=10)
    book = " ".join([*rows(3), "Hold on.", *rows(50, "Line")])
    batch = client.submit(book, voice="tiny").batch
    eventually(lambda: "Hold on." in begun())

    assert client.cancel(batch) == 1
    let_go()

    client.wait(client.submit("Next.", voice="tiny").batch, timeout=60)
    assert begun()[-2:] == ["Hold on.", "Next."]
    assert outcomes(client, batch) == [("cancelled", 1)]


def test_a_batch_submitted_while_redis_is_down_starts_when_it_returns(
    cli, client, start_worker, broker
):
    worker = start_worker()
    broker.stop()

    submission = client.submit("Hello.", voice="tiny")
    assert "the batch is stored, and starts when it is back" in submission.warnings[0]
    eventually(lambda: client.status().batches[0].waiting[0].cause == "broker")
    shown = cli("status").stdout
    assert f"cannot reach the broker at 127.0.0.1:{broker.port}" in shown
    broker.start()

    assert client.wait(submission.batch, timeout=60).done == 1
    said = shown + submission.warnings[0] + worker.log.read_text()
    assert not {broker.password, "sesame", "Traceback"} & set(re.findall(r"\w+", said))


def test_no_lease_is_lost_to_an_outage_of_postgresql_that_outlasts_it(
    cli, broker, tiny_config, tmp_path, begun, let_go, monkeypatch
):
    monkeypatch.setenv("SPEECHQUEUE_LEASE_SECONDS", "3")
    with PostgreSQL() as server, closing(Cable(server)) as cable:
        url = server.new_database()
        client = speechqueue.Client(url)

        def start(name, url):
            env = rigged(folder=tmp_path, host=name) | {"SPEECHQUEUE_DATABASE_URL": url}
            worker = cli.start("worker", "--name", name, "--slots", 1, env=env)
            eventually(lambda: any(w.name == name and w.slots for w in client.status().workers))
            return worker

        holder = start("holder", cable.reroute(url))
        batch = client.submit("Hold on.", voice="tiny").batch
        eventually(begun)
        start("judge", url)
        server.stop()
        cable.cut()
        time.sleep(4)
        server.start()
        # The judge is back first, and sees a lease that has run out.
        heard = "SELECT 1 FROM workers, leases WHERE heartbeat_at > leases.expires_at"
        eventually(lambda: ask(url, heard))
        cable.mend()
        let_go()

        client.wait(batch, timeout=60)
        assert (outcomes(client, batch), begun()) == ([("done", 1)], ["Hold on."])
        assert "cannot use the database" in holder.log.read_text()
        assert "sesame" not in holder.log.read_text()


def test_a_worker_that_starts_before_postgresql_waits_for_it_unless_someone_waits_for_the_worker(
    cli, postgresql, tiny_config, monkeypatch
):
    with closing(Cable(postgresql)) as cable:
        monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", cable.reroute(postgresql.new_database()))
        cable.cut()
        worker = cli.start("worker", "--slots", 1)
        assert "cannot use the database" in cli("worker", "--until-empty", code=3).stderr
        eventually(lambda: "waiting for it" in worker.log.read_text())
        cable.mend()

        with speechqueue.Client() as client:
            eventually(lambda: client.status().workers)
            assert client.wait(client.submit("Hello.", voice="tiny").batch, timeout=60).done == 1


def test_a_failed_check_takes_the_engine_out_and_another_worker_redoes_its_jobs(
    cli, client, start_worker, tiny_model, tmp_path
):
    def configure(name, gain):
        graph = write_step_graph(tiny_model, tmp_path / f"{name}.onnx", gain)
        plan = f'plans.npu.decoder = {{ impl = "onnx", artifacts.main = "{graph}" }}'
        (path := tmp_path / f"{name}.toml").write_text(
            f'[voices.tiny]\nmodel = "{tiny_model}"\nplans.cpu = {{}}\n{plan}'
        )
        return name, "--config", path

    start_worker(*configure("broken", gain=0.5))
    client.submit(rows(3), voice="tiny", plan="npu", verify="none", batch="unchecked")
    assert client.wait("unchecked", timeout=120).done == 3
    client.export("unchecked", tmp_path / "out")
    spoilt = (tmp_path / "out/text-1.wav").read_bytes()

    client.submit("Check me.", voice="tiny", plan="npu", verify="all", batch="checked")
    eventually(
        lambda: [w.cause for w in client.status("checked").batches[0].waiting] == ["obstacle"]
    )

    assert outcomes(client, None) == [("queued", 0)] * 4
    assert "broken.onnx scored 6.0 dB" in cli("status").stdout
    assert "out of service" in client.status().workers[0].out_of_service[0]
    assert client.wait(client.submit("Other plan.", voice="tiny", plan="cpu").batch, 60).done == 1

    start_worker(*configure("sound", gain=1))
    assert [client.wait(batch, 120).done for batch in ("unchecked", "checked")] == [3, 1]
    assert {row.worker for row in client.results(plan="npu")} == {"sound"}
    client.export("unchecked", tmp_path / "out")
    assert (tmp_path / "out/text-1.wav").read_bytes() != spoilt


def test_an_engine_shows_as_out_of_service_only_while_its_file_is_the_one_that_failed(
    cli, client, start_worker, tiny_model, tiny_config, tmp_path
):
    def out_of_service():
        return client.status().workers[0].out_of_service

    graph = write_step_graph(tiny_model, tmp_path / "npu.onnx", gain=0.5)
    with tiny_config.open("a") as config:
        config.write(f'plans.npu.decoder = {{ impl = "onnx", artifacts.main = "{graph}" }}')
    start_worker()
    client.submit("Check me.", voice="tiny", plan="npu", verify="all", batch="b")
    eventually(lambda: [w.cause for w in client.status().batches[0].waiting] == ["obstacle"])
    client.cancel("b")

    graph.write_bytes(graph.read_bytes())
    eventually(lambda: not out_of_service())
    client.retry("b")
    eventually(out_of_service)
    assert cli("status").stdout.count("board: Engine out of service") == 1

    write_step_graph(tiny_model, graph, gain=1)
    assert client.wait("b", 120).done == 1
    eventually(lambda: not out_of_service())


def write_step_graph(model, path, gain):
    """The voice's real step graph, with its audio multiplied by `gain`."""
    open_route(Model(str(model)), Plan(), "offline", 12).weights.write_step_graph(16, path)
    step = onnx.load(path)
    audio = step.graph.output[0].name
    [last] = [node for node in step.graph.node if audio in node.output]
    last.output[0] = "unscaled"
    step.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(gain), "gain"))
    step.graph.node.append(onnx.helper.make_node("Mul", ["unscaled", "gain"], [audio]))
    onnx.save(step, path)
    return path
