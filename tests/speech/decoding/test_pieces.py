"""A vocoder that cannot step: the engine that an utterance takes, and where a long one is cut."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speechqueue.speech.decoding.functions import Whole, decode
from speechqueue.speech.decoding.pieces import Gap, cut, join
from speechqueue.speech.decoding.steps import Step

HOP = 4
LAYOUT = SimpleNamespace(samples_per_frame=HOP, context_frames=12, gaps=lambda frames: frames[:, 1])


def gaps(length, words=(), clauses=()):
    marked = np.zeros(length)
    marked[list(words)], marked[list(clauses)] = Gap.WORD, Gap.CLAUSE
    return marked


@given(
    st.lists(st.integers(32, 400), min_size=1, max_size=4),
    st.integers(1, 2000),
    st.integers(0, 2**32 - 1),
)
def test_every_frame_is_heard_once_on_the_shortest_step_that_fits(sizes, length, seed):
    marks = np.random.default_rng(seed).choice(3, length, p=[0.9, 0.09, 0.01])
    frames, runs = np.stack([np.arange(length), marks], axis=1).astype(np.float32), []

    def step(size):
        def run(frames, state, speaker, last):
            runs.append((len(frames), size))
            return frames[:, 0].repeat(HOP), None

        return Step(size, run)

    audio = decode(Whole(LAYOUT, list(map(step, sizes))), frames)

    assert np.array_equal(audio, np.arange(length).repeat(HOP))
    assert all(size == min(each for each in sizes if each >= count) for count, size in runs)
    assert (len(runs) == 1) == (length <= max(sizes))
    assert min(count for count, _ in runs) >= min(length, max(sizes) // 4)


def test_no_audio_comes_before_the_whole_segment():
    function = Whole(LAYOUT, [Step(40, lambda frames, *_: (np.ones(len(frames) * HOP), None))])
    stream = function.start().add(np.zeros((60, 2)))

    assert function.advance(stream) is None
    first = function.advance(stream.end())
    second = function.advance(first.stream)
    assert (len(first.audio), len(second.audio)) == (0, 60 * HOP)


def test_a_cut_falls_at_a_clause_or_else_between_words():
    words = range(5, 600, 17)

    def edges(marked):
        return [piece.heard.start for piece in cut(marked, 400, 12)[1:]]

    assert edges(gaps(600, words, clauses=[20, 350, 590])) == [350]
    assert edges(gaps(600, words)) == [294]
    assert edges(gaps(600)) == [300]


def test_pieces_fade_into_each_other():
    pieces = cut(gaps(60), 40, 12)
    audios = [np.full((p.decoded.stop - p.decoded.start) * 100, n) for n, p in enumerate(pieces)]

    joined = join(pieces, audios, 100)

    assert (joined[0], joined[-1]) == (0, 1)
    assert np.abs(np.diff(joined)).max() < 0.02
