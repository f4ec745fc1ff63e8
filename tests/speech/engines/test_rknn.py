"""Our `rknn` engine on Rockchip's real aarch64 wheel, under qemu, with a stand-in librknnrt.so."""

import re
import weakref
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import pytest

from speechqueue.domain.voices import Model
from speechqueue.speech.conversion.step_check import StepCheck
from speechqueue.speech.conversion.toolkit import compile_graph
from speechqueue.speech.engines import rknn
from speechqueue.speech.engines.fitting import engine_part
from speechqueue.speech.errors import EngineCheckError, EngineRunError, ModelError
from speechqueue.speech.families import open_weights
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import LoadOptions
from speechqueue.speech.plan import Plan
from speechqueue.speech.rendering.loader import Loader
from speechqueue.speech.route import open_route
from speechqueue.workers.doctor import engines as doctor
from support.doctor import check_voice
from support.emulated_board import EmulatedBoard
from support.npu import REAL_VOICE, make_graph, real_conversion, tiny_conversion
from support.speech import saying


@pytest.fixture(scope="module")
def running_board(tmp_path_factory):
    with closing(EmulatedBoard(tmp_path_factory.mktemp("board"))) as board:
        yield board


@pytest.fixture
def board(running_board):
    running_board.reset()
    return running_board


@pytest.fixture(scope="module")
def tiny(running_board, tmp_path_factory):
    """A voice, and its engine's path on the board."""
    voice, engine = tiny_conversion(tmp_path_factory)
    return Model(str(voice)), running_board.install(engine)


@pytest.fixture
def engine(board, tiny):
    return board.open_engine(File.open(tiny[1]))


@pytest.fixture
def route(board, tiny, monkeypatch, tmp_path):
    monkeypatch.setattr(rknn, "open_engine", board.open_engine)
    model, path = tiny
    (tmp_path / "own.rknn").hardlink_to(path)  # Routes are remembered by their paths.
    return open_route(model, Plan("rknn", main=str(tmp_path / "own.rknn")), "offline", 12)


def ones(engine, dtype=np.float32):
    return [np.ones(tensor.shape, dtype) for tensor in engine.signature.inputs]


def test_a_real_voice_is_decoded_over_several_steps_with_the_carried_cache(board, tmp_path_factory):
    path, _ = real_conversion(tmp_path_factory)
    weights = open_weights(Model(REAL_VOICE))
    engine = board.open_engine(File.open(board.install(path)))

    with closing(engine_part(engine, weights.layout).load(LoadOptions())) as step:
        snr_db = StepCheck(weights, step.size).score(step, "fp16").snr_db

    assert 45 < snr_db < 90  # The stand-in rounds to fp16.
    assert engine.runtime_versions == {
        "rknn-toolkit-lite2": "2.3.2",
        "rknn-toolkit2": "2.3.2",
        "librknnrt": "2.3.2",
        "rknpu": "0.9.8",
    }


def test_the_real_wheel_is_loaded_and_leaves_logging_whole(board, engine):
    engine.load(LoadOptions()).close()

    process = board.ask("describe_process")
    assert process["machine"] == "aarch64"
    assert process["wheel"].endswith("rknn_runtime.cpython-311-aarch64-linux-gnu.so")
    assert process["level_names"] == (20, "ERROR")


def test_each_slot_has_a_context_of_its_own_on_one_core(board, route):
    for number in range(4):
        loader = Loader(number, 1, 0, lambda: None)
        loader.load(route, verify=False)
        loader.unload(route)
    assert board.calls == [
        call for mask in (1, 2, 4, 1) for call in ("init", f"cores {mask}", "destroy")
    ]


def test_outputs_outlive_the_next_run_and_float64_is_taken(engine):
    with closing(engine.load(LoadOptions())) as context:
        first, second = context.run(ones(engine)), context.run(ones(engine, np.float64))
    for one, other in zip(first, second, strict=True):
        assert np.isfinite(one).all()
        np.testing.assert_array_equal(one, other)


def test_integer_codes_go_in_unrounded(board, tmp_path):
    """Qwen3's frames are codes, and here they are a transposed view."""
    table = np.arange(4096.0)[:, None] % 64 + np.zeros(8)
    graph = make_graph("int64[1,2,3] codes", "float[1,2,3,8] y", "y = Gather(t, codes)", t=table)
    onnx.save(graph, tmp_path / "codes.onnx")
    with compile_graph(tmp_path / "codes.onnx", tmp_path / "codes.rknn", "rk3588", None):
        engine = board.open_engine(File.open(board.install(tmp_path / "codes.rknn")))
    codes = np.array([[0, 4095], [1, 2049], [2, 63]]).T[None]

    with closing(engine.load(LoadOptions())) as context:
        [rows] = context.run([codes])

    np.testing.assert_array_equal(rows, table[codes])


def test_an_input_of_the_wrong_size_is_an_error(engine):
    inputs = ones(engine)
    inputs[-1] = inputs[-1][:-1]
    with (
        closing(engine.load(LoadOptions())) as context,
        pytest.raises(EngineRunError, match="reshape"),
    ):
        context.run(inputs)


def test_a_garbage_file_never_reaches_the_runtime(board, tmp_path):
    (tmp_path / "noise.rknn").write_bytes(np.random.default_rng(0).bytes(4096))
    with pytest.raises(ModelError, match=r"cannot open model .*noise\.rknn: it is not an RKNN"):
        board.open_engine(File.open(tmp_path / "noise.rknn"))
    assert board.calls == []


def test_garbage_behind_a_sound_header_is_refused_at_load(board, tiny, tmp_path):
    data = bytearray(tiny[1].read_bytes())
    data[len(data) // 2] ^= 0xFF
    (tmp_path / "flipped.rknn").write_bytes(data)
    engine = board.open_engine(File.open(tmp_path / "flipped.rknn"))
    with pytest.raises(ModelError, match=r"flipped\.rknn .*MODEL_INVALID.*it is damaged"):
        engine.load(LoadOptions())


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        (-1, "RKNN_ERR_FAIL.*speechqueue doctor"),
        (-4, "4 GiB of addresses"),
        (-13, "convert --target"),
    ],
)
def test_a_failed_init_names_its_cause_and_the_fix(board, engine, code, advice):
    board.fail(f"init {code}")
    with pytest.raises(ModelError, match=f"cannot load the rk3588 engine .*{advice}"):
        engine.load(LoadOptions())


@pytest.mark.parametrize("call", ["set_cores", "query"])
def test_a_failure_after_init_releases_the_context(board, engine, call):
    board.fail(f"{call} -1")
    with pytest.raises(ModelError, match="cannot load the rk3588 engine"):
        engine.load(LoadOptions())
    assert (board.calls[0], board.calls[-1]) == ("init", "destroy")


@pytest.mark.parametrize("fault", ["query -1", "set_input -8", "run -2", "get_output -9"])
def test_a_failed_run_is_an_error_and_never_the_last_steps_audio(board, engine, fault):
    with closing(engine.load(LoadOptions())) as context:
        audio, _ = context.run(ones(engine))
        board.fail(fault)
        with pytest.raises(EngineRunError, match=r"the NPU failed to run .*tiny\.rknn"):
            context.run(ones(engine))
        board.fail("")
        np.testing.assert_array_equal(context.run(ones(engine))[0], audio)


class TestAHostWithoutTheRuntime:
    def test_the_missing_package_is_named(self, tiny):
        model, path = tiny
        with pytest.raises(ModelError, match=r"needs the package rknn-toolkit-lite2.*\[rknn\]"):
            open_route(model, Plan("rknn", main=str(path)), "offline", 12)

    def test_the_missing_library_is_named(self, board, tiny):
        library = board.root / "usr/lib/librknnrt.so"
        hidden = library.rename(library.with_suffix(".hidden"))
        try:
            with pytest.raises(ModelError, match=r"needs the library librknnrt\.so.*/usr/lib"):
                board.open_engine(File.open(tiny[1]))
        finally:
            hidden.rename(library)


@pytest.mark.parametrize(
    ("fault", "status", "detail"),
    [
        ("", "ok", r"B=40, fp16, .*on 3 NPU cores at once; .*librknnrt 2\.3\.2, rknpu 0\.9\.8"),
        ("noise", "failed", "on core 0 it reaches .* core 1 .* core 2 .* floor of 18 dB$"),
        ("noise 4", "failed", r"0\.9\.8; on core 2 it reaches [^;]*$"),
        ("run -2", "failed", "did not run: the NPU failed"),
    ],
)
def test_doctor_proves_or_disproves_an_engine(board, tiny, monkeypatch, fault, status, detail):
    monkeypatch.setattr(rknn, "open_engine", board.open_engine)
    monkeypatch.setattr(doctor, "run_in_child", lambda _, *given, **__: doctor.try_engine(*given))
    model, path = tiny
    plan = {"decoder": {"impl": "rknn", "artifacts": {"main": str(path)}}}
    board.fail(fault)

    _, check = check_voice(model.source, npu=plan)

    assert (check.name, check.status) == ("engine v/npu/main", status)
    assert re.search(detail, check.detail)
    assert board.calls[:6] == [call for mask in (1, 2, 4) for call in ("init", f"cores {mask}")]


class TestInASlot:
    @pytest.fixture
    def cpu_decoders(self, route, monkeypatch):
        """A weak reference to each CPU decoder that has been loaded."""
        loaded = []
        for name in ("decoder", "reference"):
            part = getattr(route.weights, name)()

            def load(slot, part=part):
                loaded.append(weakref.ref(step := part.load(slot)))
                return step

            monkeypatch.setattr(route.weights, name, partial(replace, part, load=load))
        return loaded

    @pytest.fixture
    def loader(self, route):
        loader = Loader(0, 1, 0, lambda: None)
        yield loader
        loader.unload(route)

    def render(self, pipeline, text, **options):
        [(_, outcome)] = pipeline.render([saying(text, **options)])
        return outcome

    def test_the_cpu_decoder_is_loaded_only_while_a_check_needs_it(
        self, route, loader, cpu_decoders
    ):
        pipeline = loader.load(route, verify=True)
        assert cpu_decoders == []

        assert (
            self.render(
                pipeline, "The first is checked, and has seams enough to judge by. " * 2
            ).fidelity.snr_db
            > 45
        )
        assert self.render(pipeline, "The second is not.").fidelity is None
        assert [decoder() for decoder in cpu_decoders] == [None]

        assert self.render(pipeline, "This one asks.", verify="all").fidelity.snr_db > 45
        assert [decoder() for decoder in cpu_decoders] == [None, None]

    def test_the_cpu_decoder_is_priced_if_a_check_may_need_it(self, route, loader):
        loader.load(route, verify=False)
        without_bytes = loader.estimated_bytes
        loader.load(route, verify=True)
        assert loader.estimated_bytes - without_bytes == route.weights.reference().host_bytes

    def test_an_npu_that_makes_noise_fails_its_first_segment(self, board, route, loader):
        board.fail("noise")
        outcome = self.render(loader.load(route, verify=True), "Is this speech?")
        assert isinstance(outcome, EngineCheckError)
        assert "below the fp16 floor" in str(outcome)
