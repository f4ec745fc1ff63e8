import pytest

from speechqueue.speech.memory import usage
from speechqueue.speech.memory.parts import MIB
from support import qwen
from support.doctor import check_voice
from support.speech import new_loader, route


@pytest.mark.parametrize("family", ["piper", "qwen"])
def test_a_plans_price_is_the_one_that_a_slot_is_admitted_at(family, tiny_model, monkeypatch):
    model = tiny_model if family == "piper" else qwen.checkpoint()
    monkeypatch.setattr(usage, "rss_bytes", lambda: 100 * MIB)

    [check] = check_voice(model)

    loader = new_loader()
    loader.load(route(model), verify=True)
    assert check.detail == f"default, about {loader.estimated_bytes // MIB} MiB a slot"


def test_a_ledger_that_cannot_be_written_is_a_failed_check(tiny_model, monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_LEDGER_DIR", str(tmp_path / "missing"))
    [check] = check_voice(tiny_model)
    assert check.status == "failed"
    assert "set SPEECHQUEUE_LEDGER_DIR" in check.detail


def test_an_engine_that_hangs_is_a_reported_failure(tiny_model, monkeypatch, tmp_path):
    route(tiny_model).weights.write_step_graph(16, tmp_path / "b16.onnx")
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes\n"
        "from speechqueue.speech.engines.onnx_runtime import OnnxContext\n"
        "OnnxContext.run = lambda *_: ctypes.PyDLL(None).pause()\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    plan = {"decoder": {"impl": "onnx", "artifacts": {"main": str(tmp_path / "b16.onnx")}}}

    _, check = check_voice(tiny_model, stall_seconds=3, stuck=plan)

    assert check.status == "failed"
    assert "b16.onnx did not run: it hung, and was stopped after 3 s" in check.detail
