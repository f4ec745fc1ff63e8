"""A stand-in for `systemctl`, where systemd is not running: `systemctl.py ROOT ARGUMENTS`.

It reads the unit and its drop-ins under ROOT, and starts their command with their user, groups and
environment. It makes no sandbox and restarts nothing. ROOT/run holds the service's id and its log.
"""

import os
import pwd
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path


def read_unit(path):
    """Each key's values. An empty one resets the list."""
    values = {}
    for file in [path, *sorted(path.parent.glob(f"{path.name}.d/*.conf"))]:
        for key, value in re.findall(r"(?m)^(\w+)=(.*)", file.read_text()):
            values[key] = [*values.get(key, []), value] if value else []
    return values


def read_environment(unit):
    lines = [*unit["Environment"], *Path(*unit["EnvironmentFile"]).read_text().splitlines()]
    environment = {"PATH": "/usr/bin:/bin"}
    for name, value in re.findall(r"(?m)^(\w+)=(.*)", "\n".join(lines)):
        quoted = value.startswith('"')
        environment[name] = re.sub(r'\\(["\\$`])', r"\1", value[1:-1]) if quoted else value
    return environment


def expand(command, environment):
    """`${NAME}` is one word, and `$NAME` any number."""
    for word in shlex.split(command):
        if word.startswith("${"):
            yield environment.get(word[2:-1], "")
        elif word.startswith("$"):
            yield from shlex.split(environment.get(word[1:], ""))
        else:
            yield word


class Service:
    def __init__(self, root, name):
        self.root, self.unit = root, root / "etc/systemd/system" / name
        self.pid_file, self.enabled = root / "run/service.pid", root / "run/service.enabled"

    def is_active(self):
        try:
            status = Path(f"/proc/{self.pid_file.read_text()}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return False
        return "(zombie)" not in status

    def start(self):
        if self.is_active():
            return
        unit = read_unit(self.unit)
        environment = read_environment(unit)
        command = list(expand(*unit["ExecStart"], environment))
        if "User" in unit and self.root == Path("/"):
            user = pwd.getpwnam(*unit["User"])
            environment["HOME"] = user.pw_dir
            become = f"setpriv --reuid {user.pw_uid} --regid {user.pw_gid} --init-groups"
            command = [*become.split(), *command]
        with (self.root / "run/service.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                command, env=environment, cwd="/", start_new_session=True, **streams
            )
        self.pid_file.write_text(str(process.pid))

    def stop(self):
        if self.is_active():
            os.kill(int(self.pid_file.read_text()), signal.SIGTERM)
        while self.is_active():
            time.sleep(0.01)
        self.pid_file.unlink(missing_ok=True)

    def is_enabled(self):
        return self.enabled.exists()

    def enable(self):
        self.enabled.touch()

    def disable(self):
        self.enabled.unlink(missing_ok=True)


if __name__ == "__main__":
    root, verb, *names = (word for word in sys.argv[1:] if word != "--quiet")
    if verb != "daemon-reload":
        sys.exit(getattr(Service(Path(root), *names), verb.replace("-", "_"))() is False)
