"""The real client of the Hugging Face hub, against a server of the test's own."""

import itertools
import time
from types import SimpleNamespace

import huggingface_hub.constants
import pytest

from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families import describe_model, open_weights
from speechqueue.speech.files import hub as files_hub
from speechqueue.speech.files.hub import fetch
from speechqueue.speech.memory.parts import LoadOptions
from support import qwen
from support.hub import serve_hub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serve_hub(monkeypatch, tmp_path) as server:
        server.commit({"a": b"old a", "deep/b": b"old b"})
        yield server


def test_files_stay_usable_offline_after_another_came_from_a_newer_commit(hub):
    fetch("some/model", ["a"])
    hub.commit({"a": b"new a", "deep/b": b"new b"})
    assert (fetch("some/model", ["deep/b"]) / "deep/b").read_text() == "new b"

    hub.refusal = 403, {}

    assert (fetch("some/model", ["a"]) / "a").read_text() == "old a"


def test_a_commit_during_the_download_does_not_mix_two_versions(hub):
    hub.on_request = lambda name: name == "a" and hub.commit({"a": b"new a", "deep/b": b"new b"})

    folder = fetch("some/model", ["deep/b", "a"])

    assert [(folder / name).read_text() for name in ("a", "deep/b")] == ["old a", "old b"]


def test_qwen_loads_though_the_hub_moved_on_after_its_config_was_read(hub):
    folder, model = qwen.checkpoint(), Model("some/model")
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    hub.commit(files)
    describe_model(model)
    hub.commit(files)

    weights = open_weights(model)

    assert all(file.path.is_relative_to(weights.folder) for file in weights.files)
    weights.decoder().load(LoadOptions()).close()


@pytest.mark.parametrize(
    ("status", "headers", "reason"),
    [
        (401, {"X-Error-Code": "GatedRepo"}, "it is gated; accept its terms .* HF_TOKEN"),
        (401, {"X-Error-Code": "RepoNotFound"}, "the Hugging Face hub has no such model"),
        (404, {"X-Error-Code": "EntryNotFound"}, "it has no such file"),
        (403, {"X-Error-Message": "Blocked by the proxy"}, "403 Forbidden: Blocked by the proxy"),
    ],
)
def test_a_refusal_is_told_by_its_cause(hub, status, headers, reason):
    hub.refusal = status, headers
    with pytest.raises(ModelError, match=f"^cannot download a from some/model: {reason}"):
        fetch("some/model", ["a"])


def test_offline_mode_is_not_blamed_on_the_connection(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE is set"):
        fetch("some/model", ["a"])


def test_an_unreachable_hub_is_named_with_the_way_round_and_is_then_left_alone(hub, monkeypatch):
    clock, asked = itertools.count(1000), []

    def hang_up(name):
        asked.append(name)
        raise ConnectionAbortedError

    hub.commit({"a": b"a"})
    hub.on_request, hub.handle_error = hang_up, lambda *_: None
    monkeypatch.setattr(files_hub, "_outage", files_hub._outage)
    monkeypatch.setattr(files_hub, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)

    for _ in range(3):
        asked.clear()
        with pytest.raises(ModelError, match=r"hub is unreachable .* `speechqueue publish`"):
            fetch("some/model", ["a"])
    assert asked == []

    clock, hub.on_request = itertools.count(2000), asked.append
    assert (fetch("some/model", ["a"]) / "a").read_bytes() == b"a"
