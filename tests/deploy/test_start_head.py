"""deploy/start-head.sh, with a stand-in for Docker, and the folder that it packs for boards."""

import io
import re
import shlex
import shutil
import subprocess
import tarfile

import pytest
import yaml

from support.fresh_image import REPOSITORY
from support.services import find_program

ADDRESS = "192.0.2.10"


def start(image, *arguments, **options):
    return image.run(image.checkout / "deploy/start-head.sh", *arguments, **options)


def read_env(image):
    return dict(re.findall(r"(?m)^(\w+)=(.*)", (image.checkout / ".env").read_text()))


def test_a_board_that_follows_the_printed_commands_reaches_composes_servers(image):
    output = start(image, ADDRESS)
    assert image.calls("docker")[-1] == "compose up --detach --build --wait"
    kit, env = image.checkout / "speechqueue-board", image.checkout / ".env"
    assert [path.stat().st_mode & 0o777 for path in (env, kit / "board.env")] == [0o600] * 2
    assert not re.search("[0-9a-f]{48}", output + (image / "calls").read_text())

    copy, install = (shlex.split(line) for line in output.splitlines()[-2:])
    assert copy == ["scp", "-r", f"owner@{ADDRESS}:{kit}", "."]
    shutil.move(kit, image.root)
    image.run(*install[1:])

    command = [find_program("docker-compose"), "--env-file", env, "config"]
    config = subprocess.check_output(command, cwd=REPOSITORY, env={"PATH": "/usr/bin"})
    services = yaml.safe_load(config)["services"]
    for name, variable in [("postgres", "DATABASE_URL"), ("redis", "BROKER_URL")]:
        inside = services["worker"]["environment"][f"SPEECHQUEUE_{variable}"]
        outside = image.environment("worker")[f"SPEECHQUEUE_{variable}"]
        assert outside == inside.replace(f"@{name}:", f"@{ADDRESS}:")
        assert ADDRESS in str(services[name]["ports"])


def test_another_run_keeps_the_passwords_and_the_owners_lines(image):
    image.write("checkout/.env", "# Mine.\nPOSTGRES_PASSWORD=sesame\nWEB_ADDRESS=0.0.0.0")
    start(image, ADDRESS)
    first = read_env(image)
    start(image)
    assert read_env(image) == first
    assert first.items() >= {"POSTGRES_PASSWORD": "sesame", "WEB_ADDRESS": "0.0.0.0"}.items()

    start(image, "192.0.2.11")
    assert read_env(image) == first | {"QUEUE_ADDRESS": "192.0.2.11"}
    assert (image.checkout / ".env").read_text().startswith("# Mine.\n")
    assert "sesame@192.0.2.11:" in (image.checkout / "speechqueue-board/board.env").read_text()


@pytest.mark.parametrize("arguments", [[], ["head"], ["127.0.0.1"], ["0.0.0.0"], ["192.0.2.256"]])
def test_an_address_that_boards_cannot_use_is_refused(image, arguments):
    assert "IPv4 address" in start(image, *arguments, code=1)
    assert not (image.checkout / ".env").exists()


def test_boards_get_the_source_and_nothing_else_of_the_checkout():
    packed = subprocess.check_output(REPOSITORY / "deploy/pack-source.sh")
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        names = archive.getnames()
    linked = {path.name for path in (REPOSITORY / "speechqueue").iterdir() if path.is_symlink()}
    expected = {"LICENSE", "README.md", "pyproject.toml", "speechqueue", *linked}
    assert {name.split("/")[0] for name in names} == expected
    assert not [name for name in names if "__pycache__" in name]
