"""The CPU and every NPU core work at once, and the timings still add up."""

import logging
import threading
import time
from itertools import pairwise

import pytest

from speechqueue.domain.voices import Model
from speechqueue.speech.families.piper.acoustic import PiperAcoustic
from speechqueue.speech.memory import guard
from speechqueue.speech.memory.parts import MIB
from speechqueue.speech.plan import Plan
from speechqueue.speech.rendering import clock
from speechqueue.speech.rendering.clock import WorkClock
from speechqueue.speech.rendering.decoder import Decoding
from speechqueue.speech.route import open_route
from support import qwen
from support.speech import new_loader, on_npu, route, saying

LINES = [saying(f"This is line {word}.", verify="none") for word in ("one", "two", "six", "ten")]


class Watched:
    def __init__(self, context, on_run):
        self._context, self._on_run, self.close = context, on_run, context.close

    def run(self, inputs):
        self._on_run()
        return self._context.run(inputs)


def test_overlapping_spans_share_their_time_and_idle_time_is_left_out(monkeypatch):
    times = iter([0, 100, 102, 106, 107, 200, 201])
    monkeypatch.setattr(clock, "perf_counter", lambda: next(times))
    work = WorkClock()

    with work.working() as outer, work.working() as inner:
        pass
    with work.working() as later:
        pass

    spans = [(s.began_at, s.seconds, s.shared_seconds) for s in (outer, inner, later)]
    assert spans == [(0, 7, 5), (2, 4, 2), (7, 1, 1)]


class TestPiper:
    @pytest.fixture
    def engine(self, tiny_model, step_file):
        return route(tiny_model, main=step_file(tiny_model, 64))

    def test_the_next_segments_frames_are_made_while_the_npu_decodes(
        self, loader, engine, monkeypatch
    ):
        decoding, second_made, speak = threading.Event(), threading.Event(), PiperAcoustic.speak

        def speak_beside_the_npu(acoustic, segment):
            if segment is LINES[1]:
                assert decoding.wait(60)
                second_made.set()
            return speak(acoustic, segment)

        def wait_for_the_cpu():
            decoding.set()
            assert second_made.wait(60)

        serial = [clip.pcm for _, clip in new_loader().load(engine, verify=False).render(LINES)]
        monkeypatch.setattr(PiperAcoustic, "speak", speak_beside_the_npu)
        npu = on_npu(engine, lambda context, _: Watched(context, wait_for_the_cpu))

        assert [clip.pcm for _, clip in loader.load(npu, verify=False).render(LINES)] == serial

    @pytest.mark.parametrize(("placed", "most_ahead"), [(on_npu, 1), (lambda cpu: cpu, 0)])
    def test_the_cpu_runs_one_segment_ahead_at_most(self, loader, engine, placed, most_ahead):
        taken = []
        segments = (taken.append(line) or line for line in LINES)
        outcomes = loader.load(placed(engine), verify=False).render(segments)
        assert max(len(taken) - 1 - index for index, _ in outcomes) <= most_ahead

    def test_the_npus_work_counts_though_the_caller_is_busy_meanwhile(self, loader, engine):
        """A slot commits one clip while the next is decoded."""
        npu = on_npu(engine, lambda context, _: Watched(context, lambda: time.sleep(0.05)))
        costs = []
        for _, clip in loader.load(npu, verify=False).render(LINES):
            costs.append(clip.cost)
            time.sleep(0.3)

        decoder_seconds = sum(cost.decoder_seconds for cost in costs)
        acoustic_seconds = sum(cost.acoustic_seconds for cost in costs)
        assert sum(cost.wall_seconds for cost in costs) >= max(decoder_seconds, acoustic_seconds)


class TestQwen:
    LINES = [  # noqa: RUF012
        saying(f"Line {word}.", recording=qwen.clip(None)) for word in "abcdef"
    ]

    @pytest.fixture
    def engine(self, tmp_path):
        path = tmp_path / "b8.onnx"
        qwen.weights().write_step_graph(8, path)
        return open_route(Model(str(qwen.checkpoint())), Plan("onnx", str(path)), "offline", 12)

    def test_all_cores_decode_at_once_and_each_is_checked(self, loader, engine):
        together, cores = threading.Barrier(3, timeout=60), set()

        def meet_the_others(core):
            if core not in cores:
                cores.add(core)
                together.wait()

        npu = on_npu(engine, lambda context, core: Watched(context, lambda: meet_the_others(core)))
        clips = dict(loader.load(npu, verify=True).render(self.LINES))

        serial = dict(new_loader().load(engine, verify=False).render(self.LINES))
        assert cores == {0, 1, 2}
        assert [clips[i].pcm for i in range(6)] == [serial[i].pcm for i in range(6)]
        assert sum(clip.fidelity is not None for clip in clips.values()) >= 3

    def test_each_core_is_priced_and_those_that_do_not_fit_are_left_out(
        self, engine, host, monkeypatch, caplog
    ):
        monkeypatch.setattr(guard.usage, "rss_bytes", lambda: 100 * MIB)
        prices, loaded = [], []
        npu = on_npu(engine, lambda context, core: loaded.append(core) or context)
        for room_mib in (1, 2, 3):
            monkeypatch.setattr(guard, "NPU_ADDRESS_SPACE_BYTES", room_mib * MIB)
            loader = new_loader()
            with caplog.at_level(logging.WARNING):
                assert loader.load(npu, verify=False).bundle_size == 16
            prices.append(loader.estimated_bytes)
            loader.unload(npu)

        assert loaded == [0, 0, 1, 0, 1, 2]
        assert all(b - a >= npu.engines["main"].host_bytes for a, b in pairwise(prices))
        assert caplog.messages == [f"memory allows only {n} of the NPU's 3 cores" for n in (1, 2)]

    def test_on_the_cpu_the_decoder_takes_turns_with_the_talker(self, loader, engine, monkeypatch):
        threads, feed = set(), Decoding.feed

        def note_the_thread(decoding, frames):
            threads.add(threading.current_thread())
            feed(decoding, frames)

        monkeypatch.setattr(Decoding, "feed", note_the_thread)
        list(loader.load(engine, verify=False).render(self.LINES))
        assert threads == {threading.current_thread()}
