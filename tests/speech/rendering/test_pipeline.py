import pytest

from speechqueue.domain.clips import Clip
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import EngineRunError, SegmentError
from speechqueue.speech.rendering import clock as work_clock
from speechqueue.speech.rendering import decoder
from support.speech import SENTENCE, route, say, saying


@pytest.fixture
def clock(monkeypatch):
    """Time stands still, but for one second in each run of a graph."""
    now, run_named = [0], Session.run_named

    def slowly(session, inputs):
        now[0] += 1
        return run_named(session, inputs)

    monkeypatch.setattr(Session, "run_named", slowly)
    for module in (decoder, work_clock):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    return now


@pytest.fixture
def engine(tiny_model, step_file):
    return route(tiny_model, main=step_file(tiny_model, 16))


def test_timings_leave_out_the_reference_and_the_caller(loader, engine, clock):
    segments = [saying(SENTENCE, verify="all"), saying("Hello there.", verify="all")]
    for _, made in loader.load(engine, verify=True).render(segments):
        clock[0] += 1000
        assert made.fidelity
        assert made.cost.acoustic_seconds == 1  # The encoder.
        assert made.cost.decoder_seconds == made.cost.decoder_steps > 1
        assert made.cost.first_audio_seconds == 2
        assert made.cost.wall_seconds == 1 + made.cost.decoder_steps


def test_only_a_real_load_has_load_seconds(loader, tiny_model):
    assert loader.load(route(tiny_model), verify=True).load_seconds > 0
    assert loader.load(route(tiny_model), verify=True).load_seconds == 0
    assert loader.load(route(tiny_model, "streaming"), verify=True).load_seconds == 0


def test_one_bad_segment_leaves_the_rest_of_its_bundle_alone(loader, tiny_model):
    segments = [saying("One."), saying("..."), saying("Three.")]
    outcomes = loader.load(route(tiny_model), verify=True).render(segments)
    kinds = [(index, type(outcome)) for index, outcome in outcomes]
    assert kinds == [(0, Clip), (1, SegmentError), (2, Clip)]


def test_a_runtimes_failure_is_one_that_may_pass(loader, engine, contexts):
    def fail(audio):
        raise EngineRunError("the run timed out")

    contexts.spoil = fail
    with pytest.raises(EngineRunError, match="timed out"):
        say(loader, engine)


class TestStoredFrames:
    def test_they_sound_as_the_text_does_and_cost_no_acoustic_time(self, loader, choir_model):
        choir = route(choir_model)
        frames = loader.load(choir, verify=True).make_frames(saying(SENTENCE, speaker="speaker2"))
        stored = say(loader, choir, "Not this text, but the stored frames.", frames=frames)
        spoken = say(loader, choir, speaker="speaker2")
        assert (stored.pcm, stored.word_spans) == (spoken.pcm, spoken.word_spans)
        assert stored.cost.acoustic_seconds == 0

    def test_another_models_are_refused(self, loader, choir_model, tiny_model):
        frames = loader.load(route(choir_model), verify=True).make_frames(saying("Hi."))
        with pytest.raises(SegmentError, match="made by another model"):
            say(loader, route(tiny_model), frames=frames)

    def test_damaged_ones_are_refused(self, loader, tiny_model):
        frames = loader.load(route(tiny_model), verify=True).make_frames(saying("Hi."))
        with pytest.raises(SegmentError, match="are damaged"):
            say(loader, route(tiny_model), frames=frames[:-40])
