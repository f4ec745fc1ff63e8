"""`convert`'s options, its files, and what a failure leaves behind."""

import re
import shutil
from pathlib import Path

import onnx
import pytest

from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.speech.conversion import environment
from speechqueue.speech.conversion.toolkit import Simulator
from speechqueue.speech.engines.rknn_file import read_header
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.converting import ConvertOptions, convert_voice
from support.piper_voice import make_tiny_voice


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def step_graph(tiny_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "step.onnx"
    convert(tiny_model, codes_lengths=[16], output=path)
    return path


def convert(voice, **options):
    return convert_voice(str(voice), WorkerConfig(), ConvertOptions(**options), lambda stage: None)


def files():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ({"skip_rknn": True}, ["tiny-b64.onnx"]),
        ({"skip_rknn": True, "output": Path("x.rknn")}, ["x.onnx"]),
        ({"output": Path("new/x.v2.onnx"), "codes_lengths": [1]}, ["new", "new/x.v2.onnx"]),
    ],
)
def test_the_step_graph_alone_needs_no_compiler(tiny_model, monkeypatch, options, written):
    monkeypatch.setenv(environment.PYTHON_VARIABLE, "/nowhere/python")

    conversion = convert(tiny_model, **options)

    assert sorted(files()) == written
    assert conversion.builds[0].result.graph_snr_db >= 90
    main = str(Path(written[-1]).absolute())
    assert conversion.plan == {"decoder": {"impl": "onnx", "artifacts": {"main": main}}}


def test_a_given_graph_is_compiled_for_another_chip_and_left_alone(tiny_model, step_graph):
    before = step_graph.read_bytes()

    conversion = convert(tiny_model, onnx=step_graph, target="rk3566")

    assert list(files()) == ["tiny-b16.rknn"]
    assert step_graph.read_bytes() == before
    assert read_header(Path("tiny-b16.rknn")).target == "rk3566"
    assert conversion.builds[0].result.simulator_snr_db >= 45
    assert conversion.plan["decoder"]["impl"] == "rknn"
    [warning] = conversion.report()["warnings"]
    assert re.match(r"on rk3566, the CPU runs \d+ of the engine's \d+ ops \(Reshape", warning)


def test_an_older_step_graph_is_replaced(tiny_model, step_graph):
    shutil.copy(step_graph, "x.onnx")
    convert(tiny_model, output=Path("x.onnx"), codes_lengths=[8])
    assert files()["x.onnx"] != step_graph.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "rk3399"}, "--target rk3399 is not one of .*rk3588"),
        ({"output": Path("x.bin")}, r"must end in \.onnx or \.rknn"),
        ({"onnx": Path("step.onnx"), "skip_rknn": True}, "no --skip-rknn"),
        ({"codes_lengths": [8, 16]}, "give one --codes-length"),
        ({"onnx": Path("step.onnx"), "codes_lengths": [8]}, "a step of 16 frames"),
        ({"onnx": Path("gone.onnx")}, r"cannot open model .*gone\.onnx"),
        ({"onnx": Path("voice.onnx")}, "is not a step graph for this voice"),
        ({"output": Path("voice.rknn")}, r"voice\.onnx is being converted and would be lost"),
        ({"output": Path("other.rknn")}, r"other\.onnx is not a step graph and would be lost"),
        ({"output": Path("folder.rknn")}, "it is a folder"),
        ({"output": Path("voice.onnx/x.rknn")}, r"cannot use voice\.onnx"),
    ],
)
def test_a_mistake_is_named_and_touches_no_file(step_graph, options, message):
    shutil.copy(step_graph, "step.onnx")
    shutil.copy(make_tiny_voice(".", name="voice"), "other.onnx")
    Path("folder.rknn").mkdir()
    before = files()

    with pytest.raises(InputError, match=message):
        convert("voice.onnx", **options)

    assert files() == before


def test_a_graph_of_another_voice_is_refused(step_graph):
    with pytest.raises(InputError, match="built from other weights"):
        convert(make_tiny_voice(".", seed=1), onnx=step_graph)


class TestAFailure:
    @pytest.fixture(autouse=True)
    def leaves_the_old_files_and_nothing_else(self, folder, step_graph):
        shutil.copy(step_graph, "x.onnx")
        Path("x.rknn").write_text("an older engine")
        before = files()
        yield
        assert files() == before

    def fails(self, voice, message, **options):
        with pytest.raises(SpeechQueueError, match=message) as raised:
            convert(voice, output=Path("x.rknn"), **options)
        assert not isinstance(raised.value, InputError)

    def edited(self, step_graph, tmp_path_factory, edit):
        model, path = onnx.load(step_graph), tmp_path_factory.mktemp("edited") / "step.onnx"
        edit(model.graph.node)
        onnx.save(model, path)
        return path

    def test_with_no_compiler_set_up(self, tiny_model, monkeypatch, tmp_path):
        monkeypatch.delenv(environment.PYTHON_VARIABLE, raising=False)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        self.fails(tiny_model, "run `speechqueue convert --setup`")

    def test_of_a_voice_with_no_step_graph(self, tmp_path_factory):
        voice = make_tiny_voice(tmp_path_factory.mktemp("odd"), activation="Sigmoid")
        self.fails(voice, "has no step graph")

    def test_in_the_lint(self, tiny_model, step_graph, tmp_path_factory):
        graph = self.edited(step_graph, tmp_path_factory, lambda nodes: nodes[0].ClearField("name"))
        self.fails(tiny_model, "would fail on a board: the compiler needs a name", onnx=graph)

    def test_against_the_whole_decode(self, tiny_model, step_graph, tmp_path_factory):
        def bend(nodes):
            next(node for node in nodes if node.op_type == "LeakyRelu").attribute[0].f = 0.2

        graph = self.edited(step_graph, tmp_path_factory, bend)
        self.fails(tiny_model, "the step graph reaches .* below the floor of 80 dB", onnx=graph)

    def test_of_a_compiler_that_aborts_half_way(self, tiny_model, monkeypatch, tmp_path_factory):
        python = tmp_path_factory.mktemp("compiler") / "python"
        python.write_text('#!/bin/bash\necho half > "${@: -1}"; ulimit -c 0; kill -ABRT $$\n')
        python.chmod(0o755)
        monkeypatch.setenv(environment.PYTHON_VARIABLE, str(python))
        self.fails(tiny_model, "compiler failed: it was ended by SIGABRT")

    def test_by_a_register_overflow(self, tiny_model):
        prime = 1021  # Its columns cannot be folded into rows that fit.
        self.fails(
            tiny_model, r"\d REGTASK lines?: .* smaller --codes-length", codes_lengths=[prime]
        )

    def test_in_a_simulator_that_loses_the_cache(self, tiny_model, monkeypatch):
        run = Simulator.run
        monkeypatch.setattr(Simulator, "run", lambda self, x: run(self, [*x[:-1], 0 * x[-1]]))
        self.fails(tiny_model, "in the simulator, the engine reaches", codes_lengths=[16])
