"""A Hugging Face hub on loopback, with the two requests that a download makes."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}
        self.refusal = None
        """A status and headers to answer every request with."""
        self.on_request = lambda name: None

    def commit(self, files):
        """Make these files, by name, the whole of every repository."""
        self.commits[f"{len(self.commits):040x}"] = files


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        revision, name = self.path.partition("/resolve/")[2].split("/", 1)
        hub.on_request(name)
        commit = max(hub.commits) if revision == "main" else revision
        body = hub.commits[commit].get(name, b"")
        status, headers = 200, {"ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": commit}
        if hub.refusal or not body:
            status, headers = hub.refusal or (404, {"X-Error-Code": "EntryNotFound"})
        self.send_response(status)
        for header in {**headers, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@contextmanager
def serve_hub(monkeypatch, cache):
    """The hub's client asks only this server, and starts with an empty cache."""
    from huggingface_hub import constants

    with Hub() as hub:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            yield hub
        finally:
            hub.shutdown()
