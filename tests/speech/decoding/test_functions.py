"""Every function equals a whole decode: for any frame count, any B and any chunking."""

from dataclasses import asdict, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speechqueue.speech.decoding.functions import Stateful, Window, decode
from speechqueue.speech.decoding.steps import graph_step
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.families.piper.graphs.build import write_step_graph
from speechqueue.speech.memory.parts import LoadOptions
from support.piper_whole import whole_decoder
from support.speech import route, snr_db

counts = st.integers(1, 150)
sizes = st.integers(1, 70)
cuts = st.lists(st.integers(0, 150), max_size=12)


class Bench:
    """One voice's decoders, and the exported one to judge them by."""

    def __init__(self, model, folder):
        weights = route(model).weights
        self._model, self._folder, self.layout = model, folder, weights.layout
        self._whole = whole_decoder(weights.files[0].path)
        self.built_in = weights.decoder().load(LoadOptions())
        self.reference = weights.reference().load(LoadOptions())
        self.frames, self.speaker = weights.sample_frames(150)
        self.engine = cache(self._engine)

    def _engine(self, size):
        path = self._folder / f"b{size}.onnx"
        write_step_graph(self._model, asdict(self.layout), size, path)
        return graph_step(Session(path, 1), self.layout, size)

    def stream(self, function, count, cuts=()):
        """The advances made when that many frames arrive in chunks."""
        stream, advances = function.start(speaker=self.speaker), []
        edges = [0, *sorted(min(cut, count) for cut in cuts), count]
        for chunk in [*(self.frames[a:b] for a, b in pairwise(edges)), None]:
            stream = stream.end() if chunk is None else stream.add(chunk)
            while advance := function.advance(stream):
                stream = advance.stream
                advances.append(advance)
        return advances

    def check(self, function, count, cuts):
        audio = np.concatenate([each.audio for each in self.stream(function, count, cuts)])
        assert snr_db(self._whole(self.frames[:count], self.speaker), audio) >= 90


@pytest.fixture(scope="module", params=["tiny_model", "choir_model"])
def bench(request, tmp_path_factory):
    return Bench(request.getfixturevalue(request.param), tmp_path_factory.mktemp("steps"))


@given(counts, sizes, st.none() | sizes, cuts)
@example(1, 1, None, [])
@example(1, 64, 16, [0, 1])
@example(64, 64, None, [64])
@settings(max_examples=60)
def test_offline_and_stateful_are_exact(bench, count, main, first, cuts):
    function = Stateful(bench.layout, bench.engine(main), first and bench.engine(first))
    bench.check(function, count, cuts)


@given(counts, st.integers(1, 30), st.integers(0, 15), cuts)
@example(1, 12, 0, [])
@example(24, 12, 0, [12, 24])
@example(40, 1, 0, [])
@settings(max_examples=40)
def test_window_is_exact(bench, count, event, spare, cuts):
    engine = bench.engine(bench.layout.context_frames + event + spare)
    bench.check(Window(bench.layout, engine, event), count, cuts)


@given(st.sampled_from(["built_in", "reference"]), counts, sizes, cuts)
@example("built_in", 1, 1, [])
@example("built_in", 30, 30, [30])
def test_the_cpus_decoders_are_exact(bench, name, count, size, cuts):
    bench.check(Stateful(bench.layout, replace(getattr(bench, name), size=size)), count, cuts)


@given(counts, cuts)
@settings(max_examples=15)
def test_how_the_frames_arrive_changes_no_byte(bench, count, cuts):
    for function in (
        Stateful(bench.layout, bench.engine(64), bench.engine(16)),
        Window(bench.layout, bench.engine(64), 12),
    ):
        chunked = np.concatenate([each.audio for each in bench.stream(function, count, cuts)])
        whole = decode(function, bench.frames[:count], speaker=bench.speaker)
        assert chunked.tobytes() == whole.tobytes()


def test_first_runs_once_and_each_frame_is_decoded_once(bench):
    advances = bench.stream(Stateful(bench.layout, bench.engine(64), bench.engine(16)), 100)
    assert [each.step.size for each in advances] == [16, 64, 64]


def test_frames_wait_until_their_group_is_full(bench):
    function = Stateful(bench.layout, bench.engine(64), bench.engine(16))
    stream = function.start(speaker=bench.speaker).add(bench.frames[:15])
    assert function.advance(stream) is None

    audio = function.advance(stream.add(bench.frames[15:16])).audio
    assert len(audio) == 16 * bench.layout.samples_per_frame - bench.layout.delay_samples


def test_a_stream_can_be_continued_twice(bench):
    for step in (bench.engine(16), replace(bench.built_in, size=16)):
        function = Stateful(bench.layout, step)
        kept = function.advance(function.start(speaker=bench.speaker).add(bench.frames)).stream
        once, again = (function.advance(kept).audio for _ in range(2))
        assert once.any()
        assert np.array_equal(once, again)
