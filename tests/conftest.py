import os
import signal

import pytest
from hypothesis import HealthCheck, settings

import speechqueue
from support.commands import Cli
from support.kokoro import make_folder
from support.piper_voice import make_tiny_voice
from support.services import PostgreSQL, Redis

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the commands that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def isolated_host(tmp_path_factory):
    """The run builds its own graphs, and its guards do not see the user's workers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SPEECHQUEUE_LEDGER_DIR", str(tmp_path_factory.mktemp("ledger")))
        yield


@pytest.fixture(autouse=True)
def isolated_queue(monkeypatch, tmp_path):
    """No test sees the user's own queue, broker or configuration."""
    for name in ("BROKER_URL", "CONFIG", "LEASE_SECONDS", "RETRY_SECONDS", "TOKEN", "URL"):
        monkeypatch.delenv(f"SPEECHQUEUE_{name}", raising=False)
    for name in ("WEBHOOKS", "WEBHOOK_SECRET", "EXPIRE_SPEECH"):
        monkeypatch.delenv(f"SPEECHQUEUE_{name}", raising=False)
    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", f"sqlite:///{tmp_path}/queue.db")


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, monkeypatch, isolated_queue):
    """An empty database of each kind, which is also the environment's."""
    if request.param == "postgresql":
        monkeypatch.setenv(
            "SPEECHQUEUE_DATABASE_URL", request.getfixturevalue("postgresql").new_database()
        )
    return os.environ["SPEECHQUEUE_DATABASE_URL"]


@pytest.fixture
def client(database_url):
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def broker(monkeypatch, isolated_queue):
    """A Redis server of the test's own, which is also the environment's."""
    with Redis() as server:
        monkeypatch.setenv("SPEECHQUEUE_BROKER_URL", server.url)
        yield server


@pytest.fixture
def fleet(monkeypatch, postgresql, broker):
    """The environment names PostgreSQL and Redis."""
    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", postgresql.new_database())


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return make_tiny_voice(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def kokoro_model(tmp_path_factory):
    """A folder with the real Kokoro and all its speakers. Tests must not change it."""
    return make_folder(tmp_path_factory.mktemp("kokoro"))


@pytest.fixture
def tiny_config(monkeypatch, tmp_path, tiny_model, isolated_queue):
    """The environment's configuration serves the quick voice `tiny`, with the plan `cpu`."""
    path = tmp_path / "worker.toml"
    path.write_text(f'[voices.tiny]\nmodel = "{tiny_model}"\nplans.cpu = {{}}\n')
    monkeypatch.setenv("SPEECHQUEUE_CONFIG", str(path))
    return path


@pytest.fixture
def cli(tmp_path):
    runner = Cli(tmp_path)
    yield runner
    runner.close()
