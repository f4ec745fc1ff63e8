"""Which compiled engines a plan may name, by the label that each carries."""

import re
import shlex
from contextlib import closing

import pytest

from speechqueue.domain.voices import Model
from speechqueue.speech.conversion import toolkit
from speechqueue.speech.engines import rknn
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families import open_weights
from speechqueue.speech.plan import Plan
from speechqueue.speech.route import open_route
from support.emulated_board import EmulatedBoard
from support.piper_voice import make_tiny_voice

RELEASED_LABEL = "speechqueue.decoder_digest={}"


@pytest.fixture(autouse=True)
def board(tmp_path_factory, monkeypatch):
    with closing(EmulatedBoard(tmp_path_factory.mktemp("board"))) as board:
        monkeypatch.setattr(rknn, "open_engine", board.open_engine)
        yield


@pytest.fixture
def model(tmp_path):
    return Model(str(make_tiny_voice(tmp_path / "Sailor's voices")))


def compile_with_label(model, label):
    weights = open_weights(model)
    graph, engine = weights.folder / "b 5.onnx", weights.folder / "b 5.rknn"
    weights.write_step_graph(5, graph)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toolkit, "make_label", label.format)
        with toolkit.compile_graph(graph, engine, "rk3566", weights.layout.decoder_digest):
            return engine


def open_main(model, path):
    return open_route(model, Plan("rknn", main=str(path)), "offline", 12).engines["main"]


def test_an_engine_with_no_record_is_refused_with_the_command_that_rebuilds_it(cli, model):
    path = compile_with_label(model, RELEASED_LABEL)

    with pytest.raises(ModelError, match="from an older speechqueue") as refusal:
        open_main(model, path)

    arguments = shlex.split(re.search("`speechqueue (.*)`", str(refusal.value))[1])
    options = ["--codes-length", "5", "--target", "rk3566", "--output", str(path)]
    assert arguments == ["convert", model.source, *options]
    cli(*arguments)
    assert open_main(model, path).target == "rk3566"


def test_another_converters_engine_needs_no_record(model):
    assert open_main(model, compile_with_label(model, "")).decoder_digest is None
