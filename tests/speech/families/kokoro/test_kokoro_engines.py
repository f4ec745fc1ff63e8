"""The padded, masked graphs: beside the untouched decoder, in a plan, and through the compiler."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speechqueue.domain.voices import Model
from speechqueue.speech.decoding.steps import graph_step
from speechqueue.speech.engines.rknn_file import read_header
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import EngineCheckError, ModelError
from speechqueue.speech.families.kokoro.frames import CHANNELS
from speechqueue.speech.families.kokoro.layout import KokoroLayout, Rows
from speechqueue.speech.memory.parts import LoadOptions
from speechqueue.speech.plan import parse_plan
from speechqueue.speech.route import open_route
from support.speech import SENTENCE, as_npu_engine, new_loader, route, say, saying, snr_db

SPEAKERS = "af_heart", "bm_george", "af_nicole"


@pytest.fixture(scope="module")
def weights(kokoro_model):
    return route(kokoro_model).weights


@pytest.fixture(scope="module")
def utterances(weights):
    acoustic = weights.acoustic()[0].load(LoadOptions())
    return {name: acoustic.speak(saying(SENTENCE * 2, speaker=name)) for name in SPEAKERS}


def planned(model, *paths):
    artifacts = {"main": list(map(str, paths))}
    plan = parse_plan({"vocoder": {"impl": "onnx", "artifacts": artifacts}})
    return open_route(Model(str(model)), plan, "offline", 12)


@pytest.mark.parametrize(("size", "examples"), [(48, 8), (71, 4), (131, 1)])  # 1, 2 and 3 rows
def test_a_masked_graph_equals_the_untouched_decoder_at_any_length(
    kokoro_model, weights, utterances, step_file, size, examples
):
    masked = graph_step(Session(step_file(kokoro_model, size), 1), weights.layout, size)
    untouched = weights.reference().load(LoadOptions())

    @settings(max_examples=examples)
    @given(st.integers(1, size), st.integers(0, 60), st.sampled_from(SPEAKERS))
    @example(size, 10, "af_heart")
    def check(count, start, speaker):
        frames, style, _ = utterances[speaker]
        expected, audio = (
            step.run(frames[start : start + count], None, style, True)[0]
            for step in (untouched, masked)
        )
        assert len(audio) == 600 * count
        assert snr_db(expected, audio) >= 80

    check()


@given(st.sampled_from(KokoroLayout.sizes), st.data())
def test_rows_fit_the_registers_and_own_each_column_once(size, data):
    rows, length = Rows(size), 120 * data.draw(st.integers(1, size)) + 1
    columns = np.arange(1, length + 1, dtype=np.float32).reshape(1, 1, -1)

    folded = rows.fold(columns)

    assert rows.width <= 8000
    assert np.array_equal(rows.unfold(folded)[:, :length], columns[0])
    own = rows.without_repeats(folded)
    assert np.array_equal(own[own > 0], columns.ravel())


@given(st.sampled_from(KokoroLayout.sizes), st.data())
def test_the_scales_of_the_means_lose_nothing_to_fp16(size, data):
    frames = np.zeros((data.draw(st.integers(1, size)), CHANNELS), np.float32)

    factors = KokoroLayout("").inputs(frames, size, np.zeros(128))[-1].reshape(-1, 2)

    rounded = factors.astype(np.float16).astype(np.float32)
    assert np.allclose(rounded.prod(axis=1), factors.prod(axis=1), rtol=2e-5, atol=0)


def test_a_segment_takes_the_shortest_engine_that_fits_or_is_cut(kokoro_model, step_file):
    engines = planned(kokoro_model, step_file(kokoro_model, 71), step_file(kokoro_model, 48))
    runs = []

    def watched(role, engine):
        class Watched:
            def __init__(self, context, core):
                self.close, self._run = context.close, context.run

            def run(self, inputs):
                runs.append(role)
                return self._run(inputs)

        return replace(as_npu_engine(engine, Watched), precision="fp32")

    on_npu = replace(engines, engines={r: watched(r, e) for r, e in engines.engines.items()})
    loader = new_loader()

    short = say(loader, on_npu, "No.", speed=2, verify="all")
    assert (runs, short.cost.decoder_steps) == (["main[1]"], 1)
    long = say(loader, on_npu, "The ferry leaves, if it can.", verify="all")
    assert "main" in runs
    assert long.cost.decoder_steps == len(runs) - 1 == 2
    assert min(short.snr_db, long.snr_db) >= 80
    assert len(long.word_spans) == 6
    segment = saying("No.")
    built_in_key = route(kokoro_model).clip_key(segment, plan_named=False)
    assert engines.clip_key(segment, plan_named=False) != built_in_key


def test_an_engine_that_ignores_its_mask_fails_the_check(kokoro_model, step_file):
    engines = planned(kokoro_model, step_file(kokoro_model, 71))

    class Unmasked:
        def __init__(self, context, core):
            self.close, self._run = context.close, context.run

        def run(self, inputs):
            return self._run([*inputs[:6], *map(np.ones_like, inputs[6:-1]), inputs[-1]])

    engine = as_npu_engine(engines.engines["main"], Unmasked)
    broken = replace(engines, engines={"main": engine}, engines_used=(engine,))

    with pytest.raises(EngineCheckError, match="below the fp16 floor"):
        say(new_loader(), broken, "No.")


def test_another_familys_engine_is_refused(kokoro_model, tiny_model, step_file):
    with pytest.raises(ModelError, match="is not a step graph for this voice"):
        planned(kokoro_model, step_file(tiny_model, 16))
    with pytest.raises(ModelError, match="is not a step graph for this voice"):
        route(tiny_model, main=step_file(kokoro_model, 48))


def test_the_shortest_default_engine_compiles_and_is_precise_enough(cli, kokoro_model, tmp_path):
    size = min(KokoroLayout.default_sizes)

    report = cli.json("convert", kokoro_model, "--codes-length", size, "--output", "k.rknn")

    assert report["placement"]["regtask_lines"] == 0
    assert report["graph_snr_db"] >= 80
    assert report["simulator_snr_db"] >= 35
    assert report["placement"]["cpu_ops"].keys() <= {"Div", "exConvTransposePad", "Reshape"}
    assert report["plan"] == {
        "vocoder": {"impl": "rknn", "artifacts": {"main": str(tmp_path / "k.rknn")}}
    }
    header = read_header(tmp_path / "k.rknn")
    assert KokoroLayout("").find_size(header.signature) == size
    assert not header.may_overflow
