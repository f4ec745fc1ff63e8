"""An engine that loses any part of its cache is caught, and one that is only noisy is not."""

from functools import partial

import pytest

from speechqueue.speech.conversion.step_check import StepCheck
from speechqueue.speech.decoding.steps import graph_step
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import EngineCheckError
from support import qwen
from support.npu import REAL_VOICE
from support.seams import LOSSES, NOISES, Forgetful, Noisy, cached_tensors
from support.speech import SENTENCE, on_npu, route, say

AUDIBLE_DB = 45


class Bench:
    def __init__(self, weights, size, path):
        weights.write_step_graph(size, path)
        self.graph, self.tensors = Session(path, 1), cached_tensors(path)
        self._check = StepCheck(weights, size)
        self._step = partial(graph_step, layout=weights.layout, size=size)

    def score(self, context):
        return self._check.score(self._step(context), "fp16")


@pytest.fixture(scope="module", params=["real 32", "tiny 16", "qwen 16"])
def bench(request, tiny_model, tmp_path_factory):
    name, size = request.param.split()
    model = {"real": REAL_VOICE, "tiny": tiny_model}.get(name) or qwen.checkpoint()
    return Bench(route(model).weights, int(size), tmp_path_factory.mktemp("seams") / "step.onnx")


@pytest.mark.parametrize("loss", list(LOSSES)[:2])
def test_the_audible_loss_of_any_one_cached_tensor_is_caught(bench, loss):
    scores = [bench.score(Forgetful(bench.graph, [place], loss)) for place in bench.tensors]

    audible = [score for score in scores if score.snr_db < AUDIBLE_DB]
    assert [score for score in audible if not score.fault] == []
    assert any(score.snr_db > 18 for score in audible)  # The floor alone would pass these.


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("snr_db", [22, 30, 60])
def test_a_noisy_engine_with_whole_seams_passes(bench, noise, snr_db):
    assert bench.score(Noisy(bench.graph, snr_db, noise)).fault is None


class TestInService:
    @pytest.fixture
    def path(self, step_file):
        return step_file(REAL_VOICE, 64)

    @pytest.fixture
    def forgetful(self, path):
        """Loses the tails of the last stage, whose time axis is the widest."""
        return partial(Forgetful, places=cached_tensors(path)[28:])

    @pytest.mark.parametrize("snr_db", [25, 60])
    def test_clicks_above_the_floor_fail_the_check(self, loader, path, forgetful, snr_db):
        engine = on_npu(route(REAL_VOICE, main=path), lambda c, _: Noisy(forgetful(c), snr_db))
        with pytest.raises(EngineCheckError, match=r"b64\.onnx does not carry its cache .* s it"):
            say(loader, engine)

    def test_a_segment_with_no_seam_earns_no_trust_for_those_with_one(
        self, loader, path, forgetful
    ):
        engine = on_npu(route(REAL_VOICE, main=path), lambda context, _: forgetful(context))
        assert say(loader, engine, "Hi.", speed=2).cost.decoder_steps == 1
        assert say(loader, engine, "Ho.", speed=2).fidelity is None
        with pytest.raises(EngineCheckError, match="its cache"):
            say(loader, engine, SENTENCE + " So they say.")

    def test_a_noisy_engine_stays_in_service(self, loader, path):
        engine = on_npu(route(REAL_VOICE, main=path), lambda context, _: Noisy(context, 22))
        assert round(say(loader, engine).snr_db) == 22
