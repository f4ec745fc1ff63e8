"""Who takes what, and in which order."""

from itertools import groupby

import pytest

import speechqueue
from speechqueue.storage.queue import lanes
from support.fleet import rows
from support.npu import make_board
from support.piper_voice import make_tiny_voice
from support.services import eventually
from support.slots import HandWorker


def test_a_book_spreads_over_all_boards_and_an_urgent_batch_overtakes_it(
    client, start_worker, begun
):
    for name in ("one", "two"):
        start_worker(name, seconds=0.1)
    client.submit(" ".join(rows(3000)), voice="tiny", batch="book")
    eventually(lambda: {"one", "two"} <= {group.name for group in client.groups("worker")})

    client.submit(rows(5, "Urgent"), voice="tiny", priority=1, batch="urgent")
    before = len(begun())
    assert client.wait("urgent", timeout=60).done == 5

    # Each slot looks for urgent work twice a second, and so after five segments at most.
    first = next(n for n, text in enumerate(begun()) if text.startswith("Urgent"))
    assert first - before <= 2 * 5
    assert not client.status("book").batches[0].finished


class TestSlotsWokenByHand:
    @pytest.fixture
    def client(self, tiny_config):
        with speechqueue.Client() as client:
            yield client

    @pytest.fixture
    def configure(self, tmp_path, tiny_model):
        other = make_tiny_voice(tmp_path, name="other", seed=1)
        models = {"tiny": tiny_model, "other": other}

        def configure(name, plans=(), **voices):
            lines = [f'voices.{voice}.model = "{models[model]}"' for voice, model in voices.items()]
            lines += [f"voices.{voice}.plans.{plan} = {{}}" for voice in voices for plan in plans]
            (path := tmp_path / f"{name}.toml").write_text("\n".join(lines))
            return path

        return configure

    def test_batches_of_one_priority_take_turns_however_many_lanes_they_have(
        self, client, tiny_config
    ):
        with HandWorker(tiny_config) as worker:
            mixed = [{"text": t, "plan": "cpu" if n % 2 else None} for n, t in enumerate(rows(900))]
            client.submit(mixed, voice="tiny", batch="first")
            client.submit(rows(900, "Line"), voice="tiny", batch="second")
            for _ in range(4):
                worker.wake()

        done = client.results(state="done", sort="started_at")
        assert [batch for batch, _ in groupby(row.batch for row in done)] == ["first", "second"] * 2

    def test_each_worker_takes_only_what_it_can_run_and_status_explains_the_rest(
        self, client, configure
    ):
        def reasons():
            return {b.name: w.reason for b in client.status().batches for w in b.waiting}

        with HandWorker(configure("gone", ["npu"], a="tiny", b="tiny"), "gone") as gone:
            gone.sign_off()
        with (
            HandWorker(configure("plain", a="tiny"), "plain") as plain,
            HandWorker(configure("small", c="other"), "small", min_free_memory_mb=10**9) as small,
        ):
            client.submit("Hello.", voice="a", batch="served")
            client.submit("Hello.", voice="a", plan="npu", batch="plan")
            client.submit("Hello.", voice="b", batch="voice")
            client.submit("Hello.", voice="c", batch="memory")
            assert reasons()["served"].startswith("waiting for a free slot")
            plain.drain()
            small.drain()

            assert [(r.batch, r.worker) for r in client.results(state="done")] == [
                ("served", "plain")
            ]
            assert {row.attempts for row in client.results(state="queued")} == {0}
            why = reasons()
            assert why["plan"] == "no running worker serves voice 'a' with plan 'npu'"
            assert why["voice"] == "no running worker serves voice 'b'"
            assert why["memory"].startswith("on small: estimated")

    def test_among_many_batches_the_urgent_come_first_and_none_is_hidden_by_the_rest(
        self, client, configure
    ):
        with (
            HandWorker(configure("crowded", a="tiny")) as crowded,
            HandWorker(configure("other", b="other")) as other,
        ):
            for number in range(lanes.FRONT_LANES + 1):
                client.submit("Hello.", voice="a", batch=f"b{number}")
            client.submit("Hello.", voice="b", batch="last")
            client.submit("Hello.", voice="a", batch="urgent", priority=1)
            for worker in (crowded, crowded, other):
                worker.wake()

        done = client.results(state="done", sort="started_at")
        assert [row.batch for row in done] == ["urgent", "b0", "last"]

    def test_a_new_slot_drops_the_reasons_of_the_one_before_it_and_keeps_its_own(
        self, client, configure
    ):
        with HandWorker(configure("small", a="tiny"), id="same", min_free_memory_mb=10**9) as small:
            for number in range(lanes.FRONT_LANES + 1):
                client.submit("Hello.", voice="a", batch=f"b{number}")
            small.wake()
            causes = {w.cause for batch in client.status().batches for w in batch.waiting}
            assert causes == {"obstacle"}
        with HandWorker(configure("roomy", a="tiny"), id="same") as roomy:
            roomy.wake()
            assert {refusal for w in client.status().workers for refusal in w.refusals} == set()

    def test_a_slot_prefers_the_model_that_it_has_loaded(self, client, configure):
        with HandWorker(configure("both", a="tiny", b="other")) as worker:
            client.submit("Load it.", voice="a")
            worker.drain()
            client.submit("Hello.", voice="b", batch="older")
            client.submit("Hello.", voice="a", batch="loaded")
            worker.wake()

        assert [client.status(name).counts["done"] for name in ("older", "loaded")] == [0, 1]

    def test_a_begun_job_waits_for_the_model_that_began_it(self, client, configure):
        with HandWorker(configure("old", a="tiny"), "old") as old:
            client.submit(" ".join(rows(9)), voice="a", batch="book")
            old.wake()
            old.sign_off()
        with HandWorker(configure("new", a="other"), "new") as new:
            new.drain()
            [waiting] = client.status().batches[0].waiting
            assert "this worker has another model" in waiting.reason

            client.cancel("book")
            client.retry("book")
            eventually(lambda: new.drain() or client.status().batches[0].done)

        [row] = client.results()
        assert (row.worker, row.segments_reused) == ("new", 0)


def test_status_shows_a_boards_slots_engines_memory_temperature_and_npu_load(
    cli, client, start_worker, tmp_path
):
    start_worker(slots=2, board=make_board(tmp_path / "board"))
    client.submit("Hello.", voice="tiny", plan="cpu")

    [slot] = eventually(lambda: [s for s in client.status().workers[0].slots if s.loaded])

    assert len(client.status().workers[0].slots) == 2
    assert slot.loaded == ["tiny.onnx (default, plan cpu)"]
    assert min(slot.estimated_bytes, slot.peak_rss_bytes) > 2**20
    shown = cli("status").stdout
    assert all(part in shown for part in ("free MiB", " 52 ", "28 0 100", slot.loaded[0]))
