"""The worker that a command starts for itself."""

import psutil
import pytest

import speechqueue
from speechqueue.workers.local import head_start


@pytest.fixture
def workers():
    """The children that this process has gained since the test began."""
    before = set(psutil.Process().children())
    return lambda: [child.pid for child in set(psutil.Process().children()) - before]


def test_a_render_takes_the_process_that_had_a_head_start(tiny_config, workers):
    seen = set()
    with head_start(), speechqueue.Client() as client:
        [early] = workers()
        report = client.render("Hello.", voice="tiny", on_progress=lambda _: seen.update(workers()))

    assert (report.status.done, seen, workers()) == (1, {early}, [])


def test_a_process_that_nobody_takes_is_ended(workers):
    with head_start():
        [early] = workers()
    assert not psutil.pid_exists(early)


def test_with_a_broker_no_process_is_started(monkeypatch, workers):
    monkeypatch.setenv("SPEECHQUEUE_BROKER_URL", "redis://127.0.0.1:1/0")
    with head_start():
        assert workers() == []
