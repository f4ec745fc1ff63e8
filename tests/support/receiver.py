"""An application's endpoint on loopback, which verifies events with the scheme's own library."""

import base64
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
URL_SECRET = "open-sesame"


class Call(NamedTuple):
    id: str
    event: dict
    answer: object
    headers: dict
    body: bytes


class Receiver(ThreadingHTTPServer):
    """Answers with `answer`: a status, or `hang`, `drip`, `close`, `babble` or `endless`.

    Until `listen`, its port is its own, but refuses connections.
    """

    def __init__(self, answer=204, listening=True):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.answer, self.calls, self.closed = answer, [], threading.Event()
        self.socket.bind(self.server_address)
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/hook?key={URL_SECRET}"
        self._thread = threading.Thread(target=self.serve_forever, args=[0.02], daemon=True)
        if listening:
            self.listen()

    def listen(self):
        self.socket.listen(socket.SOMAXCONN)
        self._thread.start()

    @property
    def accepted(self):
        return [call for call in self.calls if call.answer == 204]

    def __exit__(self, *_):
        self.closed.set()
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, answer, headers = self.server, self.server.answer, dict(self.headers)
        body = self.rfile.read(int(self.headers["content-length"]))
        event = Webhook(SECRET).verify(body, headers)
        receiver.calls.append(Call(headers["webhook-id"], event, answer, headers, body))
        with suppress(ConnectionError):
            self._answer(answer)

    def _answer(self, answer):
        if isinstance(answer, int):
            self.send_response(answer)
            self.send_header("Location", self.server.url)
            self.end_headers()
        elif answer == "hang":
            self.server.closed.wait()
        elif answer == "babble":
            self.wfile.write(f"{self.path} is not for you\r\n\r\n".encode())
        elif answer in ("drip", "endless"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + (b"X: " if answer == "drip" else b"\r\n"))
            while not self.server.closed.wait(0.05):
                self.wfile.write(b"x")

    def log_message(self, *_):
        pass
