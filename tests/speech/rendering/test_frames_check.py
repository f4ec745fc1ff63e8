import pytest

from speechqueue.speech.errors import EngineCheckError
from speechqueue.speech.families.piper.fused import FusedFlow
from support.speech import on_npu, route, say, saying

FAULT = r"acoustic model scored 60\.0 dB against the voice's own graph"


@pytest.fixture
def break_flow(monkeypatch):
    run, gains = FusedFlow.run, [1]
    monkeypatch.setattr(FusedFlow, "run", lambda *given: run(*given) * gains[-1])
    return lambda: gains.append(1.001)


def test_the_first_segment_shows_a_wrong_flow_and_so_does_the_next(loader, tiny_model, break_flow):
    break_flow()
    for _ in range(2):
        with pytest.raises(EngineCheckError, match=FAULT):
            say(loader, route(tiny_model))


def test_it_shows_beside_an_npu_and_in_frames_that_are_to_be_stored(
    loader, tiny_model, step_file, break_flow
):
    break_flow()
    with pytest.raises(EngineCheckError, match=FAULT):
        say(loader, on_npu(route(tiny_model, main=step_file(tiny_model, 16))))
    with pytest.raises(EngineCheckError, match=FAULT):
        loader.load(route(tiny_model), verify=True).make_frames(saying("Go."))


def test_later_segments_are_checked_only_when_their_decoder_is(loader, tiny_model, break_flow):
    say(loader, route(tiny_model))
    break_flow()

    assert say(loader, route(tiny_model)).fidelity is None
    with pytest.raises(EngineCheckError, match=FAULT):
        say(loader, route(tiny_model), verify="all")


def test_verify_none_skips_it(loader, tiny_model, break_flow):
    break_flow()
    assert say(loader, route(tiny_model), verify="none").pcm
