import psutil
import pytest

import speechqueue
from support.fleet import rigged
from support.services import eventually


@pytest.fixture
def client(fleet, tiny_config):
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def start_worker(cli, client, tmp_path):
    """Start a real worker whose segments obey their first word, and wait until it is live."""

    def start(name="board", *flags, slots=1, **stand_ins):
        env = rigged(folder=tmp_path, **stand_ins)
        process = cli.start("worker", "--name", name, "--slots", slots, *flags, env=env)

        def is_live():
            assert process.poll() is None, process.log.read_text()
            fleet = client.status().workers
            return any(w.name == name and w.state == "live" and w.slots for w in fleet)

        eventually(is_live)
        return process

    return start


@pytest.fixture
def begun(tmp_path):
    """The text of each segment that a worker has begun to render, in order."""
    (log := tmp_path / "begun").touch()
    return lambda: log.read_text().splitlines()


@pytest.fixture
def busy_worker(client, start_worker, begun):
    """A worker and its one slot, which is held in the middle of a segment."""
    worker = start_worker()
    client.submit("Hold on.", voice="tiny")
    eventually(begun)
    [slot] = psutil.Process(worker.pid).children()
    return worker, slot


@pytest.fixture
def let_go(tmp_path):
    """End every segment that begins with "Hold"."""
    return (tmp_path / "go").touch
