"""deploy/install-board.sh, and the `speechqueue` command that it installs."""

import hashlib
import os
import pty
import re
import shutil
import subprocess
import termios
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from support.fresh_image import REPOSITORY, UNIT, library
from support.services import eventually, find_program

URLS = {
    "SPEECHQUEUE_DATABASE_URL": "postgresql://speechqueue:sesame$1%40\"'`@head/speechqueue",
    "SPEECHQUEUE_BROKER_URL": "redis://:sesame&2@head:6379/0",
}
SETTINGS = "etc/speechqueue.env"
RUNTIME = "usr/lib/librknnrt.so"


def lines(settings):
    return "".join(f"{name}={value}\n" for name, value in settings.items())


def mode(path):
    return path.stat().st_mode & 0o7777


def join(image, *arguments, settings=URLS, **options):
    secrets = image.write("board.env", lines(settings))
    return image.install("--secrets", secrets, *arguments, **options)


def last_command(image):
    return image.calls("speechqueue")[-1]


@pytest.fixture
def board(image):
    """A fleet's board, whose checkout has changed since the install."""
    join(image, "--name", "board1")
    image.write("checkout/jobs/version.py", "2")
    return image


def test_a_fresh_image_becomes_a_worker_and_no_secret_shows(image):
    output = join(image, "--name", "board1", SPEECHQUEUE_CONFIG="/root/own.toml")

    assert (image.service.is_active(), image.service.is_enabled()) == (True, True)
    assert image.calls("speechqueue") == ["doctor", "worker --name board1"]
    for command in ("doctor", "worker"):
        environment = image.environment(command)
        assert environment.items() >= URLS.items()
        assert environment["XDG_CACHE_HOME"] == str(image / "var/cache/speechqueue")
        assert "SPEECHQUEUE_CONFIG" not in environment
    assert image.calls("setpriv")[-1].startswith("--reuid speechqueue --regid speechqueue")
    assert image.calls("pip")[0].endswith("[rknn]")
    assert mode(image / SETTINGS) == 0o600
    assert "sesame" not in output + (image / "calls").read_text()
    assert list((image / "var/tmp").iterdir()) == []


def test_another_run_upgrades_the_code_and_keeps_the_rest(board):
    before = board.installed_files()
    board.install()
    after = board.installed_files()
    board.install()

    assert [key for key in before if before[key] != after[key]] == ["release"]
    assert board.installed_files() == after
    assert list((board / "opt/speechqueue/releases").iterdir()) == [after["release"]]
    assert [len(board.calls(name)) for name in ("pip", "useradd", "apt-get")] == [2, 1, 2]
    assert board.calls("speechqueue") == ["doctor", "worker --name board1"] * 3


def test_a_failed_build_leaves_the_service_alone(board):
    before, pid = board.installed_files(), board.service.pid_file.read_text()
    board.write("pip-fails", "")

    assert "could not install" in board.install("--name", "other", code=1)

    assert (board.installed_files(), board.service.pid_file.read_text()) == (before, pid)
    assert list((board / "opt/speechqueue/releases").iterdir()) == [before["release"]]


def test_a_service_that_does_not_start_is_rolled_back(board):
    before = board.installed_files()
    board.write("serve-fails", "")
    runtime = board.write("other.so", library() + b"other")

    assert "journalctl" in board.install("--single", "--runtime", runtime, code=1)

    assert board.installed_files() == before
    assert mode(board / SETTINGS) == 0o600
    eventually(lambda: last_command(board) == "worker --name board1")
    assert (board.service.is_active(), board.service.is_enabled()) == (True, True)


def test_doctors_faults_fail_the_script_but_not_the_service(image):
    image.write("doctor-fails", "")
    assert "doctor found" in join(image, code=1)
    assert image.service.is_active()


def test_settings_that_do_not_work_leave_the_service_alone(board, postgresql, broker):
    good = dict(zip(URLS, [postgresql.new_database(), broker.url], strict=True))
    board.write("checks-settings", "")
    join(board, settings=good)
    before, pid = board.installed_files(), board.service.pid_file.read_text()

    for name, value, message in [
        ("SPEECHQUEUE_BROKER_URL", f"redis://:sesame@127.0.0.1:{broker.port}/0", "broker"),
        ("SPEECHQUEUE_DATABASE_URL", good["SPEECHQUEUE_DATABASE_URL"] + "_typo", "does not exist"),
        ("SPEECHQUEUE_CONFIG", board / "missing.toml", "cannot read the configuration"),
    ]:
        output = join(board, settings={name: value}, code=1)
        assert message in output
        assert not re.search("sesame|Traceback", output)
    assert (board.installed_files(), board.service.pid_file.read_text()) == (before, pid)


def test_a_board_that_was_set_up_by_hand_loses_nothing(image):
    settings = URLS | {"SPEECHQUEUE_CONFIG": "/opt/speechqueue/board.toml"}
    image.write(SETTINGS, lines(settings))
    image.write(f"etc/systemd/system/{UNIT}", "[Service]\nDynamicUser=yes\n")
    image.write("opt/speechqueue/bin/speechqueue", "old")
    config = image.write("opt/speechqueue/board.toml", "slots = 2")
    image.write("var/cache/private/speechqueue/huggingface/voice", "weights")
    (cache := image / "var/cache/speechqueue").symlink_to("private/speechqueue")

    image.install()

    assert image.environment("worker").items() >= settings.items()
    assert last_command(image) == "worker"  # A name in the configuration still counts.
    assert config.read_text() == "slots = 2"
    assert (cache.is_symlink(), (cache / "huggingface/voice").read_text()) == (False, "weights")
    assert image.calls("chown") == [f"-R speechqueue: {cache}/"]
    assert (image / "opt/speechqueue/bin").samefile(image / "opt/speechqueue/current/bin")
    kept = {path.name: mode(path) for path in (image / "var/backups/speechqueue").iterdir()}
    assert kept == {"speechqueue.env": 0o600, UNIT: 0o644}


def test_the_urls_can_be_typed_unseen(image):
    keyboard, terminal = pty.openpty()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(image.install, stdin=terminal)
        eventually(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
        os.write(keyboard, "".join(f"{url}\n" for url in URLS.values()).encode())
        assert "sesame" not in running.result()
    os.close(keyboard)
    os.close(terminal)
    assert image.environment("worker").items() >= URLS.items()


def test_a_board_changes_modes_with_one_service_and_keeps_its_own_queue(board):
    worker = board.service.pid_file.read_text()
    output = board.install("--single")
    single = board.environment("serve")
    database = board / "var/lib/speechqueue/speechqueue.db"

    assert last_command(board) == "serve --worker --host 0.0.0.0 --name board1"
    assert board.service.pid_file.read_text() != worker
    assert list((board / "etc/systemd/system").glob("*.service")) == [board.service.unit]
    assert single["SPEECHQUEUE_DATABASE_URL"] == f"sqlite:///{database}"
    assert "SPEECHQUEUE_BROKER_URL" not in single
    assert re.fullmatch("[0-9a-f]{48}", token := single["SPEECHQUEUE_TOKEN"])
    assert token not in output + (board / "calls").read_text()
    assert (mode(database), mode(database.parent)) == (0o660, 0o2770)

    database.write_text("jobs")
    join(board, settings={"SERVICE_OPTIONS": "--port 80"})
    assert last_command(board).endswith("--host 0.0.0.0 --name board1 --port 80")
    assert board.environment("serve")["SPEECHQUEUE_TOKEN"] == token

    assert "SPEECHQUEUE_DATABASE_URL is missing" in board.install("--fleet", code=1)
    join(board, settings=URLS | {"SERVICE_OPTIONS": ""})
    assert (last_command(board), database.read_text()) == ("worker --name board1", "jobs")


def test_the_command_runs_doctor_as_the_service_and_the_rest_as_its_caller(board):
    command = partial(board.run, board / "usr/local/bin/speechqueue", SUDO_USER="owner")
    command("submit", "a $b; c.txt")
    command("doctor", "--json")

    program = board / "opt/speechqueue/current/bin/speechqueue"
    assert board.calls("setpriv")[-2:] == [
        f"--reuid owner --regid 1000 --groups 1000,990,44 {program} submit a $b; c.txt",
        f"--reuid speechqueue --regid speechqueue --init-groups {program} doctor --json",
    ]
    expected = URLS | {"HOME": "/home/owner", "PWD": str(board.root)}
    assert board.environment("submit").items() >= expected.items()
    assert "XDG_CACHE_HOME" not in board.environment("submit")


@pytest.mark.parametrize(
    ("program", "answer", "message"),
    [
        ("id", "1000", "run this as root"),
        ("dpkg", "armhf", "this system is armhf"),
        ("python3", "Python 3.10.12", "this image has Python 3.10.12"),
        ("python3", "Python 3.13.5", "this image has Python 3.13.5"),
        ("readlink", "drivers/rocket", "no rknpu driver"),
    ],
)
def test_an_unfit_image_is_refused_untouched(image, program, answer, message):
    image.set_program(program, f"echo {answer}")
    before = image.installed_files()
    assert message in join(image, code=1)
    assert (image.installed_files(), image.calls("apt-get")) == (before, [])


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 1, "SPEECHQUEUE_DATABASE_URL is missing"),
        (["--secrets"], 1, "needs a value"),
        (["--secrets", "missing.env"], 1, "cannot read missing.env"),
        (["--secrets", "redis://:sesame@head"], 1, "takes a file"),
        (["redis://:sesame@head"], 2, "Usage"),
        (["--name", "two words"], 1, "--name takes"),
        (["--single", "--fleet"], 1, "choose one"),
        (["--single", "--secrets", "board.env"], 1, "keeps its own queue"),
    ],
)
def test_a_mistake_is_explained_before_any_change(image, arguments, code, message):
    image.write("board.env", lines(URLS))
    output = image.install(*arguments, code=code)
    assert (message in output, "sesame" in output, image.calls("apt-get")) == (True, False, [])


@pytest.mark.parametrize(
    ("device", "group", "has_rule"), [("npu 660", "npu", False), ("root 600", "render", True)]
)
def test_the_service_can_open_the_npu_without_joining_roots_group(image, device, group, has_rule):
    shutil.rmtree(image / "sys/class/drm")
    image.write("dev/rknpu", "")
    image.set_program("stat", f"echo {device}")
    join(image)
    joined = {name for call in image.calls("usermod") for name in call.split()[2].split(",")}
    assert joined == {"video", "render", group}
    assert (image / "etc/udev/rules.d/99-speechqueue.rules").exists() == has_rule


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"<html>", "is not a library for aarch64"),
        (library(machine=0x3E), "is not a library for aarch64"),
        (library("none"), "is not Rockchip's runtime"),
        (library("2.3.20"), "is version 2.3.20, not 2.3.2"),
    ],
)
def test_a_wrong_runtime_is_refused(image, contents, message):
    assert message in join(image, "--runtime", image.write("given.so", contents), code=1)
    assert (image / RUNTIME).read_bytes() == library()


def test_an_old_runtime_is_kept_and_replaced_by_a_download_with_the_right_checksum(image):
    image.write(RUNTIME, library("1.4.0"))
    handler = partial(SimpleHTTPRequestHandler, directory=image / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        script = image.checkout / "deploy/install-board.sh"
        text = re.sub(
            r"https://\S+", f"http://127.0.0.1:{server.server_port}/lib", script.read_text()
        )
        script.write_text(re.sub("[0-9a-f]{64}", hashlib.sha256(library()).hexdigest(), text))

        assert "cannot download" in join(image, code=1)
        image.write("served/lib", library()[:-1])
        assert "wrong checksum" in join(image, code=1)
        assert (image / RUNTIME).read_bytes() == library("1.4.0")
        image.write("served/lib", library())
        join(image)
        server.shutdown()

    assert ((image / RUNTIME).read_bytes(), mode(image / RUNTIME)) == (library(), 0o644)
    assert (image / "var/backups/speechqueue/librknnrt.so").read_bytes() == library("1.4.0")


def test_systemd_accepts_the_installed_unit(board):
    command = [find_program("systemd-analyze"), "verify", "--recursive-errors=no"]
    done = subprocess.run([*command, board.service.unit], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_scripts_pass_shellcheck():
    scripts = [*REPOSITORY.glob("deploy/**/*.sh"), REPOSITORY / "deploy/board/speechqueue"]
    command = [find_program("shellcheck"), *(path.relative_to(REPOSITORY) for path in scripts)]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
