"""Engines in a plan's roles: one context and one price a file, and only engines that fit."""

import logging
import re
import shutil

import onnx
import pytest

from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError
from speechqueue.speech.plan import parse_plan
from speechqueue.speech.route import open_route
from support.piper_voice import make_tiny_voice
from support.speech import new_loader, route, say

PAIR = {"main": "b64.onnx", "first": "b16.onnx"}
SPELLINGS = ["b64.onnx", "./b64.onnx", "sub/../b64.onnx", "symlink.onnx", "hardlink.onnx", None]


@pytest.fixture
def model(tiny_model, step_file, tmp_path):
    """The tiny voice in a folder with `b64.onnx`, under several spellings, and `b16.onnx`."""
    shutil.copytree(tiny_model.parent, tmp_path, dirs_exist_ok=True)
    for size in (64, 16):
        shutil.copy(step_file(tiny_model, size), tmp_path)
    (tmp_path / "sub").mkdir()
    (tmp_path / "symlink.onnx").symlink_to("b64.onnx")
    (tmp_path / "hardlink.onnx").hardlink_to(tmp_path / "b64.onnx")
    return tmp_path / tiny_model.name


def test_the_mode_and_the_roles_choose_the_function(loader, model, caplog):
    def run(mode, **roles):
        caplog.clear()
        chosen = route(model, mode, **roles)
        with caplog.at_level(logging.INFO, "speechqueue"):
            steps = say(loader, chosen).cost.decoder_steps
        assert f"piper_tts.decoder.onnx.steps={steps} " in caplog.text
        role_of = {id(engine): role for role, engine in chosen.engines.items()}
        return chosen.decode_function, tuple(role_of[id(each)] for each in chosen.engines_used)

    assert run("offline", **PAIR, window="b64.onnx") == ("offline", ("main",))
    assert run("streaming", main="b64.onnx") == ("stateful", ("main",))
    assert run("streaming", **PAIR) == ("stateful", ("first", "main"))
    assert run("streaming", **PAIR, window="b64.onnx") == ("window", ("window",))
    assert re.search(r"\.group=64 .*first_group=16 .*window_group=64 .*compute_ms=\d", caplog.text)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_aliased_window_costs_nothing_and_gives_the_same_bytes(
    loader, model, contexts, spelling
):
    pair = route(model, "streaming", **PAIR)
    say(loader, pair)
    price = loader.estimated_bytes
    loader.unload(pair)
    aliased = route(model, "streaming", **PAIR, window=spelling or model.with_name("b64.onnx"))

    pcm = say(loader, aliased).pcm

    assert loader.estimated_bytes == price
    assert sorted(contexts.open) == ["b16.onnx", "b64.onnx"]
    assert pcm == say(new_loader(), route(model, "streaming", **PAIR, window="b64.onnx")).pcm


def test_a_copy_is_loaded_and_priced_again(loader, model, contexts):
    shutil.copy(model.with_name("b64.onnx"), model.with_name("copy.onnx"))
    say(loader, route(model, **PAIR))
    price, copied = loader.estimated_bytes, route(model, **PAIR, window="copy.onnx")

    say(loader, copied)

    assert loader.estimated_bytes == price + copied.engines["main"].host_bytes
    assert sorted(contexts.open) == ["b16.onnx", "b64.onnx", "copy.onnx"]


def test_plans_share_a_context_until_the_last_is_unloaded(loader, model, contexts):
    one, other = route(model, main="b64.onnx"), route(model, main="b16.onnx", first="symlink.onnx")
    say(loader, one)
    say(loader, other)
    assert sorted(contexts.open) == ["b16.onnx", "b64.onnx"]

    loader.unload(one)
    assert sorted(contexts.open) == ["b16.onnx", "b64.onnx"]
    loader.unload(other)
    assert (contexts.open, loader.estimated_bytes) == ([], 0)


@pytest.mark.parametrize("replace", [shutil.copy, shutil.move])
def test_a_file_replaced_on_disk_is_a_new_engine(loader, model, contexts, replace):
    old = route(model, main="b64.onnx")
    steps = say(loader, old).cost.decoder_steps

    replace(model.with_name("b16.onnx"), model.with_name("b64.onnx"))

    new = route(model, main="b64.onnx")
    assert new.engine_digests != old.engine_digests
    assert say(loader, new).cost.decoder_steps > steps
    assert (contexts.open, loader.loaded()) == (["b64.onnx"], [new])


def test_a_file_replaced_after_it_was_priced_is_not_loaded(loader, model, contexts):
    priced = route(model, main="b64.onnx")
    shutil.move(model.with_name("b16.onnx"), model.with_name("b64.onnx"))
    with pytest.raises(ModelError, match="changed while it was being loaded"):
        say(loader, priced)
    assert (contexts.open, loader.estimated_bytes) == ([], 0)


def test_a_copy_of_a_loaded_model_keeps_using_what_is_loaded(loader, model, tiny_model):
    """The two have one digest, so their routes are equal though their files are not."""
    other = route(tiny_model, main=model.with_name("b16.onnx"))
    pcm = say(loader, route(model), verify="none").pcm
    say(loader, route(tiny_model), verify="all")

    loader.unload(other)

    assert say(loader, route(tiny_model)).pcm == pcm


def test_an_onnx_engine_may_take_its_cache_in_another_shape_and_type(loader, model):
    step = onnx.load(model.with_name("b16.onnx"))
    graph, make_node = step.graph, onnx.helper.make_node
    cache = graph.input.pop()
    shape = [1, cache.type.tensor_type.shape.dim[0].dim_value]
    graph.input.append(
        onnx.helper.make_tensor_value_info("cache_in", onnx.TensorProto.DOUBLE, shape)
    )
    for node in graph.node:
        node.input[:] = ["flat" if name == "cache_in" else name for name in node.input]
    graph.node.insert(0, make_node("Cast", ["cache_in"], ["single"], to=onnx.TensorProto.FLOAT))
    graph.node.insert(1, make_node("Squeeze", ["single"], ["flat"]))
    onnx.save(step, model.with_name("other.onnx"))

    other = say(loader, route(model, main="other.onnx"))

    assert other.pcm == say(loader, route(model, main="b16.onnx")).pcm


class TestAnEngineThatDoesNotFit:
    def test_a_missing_file_even_in_a_role_that_the_mode_does_not_run(self, model):
        with pytest.raises(ModelError, match=f"^cannot open model {model.parent}/gone.onnx$"):
            route(model, "offline", main="b64.onnx", window="gone.onnx")

    def test_the_home_of_a_user_who_does_not_exist(self, model):
        with pytest.raises(ModelError, match=r"^cannot open model .*~engines/b64\.onnx$"):
            route(model, main="~engines/b64.onnx")

    def test_a_folder(self, model):
        with pytest.raises(ModelError, match="sub: it is not a file"):
            route(model, main="sub")

    def test_garbage(self, model):
        model.with_name("junk.onnx").write_bytes(b"RKNN" * 100)
        with pytest.raises(ModelError, match=r"junk\.onnx: it is not an ONNX graph"):
            route(model, main="junk.onnx")

    def test_the_voice_itself(self, model):
        with pytest.raises(ModelError, match="is not a step graph for this voice: it takes input,"):
            route(model, main=model)

    def test_audio_cpps_window_graph(self, model):
        graph = """<ir_version: 8, opset_import: ["": 15]>
            window (float[1, 192, 93] z, float[1, 1, 93] y_mask) => (float[1, 192, 93] audio) {
                audio = Mul(z, y_mask)
            }"""
        onnx.save(onnx.parser.parse_model(graph), model.with_name("theirs.onnx"))
        with pytest.raises(ModelError, match=r"from audio\.cpp .* `speechqueue convert`"):
            route(model, main="theirs.onnx")

    def test_a_voice_of_other_sizes(self, model, step_file):
        wider = step_file(make_tiny_voice(model.parent, name="wider", channels=12), 16)
        with pytest.raises(ModelError, match=r"^the first engine .* does not fit this voice"):
            route(model, main="b64.onnx", first=wider)

    def test_a_voice_of_the_same_sizes_and_other_weights(self, model):
        twin = make_tiny_voice(model.parent, name="twin", seed=1)
        with pytest.raises(ModelError, match="was built from other weights"):
            route(twin, main="b64.onnx")

    def test_a_window_too_small_is_refused_with_the_b_that_would_do(self, model):
        assert route(model, "streaming", 39, **PAIR, window="b64.onnx")
        with pytest.raises(ModelError, match=r"has B=64, .* it needs B=65 or more"):
            route(model, "streaming", 40, **PAIR, window="b64.onnx")

    def test_a_plan_for_the_other_family(self, model):
        plan = parse_plan({"speech_decoder": {"impl": "onnx", "artifacts": PAIR}})
        with pytest.raises(ModelError, match=r"are for 'speech_decoder', but .* is piper_tts"):
            open_route(Model(str(model)), plan, "offline", 12)
