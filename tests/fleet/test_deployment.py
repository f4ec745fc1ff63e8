"""The compose file, with no Docker engine: its rules, and its commands run directly."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
import yaml

import speechqueue
from support.services import eventually, find_program, free_port

ROOT = Path(__file__).parents[2]
SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "SPEECHQUEUE_TOKEN")


def compose(folder, **variables):
    (folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
    profiles = "--profile", "board", "--profile", "flower"
    return subprocess.run(
        [find_program("docker-compose"), "--env-file", folder / ".env", *profiles, "config"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def passwords():
    return {name: secrets.token_hex(16) for name in SECRETS}


@pytest.fixture(scope="module")
def services(tmp_path_factory, passwords):
    done = compose(tmp_path_factory.mktemp("compose"), **passwords)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout.replace("$$", "$"))["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_password(tmp_path, passwords, missing):
    done = compose(tmp_path, **passwords | {missing: ""})
    assert (done.returncode != 0, "set it in .env" in done.stderr) == (True, True)


def test_every_service_is_checked_restarted_and_on_loopback(services):
    assert set(services) == {"postgres", "redis", "server", "worker", "board", "flower"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert service["restart"] == "unless-stopped"
        assert all("127.0.0.1" in str(port) for port in service.get("ports", ()))
        assert not service.get("privileged")


@pytest.mark.parametrize("exists", [False, True])
def test_a_board_takes_a_configuration_only_if_there_is_one(services, tmp_path, exists):
    config, (*shell, path) = tmp_path / "board.toml", services["board"]["command"][:4]
    if exists:
        config.touch()

    done = subprocess.run([*shell, config, "env"], capture_output=True, text=True, check=True)

    assert path == "/models/board.toml"
    assert "SPEECHQUEUE_CONFIG" not in services["board"]["environment"]
    assert (f"SPEECHQUEUE_CONFIG={config}" in done.stdout.splitlines()) == exists


def test_the_services_commands_make_a_working_fleet_that_shows_no_password(
    services, passwords, postgresql, tiny_config, tmp_path
):
    database = postgresql.new_database()
    ports = {"5432": postgresql.port} | {port: free_port() for port in ("6379", "8000", "5555")}
    local = {
        "0.0.0.0": "127.0.0.1",
        "@postgres:": "@127.0.0.1:",
        "@redis:": "@127.0.0.1:",
        "//speechqueue:": "//postgres:",
        "5432/speechqueue": f"{postgresql.port}/{database.rpartition('/')[2]}",
        "/ledger": str(tmp_path),
    }
    text = json.dumps(services).replace("/models/board.toml", str(tiny_config))
    for there, here in local.items():
        text = text.replace(there, here)
    services = json.loads(re.sub(r"\b(5432|6379|8000|5555)\b", lambda m: str(ports[m[0]]), text))
    services["redis"]["command"] += ["--bind", "127.0.0.1", "--port", str(ports["6379"])]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def start(name, command, **options):
        env = os.environ | services[name]["environment"] | {"PATH": path}
        return subprocess.Popen(command, env=env, cwd=tmp_path, start_new_session=True, **options)

    def is_healthy(name):
        return start(name, services[name]["healthcheck"]["test"][1:]).wait() == 0

    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "log").open("w"))
        for name in ("redis", "board", "worker", "server", "flower"):
            process = start(name, services[name]["command"], stdout=log, stderr=log)
            stack.callback(kill_group, process)
        queue = services["board"]["environment"]
        urls = queue["SPEECHQUEUE_DATABASE_URL"], queue["SPEECHQUEUE_BROKER_URL"]
        client = stack.enter_context(speechqueue.Client(*urls))
        eventually(lambda: len(client.status().workers) == 2, seconds=120)
        for name in services:
            eventually(lambda name=name: is_healthy(name), seconds=120)

        assert client.wait(client.submit("Hello.", voice="tiny").batch, timeout=60).done == 1

        flower = f"http://127.0.0.1:{ports['5555']}/api/workers?refresh=1"
        auth = "speechqueue", passwords["SPEECHQUEUE_TOKEN"]
        assert httpx.get(flower).status_code == 401

        def ask_flower():
            nodes = httpx.get(flower, auth=auth, timeout=60).json()
            return nodes if sum("conf" in node for node in nodes.values()) == 2 else None

        nodes = eventually(ask_flower)
        assert set(nodes) == {"speechqueue@cpu", "speechqueue@board"}
        assert nodes["speechqueue@cpu"]["conf"]["accept_content"] == ["json"]
        shown = f"{nodes} {client.status()} {(tmp_path / 'log').read_text()}"
        assert not [name for name, password in passwords.items() if password in shown]


def kill_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
