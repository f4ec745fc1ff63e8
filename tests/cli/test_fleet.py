"""Workers on Redis and PostgreSQL, driven from the command line."""

import signal

import speechqueue
from support.services import eventually


def live_workers(client):
    return [worker for worker in client.status().workers if worker.state == "live"]


def test_two_workers_share_a_batch_and_stop_on_sigterm(cli, fleet, tiny_config, tmp_path):
    workers = [cli.start("worker", "--name", name, "--slots", 1) for name in ("one", "two")]
    (tmp_path / "rows.csv").write_text("".join(f"r{n}|This is row {n}.\n" for n in range(1500)))
    with speechqueue.Client() as client:
        eventually(lambda: len(live_workers(client)) == 2)

        cli("render", "rows.csv", "--voice", "tiny", "--out", "out")

        assert len(list(tmp_path.glob("out/*.wav"))) == 1500
        assert {(r.state, r.attempts) for r in client.results()} == {("done", 1)}
        assert [group.name for group in client.groups("worker")] == ["one", "two"]
        for worker in workers:
            worker.send_signal(signal.SIGTERM)
            assert worker.wait(30) == 0
            assert "Traceback" not in worker.log.read_text()
        assert [worker.state for worker in client.status().workers] == ["stopped", "stopped"]


def test_render_gives_up_on_a_job_that_every_worker_refuses(cli, fleet, tiny_config):
    cli.start("worker", "--name", "small", "--slots", 1, "--min-free-memory-mb", 99_999_999)
    with speechqueue.Client() as client:
        eventually(lambda: live_workers(client))

        said = cli("render", "--text", "Hi.", "--voice", "tiny", "--out", "out", code=1).stderr

        assert "1 job cannot run: on small: " in said
        assert "headroom exceeds available host memory" in said
        assert [(row.state, row.attempts) for row in client.results()] == [("queued", 0)]
