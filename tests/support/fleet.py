"""Real workers with stand-ins for what goes wrong on boards, and a network that can be cut."""

import os
import selectors
import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import psycopg


def rigged(**stand_ins):
    """The environment for a worker with stand-ins, which rigging/sitecustomize.py puts in place.

    folder    segments may crash, hang, glitch or hold their slot; `begun` there lists them all
    seconds   each segment takes that much longer
    slow_until  each takes half a second longer, until that file is there
    bundle    a slot claims that many segments at once, whatever its pace
    host      the worker takes all others for other hosts', so only a lease tells that they died
    board     its sensors are read under that folder
    clock     SIGURG sets its clock an hour off
    traps     a file in that folder, `slot` or `worker`, freezes the next one to come by
    unfenced  its results commit without a current token
    """
    variables = {f"RIG_{name.upper()}": str(value) for name, value in stand_ins.items() if value}
    return os.environ | variables | {"PYTHONPATH": str(Path(__file__).with_name("rigging"))}


def rows(count, word="Row"):
    return [f"{word} number {n}." for n in range(count)]


def ask(url, query, *values):
    """The rows of one statement on PostgreSQL, or on SQLite in PostgreSQL's words."""
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)) as db:
            db.create_function("now", 0, lambda: f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}")
            return db.execute(query.replace("%s", "?"), values).fetchall()
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(query, values or None)
        return cursor.fetchall() if cursor.description else []


class Cable:
    """A loopback port that leads to a server's, until it is cut or falls silent."""

    def __init__(self, server, bytes_per_second=None):
        self._server, self._bytes_per_second = server, bytes_per_second
        self._listener = socket.create_server(("127.0.0.1", 0))
        if bytes_per_second:  # As on a real link, what is not yet sent stays with the sender.
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 14)
        self.port = self._listener.getsockname()[1]
        self._is_cut = self.is_silent = False
        self._last_words = None
        self._closed = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def reroute(self, url):
        return url.replace(f":{self._server.port}/", f":{self.port}/")

    def cut(self):
        """Each connection breaks in place of its next reply, so a commit may land unconfirmed."""
        self._is_cut = True

    def silence(self, after=None):
        """Drop all bytes and keep the sockets open: at once, or once those bytes have gone by.

        The server does not even learn that a client has closed its connection meanwhile.
        """
        self._last_words, self.is_silent = after, not after

    def mend(self):
        self._is_cut = self.is_silent = False

    def close(self):
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._server.port)) as server,
            selectors.DefaultSelector() as selector,
        ):
            for source, sink in ((client, server), (server, client)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            while True:
                for key, _ in selector.select():
                    data = key.fileobj.recv(1 << 16)
                    if not data and self.is_silent:
                        self._closed.wait()
                    if not data or (self._is_cut and key.fileobj is server):
                        return
                    if not self.is_silent:
                        self._pass_on(data, key.data)

    def _pass_on(self, data, sink):
        if self._last_words and self._last_words in data:
            self.silence()
        if self._bytes_per_second:
            time.sleep(len(data) / self._bytes_per_second)
        sink.sendall(data)
