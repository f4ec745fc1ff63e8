"""A board's fresh image in a folder, on which the scripts in deploy/ run without root.

The scripts are copied with their system paths moved into the folder, and the programs that would
change the host are stand-ins that note their calls. .ci/install-in-debian-root has the real ones.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support.npu import make_board
from support.services import eventually
from support.systemctl import Service

REPOSITORY = Path(__file__).parents[2]
UNIT = "speechqueue-worker.service"

_SYSTEM_PATH = re.compile(
    r"(?<![\w}])/(etc|opt|var|run|sys|dev/dri|dev/rknpu|usr/lib|usr/local|usr/bin)\b"
)
_NOTED = ("apt-get", "chgrp", "chown", "docker", "groupadd", "sync", "usermod")
_PROGRAMS = {
    "dpkg": "echo arm64",
    "dpkg-query": 'grep -q "^apt-get install .* $3" $root/calls && echo installed',
    "getent": "echo owner:x:1000:1000::/home/owner:/bin/bash",
    "id": """case $* in
        -u) echo 0 ;; -un) echo owner ;; *owner) echo 1000 ;; "-G "*) echo 990 44 ;;
        *) test -e $root/user ;; esac""",
    "install": """while (($#)); do [[ $1 == -[og] ]] && shift || kept+=("$1"); shift; done
        exec /usr/bin/install "${kept[@]}" """,
    "setpriv": 'while [[ $1 != /* ]]; do shift; done; exec "$@"',
    # It waits only until the service has settled down or failed.
    "sleep": "while grep -qs speechqueue /proc/$(<$root/run/service.pid)/cmdline; do :; done",
    "stat": "echo render 660",
    "systemctl": f'exec {sys.executable} -SP {Path(__file__).with_name("systemctl.py")} $root "$@"',
    "useradd": "touch $root/user",
    "python3": """[[ $1 == --version ]] && exec echo Python 3.11.2
        mkdir -p $4/bin && cp $root/usr/bin/{pip,python,speechqueue} $4/bin""",
    # A release's programs, which `python3 -m venv` copies.
    "pip": "[[ ! -e $root/pip-fails ]]",
    "python": f'[[ ! -e $root/checks-settings ]] || exec {sys.executable} "$@"',
    "speechqueue": """env -0 >$root/environment-$1
        [[ ! -e $root/$1-fails ]] || exit 1
        [[ $1 != worker && $1 != serve ]] || exec /bin/sleep 600""",
}


def library(version="2.3.2", machine=0xB7):
    """The start of an ELF shared object, by default for aarch64, with the runtime's banner."""
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + bytes([3, 0, machine, 0])
    return header + f"\0librknnrt version: {version} (stand-in)\0".encode()


class FreshImage:
    def __init__(self, root):
        self.root = make_board(root)
        self.checkout = root / "checkout"
        self.service = Service(root, UNIT)
        for folder in ("etc", "run", "usr/bin", "var/tmp"):
            (root / folder).mkdir(parents=True)
        self.write("calls", "")
        self.write("usr/lib/librknnrt.so", library())
        for name, body in (dict.fromkeys(_NOTED, "") | _PROGRAMS).items():
            self.set_program(name, body)
        self._copy_checkout()

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, contents):
        (file := self / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return file

    def set_program(self, name, body):
        opening = f'#!/bin/bash\nroot={shlex.quote(str(self.root))}\necho {name} "$@" >>$root/calls'
        self.write(f"usr/bin/{name}", f"{opening}\n{body}\n").chmod(0o755)

    def run(self, program, *arguments, code=0, stdin=subprocess.DEVNULL, **variables):
        """Run to the end, check the exit code, and return all that it printed."""
        done = subprocess.run(
            [program, *arguments],
            env={"PATH": f"{self / 'usr/bin'}:/usr/bin:/bin", "LANG": "C.UTF-8", **variables},
            cwd=self.root,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert done.returncode == code, done.stdout
        return done.stdout

    def install(self, *arguments, **options):
        return self.run(self.checkout / "deploy/install-board.sh", *arguments, **options)

    def calls(self, program):
        lines = (self / "calls").read_text().splitlines()
        return [line.partition(" ")[2] for line in lines if line.split()[0] == program]

    def environment(self, command):
        """What the last `speechqueue COMMAND` was given."""
        text = eventually((self / f"environment-{command}").read_text, ignoring=FileNotFoundError)
        return dict(entry.split("=", 1) for entry in text.split("\0")[:-1])

    def installed_files(self):
        """All that decides what the service runs."""
        paths = [*self.root.glob("etc/**/*"), *self.root.glob("usr/l*/**/*")]
        files = {path: path.read_bytes() for path in paths if path.is_file()}
        return files | {"release": (self / "opt/speechqueue/current").resolve()}

    def _copy_checkout(self):
        shutil.copytree(REPOSITORY / "deploy", self.checkout / "deploy")
        for path in self.checkout.rglob("*"):
            if path.is_file() and path.suffix != ".pyc":
                path.write_text(_SYSTEM_PATH.sub(rf"{self.root}/\1", path.read_text()))
        self.write("checkout/.dockerignore", "*\n!jobs\n")
        self.write("checkout/jobs/version.py", "1")
