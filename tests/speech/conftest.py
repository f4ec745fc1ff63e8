from functools import cache

import pytest

from speechqueue.speech.engines import onnx_runtime
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.memory import usage
from support.piper_voice import make_tiny_voice
from support.speech import new_loader, route


@pytest.fixture
def loader():
    return new_loader()


@pytest.fixture(scope="session")
def choir_model(tmp_path_factory):
    return make_tiny_voice(tmp_path_factory.mktemp("choir"), speakers=3, channels=16, espeak=True)


@pytest.fixture(scope="session")
def step_file(tmp_path_factory):
    """The path of a voice's step graph with a given B. Tests must not change the file."""

    @cache
    def write(model, size):
        path = tmp_path_factory.mktemp("engine") / f"b{size}.onnx"
        route(model).weights.write_step_graph(size, path)
        return path

    return write


@pytest.fixture
def contexts(monkeypatch):
    """Watches the `onnx` engine: `open` names the files loaded, and `spoil` alters their audio."""

    class Watched(Session):
        open = []  # noqa: RUF012
        spoil = staticmethod(lambda audio: audio)

        def __init__(self, path, threads, **options):
            super().__init__(path, threads, **options)
            self._name = path.name
            Watched.open.append(self._name)

        def run(self, inputs):
            audio, cache = super().run(inputs)
            return Watched.spoil(audio), cache

        def close(self):
            Watched.open.remove(self._name)

    monkeypatch.setattr(onnx_runtime, "Session", Watched)
    return Watched


@pytest.fixture
def host(monkeypatch, tmp_path):
    """A /proc and a ledger of the test's own. Call it with the host's available bytes."""
    proc = tmp_path / "proc"
    (proc / "self").mkdir(parents=True)
    (proc / "self/mountinfo").write_text("")
    monkeypatch.setattr(usage, "PROC", proc)
    monkeypatch.setenv("SPEECHQUEUE_LEDGER_DIR", str(tmp_path))

    def set_available(count):
        (proc / "meminfo").write_text(f"MemFree: 1 kB\nMemAvailable: {int(count) // 1024} kB\n")

    set_available(2**36)
    return set_available
