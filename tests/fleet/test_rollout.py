"""Three workers that have only the two URLs, while engines come and go in the middle of a batch."""

import os
import signal

import numpy as np

import speechqueue
from support.fleet import Cable, ask, rigged
from support.publishing import make_engine
from support.services import eventually

NAMES = "one", "two", "three"
JOBS = 600


def test_no_job_is_lost_and_no_bad_clip_is_stored(cli, fleet, postgresql, tiny_model, tmp_path):
    url, cable = os.environ["SPEECHQUEUE_DATABASE_URL"], Cable(postgresql, 4 * 2**20)
    texts = [f"This is job {n}. It has two sentences." for n in range(JOBS)]
    hurry, client = tmp_path / "hurry", speechqueue.Client()

    def start(name):
        env = rigged(slow_until=hurry) | {
            "SPEECHQUEUE_CACHE_DIR": str(tmp_path / name),
            "SPEECHQUEUE_DATABASE_URL": cable.reroute(url) if name == "three" else url,
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_CACHE": str(tmp_path / "no-hub"),
        }
        return cli.start("worker", "--name", name, "--slots", 1, env=env)

    def publish(**kind):
        engine = make_engine(tiny_model, tmp_path / "engine.onnx", **kind)
        return client.publish(tiny_model, plan="npu", main=engine)

    def wait_until_all_store(version):
        since = ask(url, "SELECT now()")[0][0]
        query = """
            SELECT DISTINCT worker FROM segment_results WHERE plan_version = %s AND started_at > %s
        """
        eventually(lambda: len(ask(url, query, version, since)) == 3, seconds=240)

    def states_of(version):
        live = (worker for worker in client.status().workers if worker.state == "live")
        return [plan.state for worker in live for plan in worker.plans if plan.version == version]

    publish(size=40)
    client.submit(texts, voice="tiny", batch="b", verify="none")
    workers = {name: start(name) for name in NAMES}
    wait_until_all_store(1)

    large = publish(size=48, padding_bytes=24 * 2**20)
    part = tmp_path / f"three/published/files/{large.files[0].digest}.part"
    eventually(lambda: part.exists() and part.stat().st_size > 2**21)
    os.killpg(workers["three"].pid, signal.SIGKILL)
    workers["three"].wait()
    assert part.stat().st_size < large.size_bytes
    start("three")
    wait_until_all_store(2)

    broken = publish(size=56, broken=True)
    eventually(lambda: states_of(3) == ["failed"] * 3, seconds=240)
    wait_until_all_store(2)

    assert client.roll_back("tiny", "npu") == [broken]
    assert client.roll_back("tiny", "npu") == [large]
    wait_until_all_store(1)
    assert states_of(1) == ["chosen"] * 3
    assert not client.status("b").batches[0].finished

    hurry.touch()
    assert client.wait("b", timeout=240).done == JOBS
    assert ask(url, "SELECT DISTINCT plan_version FROM clips ORDER BY 1") == [(1,), (2,)]

    client.publish("tiny", plan="cpu", built_in=True)
    client.submit(texts, voice="tiny", plan="cpu", batch="plain")
    assert client.wait("plain", timeout=240).done == JOBS
    for row in client.results("b"):
        ours, plain = (client.samples(batch, row.id).astype(int) for batch in ("b", "plain"))
        assert np.abs(ours - plain).max() <= 1
    client.close()
    cable.close()
