"""A real PgBouncer on a free loopback port, in front of a test's PostgreSQL."""

import shutil
import signal
import socket

from support.services import Server, eventually, find_program


class PgBouncer(Server):
    crash_signal = signal.SIGKILL

    def __init__(self, postgresql, **settings):
        super().__init__()
        self._postgresql = postgresql
        if postgresql.user:
            shutil.chown(self.folder, **postgresql.user)
        settings |= {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        settings |= {"auth_type": "trust", "auth_file": "users"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgresql.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))
        (self.folder / "users").write_text('"postgres" "sesame"\n')

    def start(self):
        program = shutil.which("pgbouncer", path="/usr/sbin") or find_program("pgbouncer")
        self._launch([program, "pgbouncer.ini"], **self._postgresql.user)
        eventually(self._is_listening, ignoring=ConnectionError)

    def new_database(self):
        return self._postgresql.new_database().replace(
            f":{self._postgresql.port}/", f":{self.port}/"
        )

    def _is_listening(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True
