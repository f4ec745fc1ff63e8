import pytest

from speechqueue.speech.memory import usage
from speechqueue.speech.memory.parts import MIB
from speechqueue.workers.config import VoiceConfig
from speechqueue.workers.doctor.voices import check_voice
from support import qwen
from support.speech import new_loader, route


@pytest.mark.parametrize("family", ["piper", "qwen"])
def test_a_plans_price_is_the_one_that_a_slot_is_admitted_at(family, tiny_model, monkeypatch):
    model = tiny_model if family == "piper" else qwen.checkpoint()
    monkeypatch.setattr(usage, "rss_bytes", lambda: 100 * MIB)

    [check] = check_voice("v", VoiceConfig(model=str(model)), 0)

    loader = new_loader()
    loader.load(route(model), verify=True)
    assert check.detail == f"default, about {loader.estimated_bytes // MIB} MiB a slot"


def test_a_ledger_that_cannot_be_written_is_a_failed_check(tiny_model, monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_LEDGER_DIR", str(tmp_path / "missing"))
    [check] = check_voice("v", VoiceConfig(model=str(tiny_model)), 0)
    assert check.status == "failed"
    assert "set SPEECHQUEUE_LEDGER_DIR" in check.detail
