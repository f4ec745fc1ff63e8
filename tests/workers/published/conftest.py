import pytest
from huggingface_hub import constants

import speechqueue
from support.publishing import make_engine, own_host


@pytest.fixture(autouse=True)
def copies_folder(monkeypatch, tmp_path):
    return own_host(monkeypatch, tmp_path / "cache")


@pytest.fixture
def no_hub(monkeypatch, tmp_path):
    """Call it to turn the hub off, and to hide what has been downloaded."""

    def turn_off():
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "no-hub"))

    return turn_off


@pytest.fixture
def client(request, isolated_queue):
    """On SQLite, or on both databases if the test asks for `database_url`."""
    if "database_url" in request.fixturenames:
        request.getfixturevalue("database_url")
    with speechqueue.Client() as client:
        yield client


@pytest.fixture(scope="session")
def engines(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")
    kinds = {
        "b8": {"size": 8},
        "b48": {"size": 48},
        "b64": {"size": 64},
        "broken": {"size": 64, "broken": True},
        "fp16": {"size": 56, "fp16": True},
        "large": {"size": 60, "padding_bytes": 5 * 2**20},
    }
    return {
        name: make_engine(tiny_model, folder / f"{name}.onnx", **k) for name, k in kinds.items()
    }
