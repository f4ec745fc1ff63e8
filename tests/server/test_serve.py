"""`speechqueue serve` as a process."""

import os
import shutil
import signal
import socket
import subprocess
import zipfile
from pathlib import Path

import psutil
import soundfile

from support.server import Site, start_server

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_script_with_only_curl_submits_a_batch_to_a_fleet_and_downloads_it(
    cli, fleet, tiny_config, monkeypatch, tmp_path
):
    monkeypatch.setenv("SPEECHQUEUE_TOKEN", "sesame")
    server = start_server(cli, "--worker", "--slots", 1)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/curl").symlink_to(shutil.which("curl"))
    environment = {"SPEECHQUEUE_URL": server.url, "SPEECHQUEUE_TOKEN": "sesame"}

    subprocess.run(
        [EXAMPLES / "curl.sh", EXAMPLES / "prompts.csv", "demo", "-F", "voice=tiny"],
        env={**environment, "PATH": str(tmp_path / "bin")},
        cwd=tmp_path,
        check=True,
        timeout=120,
    )

    with zipfile.ZipFile(tmp_path / "demo.zip") as archive:
        *sounds, table = archive.namelist()
        assert table == "results.csv"
        assert len(sounds) == len((EXAMPLES / "prompts.csv").read_text().splitlines()) - 1
        assert all(soundfile.info(archive.extract(n, tmp_path)).duration > 0.1 for n in sounds)

    family = psutil.Process(server.pid).children(recursive=True)
    server.send_signal(signal.SIGTERM)
    assert server.wait(60) == 0
    assert not [p for p in psutil.wait_procs(family, 30)[1] if p.status() != psutil.STATUS_ZOMBIE]
    assert "Traceback" not in server.log.read_text()


def test_the_server_ends_with_its_worker(cli, tiny_config):
    server = start_server(cli, "--worker", "--slots", 1, "--alias", "alloy=nobody")
    with Site(server.url) as site:
        assert [worker["state"] for worker in site.json("/v1/workers")] == ["live"]
        answer = site.post("/v1/audio/speech", json={"input": "Hi.", "voice": "alloy"})
        assert "unknown voice 'nobody'" in answer.text

    [worker] = psutil.Process(server.pid).children()
    os.kill(worker.pid, signal.SIGKILL)

    assert server.wait(60) == 1
    assert "worker has ended" in server.log.read_text()


def test_mistakes_get_one_message(cli):
    assert "set SPEECHQUEUE_TOKEN" in cli("serve", "--host", "0.0.0.0", code=2).stderr
    assert "alloy=narrator" in cli("serve", "--alias", "alloy", code=2).stderr
    assert "needs --worker" in cli("serve", "--slots", 2, code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in cli("serve", "--port", taken.getsockname()[1], code=2).stderr
