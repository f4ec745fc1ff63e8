"""A slot at work, woken by hand in this process, with real tiny voices."""

import io
import wave

import numpy as np
import pytest

import speechqueue
from speechqueue.speech.engines import onnx_runtime
from speechqueue.speech.families.piper.acoustic import PiperAcoustic
from speechqueue.workers import scheduling
from speechqueue.workers.slot import bundle, slot
from support.slots import HandWorker
from support.speech import as_npu_engine, route


@pytest.fixture
def client(tiny_config):
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def worker(client, tiny_config):
    with HandWorker(tiny_config) as worker:
        yield worker


@pytest.fixture
def render(client, worker):
    def render(text, **options):
        batch = client.submit(text, voice="tiny", **options).batch
        worker.drain()
        [row] = client.results(batch)
        return row

    return render


def test_an_edit_renders_only_the_sentence_that_changed(client, render):
    first = render("One fish. Two fish. Red fish.", batch="b")
    before = client.samples("b", "text-1")
    second = render({"id": "text-1", "text": "One fish. Two dishes. Red fish."}, batch="b")

    assert (first.segments_reused, second.segments, second.segments_reused) == (0, 3, 2)
    assert np.array_equal(client.samples("b", "text-1")[-500:], before[-500:])


def test_a_wholly_reused_job_loads_no_model_and_has_no_rtf(client, render, tiny_config):
    render("Hello there.")
    batch = client.submit("Hello there.", voice="tiny").batch
    with HandWorker(tiny_config, min_free_memory_mb=10**9) as cramped:
        cramped.drain()

    [row] = client.results(batch)
    assert (row.state, row.segments_reused, row.rtf, row.wall_seconds) == ("done", 1, None, 0)


@pytest.mark.parametrize(
    ("options", "reused"),
    [
        ({"priority": 3, "sentence_pause": 1}, 1),
        ({"no_reuse": True}, 0),
        ({"seed": 1}, 0),
        ({"speed": 1.5}, 0),
        ({"mode": "streaming"}, 0),
        ({"plan": "cpu"}, 0),
        ({"verify": "all"}, 0),
    ],
)
def test_a_clip_is_reused_only_for_the_same_sound(render, options, reused):
    render("Hello there.", verify="none")
    assert render("Hello there.", **options).segments_reused == reused


def test_a_prosody_rate_is_a_factor_too(render):
    usual, fast = (
        render(f'<speak><prosody rate="{rate}">Mind the gap, please.</prosody></speak>', speed=2)
        for rate in ("50%", "100%")
    )
    assert usual.audio_seconds / fast.audio_seconds == pytest.approx(2, rel=0.05)


def test_a_measured_clip_is_reused_unless_it_falls_short_or_had_another_reference(render):
    assert render("Hello.", verify="all").snr_db > 90
    assert render("Hello.", min_snr_db=90).segments_reused == 1
    assert render("Hello.", verify="all", reference="window").segments_reused == 0
    assert render("Hello.", min_snr_db=151).segments_reused == 0


def test_sampling_measures_the_first_segment_and_few_after(client, worker):
    client.submit([f"Row {n}." for n in range(100)], voice="tiny")
    worker.drain()
    measured = [row.id for row in client.results() if row.snr_db is not None]
    assert measured[0] == "text-1"
    assert len(measured) < 20


def test_higher_priority_goes_first(client, worker):
    for priority in (0, 9, -3, 5):
        client.submit(f"Priority {priority}.", voice="tiny", priority=priority, batch=str(priority))
    worker.drain()
    assert [row.batch for row in client.results(sort="started_at")] == ["9", "5", "0", "-3"]


def test_audio_comes_as_a_file_or_an_array_with_its_pauses(client, render):
    row = render("One.\n\nTwo.", batch="b", paragraph_pause=0.25)
    tight = render("One.\n\nTwo.", paragraph_pause=0)
    with wave.open(io.BytesIO(client.audio("b", "text-1"))) as file:
        assert file.readframes(10**9) == client.samples("b", "text-1").tobytes()
        assert file.getnframes() == row.samples == tight.samples + round(0.25 * row.sample_rate)


def test_audio_of_an_unfinished_job_is_a_named_error(client, worker):
    client.submit("Hello.", voice="tiny", batch="b")
    with pytest.raises(speechqueue.NotReadyError, match="its state is queued"):
        client.audio("b", "text-1")
    with pytest.raises(speechqueue.NotFoundError):
        client.samples("b", "other")


def test_a_long_text_with_no_full_stop_is_rendered_in_pieces(render):
    row = render("and then some more " * 270)
    assert (row.state, row.segments >= 13) == ("done", True)


def test_urgent_work_ends_a_bundle_after_its_current_segment(client, worker, monkeypatch):
    client.submit([f"Row {n}." for n in range(40)], voice="tiny", batch="book")
    monkeypatch.setattr(slot, "BUNDLE_SECONDS", 600)
    worker.wake()  # The first bundle is one segment, and the next is four.
    speak = PiperAcoustic.speak

    def speak_as_urgent_work_comes(self, segment):
        client.submit("Now.", voice="tiny", batch="urgent", priority=1)
        return speak(self, segment)

    monkeypatch.setattr(scheduling, "URGENT_CHECK_SECONDS", 0)
    monkeypatch.setattr(PiperAcoustic, "speak", speak_as_urgent_work_comes)
    worker.wake()

    book = [(row.state, row.attempts) for row in client.results("book")]
    assert book == [("done", 1)] * 2 + [("queued", 0)] * 38
    worker.wake()
    assert client.status("urgent").counts["done"] == 1


class TestOnAnNpu:
    @pytest.fixture
    def worker(self, client, tiny_model, monkeypatch, tmp_path):
        route(tiny_model).weights.write_step_graph(64, tmp_path / "b64.onnx")
        open_engine = onnx_runtime.open_engine
        monkeypatch.setattr(onnx_runtime, "open_engine", lambda f: as_npu_engine(open_engine(f)))
        (tmp_path / "npu.toml").write_text(
            f'[voices.tiny]\nmodel = "{tiny_model}"\ndefault_plan = "npu"\n'
            f'plans.npu.decoder = {{ impl = "onnx", artifacts.main = "{tmp_path}/b64.onnx" }}\n'
        )
        with HandWorker(tmp_path / "npu.toml") as worker:
            client.submit([f"Row {n}." for n in range(40)], voice="tiny", batch="b")
            yield worker

    def test_a_bundle_is_long_enough_to_overlap_however_slow(self, client, worker, monkeypatch):
        monkeypatch.setattr(slot, "BUNDLE_SECONDS", 0)
        worker.wake()
        assert client.status("b").counts["done"] == 10

    def test_cancelling_ends_the_bundle_after_the_segments_in_flight(
        self, client, worker, monkeypatch
    ):
        begun, speak = [], PiperAcoustic.speak

        def speak_and_cancel(self, segment):
            begun.append(segment)
            client.cancel("b")
            return speak(self, segment)

        monkeypatch.setattr(PiperAcoustic, "speak", speak_and_cancel)
        monkeypatch.setattr(bundle, "_UNSAVED_SECONDS", 0)
        worker.drain()
        assert len(begun) <= 2
        assert client.status("b").counts["cancelled"] == 40
