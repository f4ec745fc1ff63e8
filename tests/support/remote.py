"""Reaching the queue through a server, as a producer on another machine does."""

import os
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

TOKEN = "sesame-0123456789"


def remote_environment(url, folder, **more):
    """A producer's, which knows of no database, and has a home in which one would show."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("SPEECHQUEUE_", "XDG_"))}
    (folder / "home").mkdir(exist_ok=True)
    own = {"HOME": str(folder / "home"), "SPEECHQUEUE_URL": url, "SPEECHQUEUE_TOKEN": TOKEN}
    return kept | own | more


@contextmanager
def working(worker):
    """Keep a `HandWorker` rendering in a thread."""
    stop = threading.Event()

    def work():
        while not stop.wait(0.02):
            worker.drain()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield worker
    finally:
        stop.set()
        thread.join()


class FlakyLink:
    """A loopback port that leads to a server, and breaks connections as it is told to."""

    def __init__(self, url):
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.loses_answer_to = None
        """The next request that holds these bytes reaches the server, but its answer is lost."""
        self.bytes_per_connection = None
        """Each connection breaks once it has brought that much to the client."""
        self.received_bytes = self.breaks = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        is_doomed, brought = threading.Event(), 0

        def send():
            with suppress(OSError):
                while data := client.recv(1 << 16):
                    if self.loses_answer_to and self.loses_answer_to in data:
                        self.loses_answer_to = None
                        is_doomed.set()
                    server.sendall(data)
                server.shutdown(socket.SHUT_RDWR)

        address = "127.0.0.1", self._port
        with suppress(OSError), client, socket.create_connection(address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=send, daemon=True).start()
            while data := server.recv(1 << 13):
                brought += len(data)
                if is_doomed.is_set() or brought > (self.bytes_per_connection or brought):
                    self.breaks += 1
                    break
                self.received_bytes += len(data)
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)
