"""Access control. It runs before the router, so a new route is protected by default."""

import hashlib
import hmac
import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechqueue.client.backends.http import protocol
from speechqueue.domain.errors import DatabaseError, InputError
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES
from speechqueue.server.errors import error_response, wants_page
from speechqueue.server.sessions import Sessions
from speechqueue.server.templating import render_page
from speechqueue.server.urls import routable

log = logging.getLogger(__name__)

_OPEN_PATHS = ("/healthz", "/sign-in")
_MB = 1 << 20
_BODY_BYTES = 16 * _MB
_BODY_BYTES_BY_PATH = {
    **dict.fromkeys(_OPEN_PATHS, _MB),
    **dict.fromkeys(
        ("/submit", "/v1/batches", "/v1/manifests", "/v1/voices"), MAX_SUBMISSION_BYTES
    ),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "media-src 'self' blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    """Who is let in. Rules that would leave the queue open to a network cannot be made."""

    address: str = "127.0.0.1"
    """Where the server listens."""
    token: str | None = field(default=None, repr=False)
    proxy_hosts: Collection[str] = ()
    """The names under which a proxy reaches a server on loopback."""

    def __post_init__(self) -> None:
        if self.token is None and (self.proxy_hosts or not is_loopback(self.address)):
            what = "--allow-host" if self.proxy_hosts else f"listening on {self.address!r}"
            raise InputError(
                f"{what} lets other machines in, so set SPEECHQUEUE_TOKEN to a secret, "
                "such as the output of `openssl rand -hex 24`"
            )
        if self.token and not all("!" <= character <= "~" for character in self.token):
            raise InputError("SPEECHQUEUE_TOKEN must be printable ASCII with no spaces")

    def is_token(self, offered: str) -> bool:
        return self.token is not None and _equal(offered, self.token)

    def knows_host(self, header: str) -> bool:
        """Check the Host header. On loopback, an unknown name is a DNS rebinding attempt."""
        if not is_loopback(self.address):
            return True
        try:
            host = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        return is_loopback(host) or host in map(str.lower, self.proxy_hosts)

    def admits(self, request: Request) -> bool:
        """Tell whether the request needs no session: it bears the token, or none is set."""
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return self.token is None or (scheme.lower() == "bearer" and self.is_token(bearer.strip()))


def _equal(offered: str, secret: str) -> bool:
    """Compare two strings in constant time, by their digests so that not even the length shows."""
    digests = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (offered, secret))
    return hmac.compare_digest(*digests)


class Gate:
    def __init__(self, app: ASGIApp, access: Access, sessions: Sessions) -> None:
        self._app, self._access, self._sessions = app, access, sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._add_headers(MutableHeaders(scope=message))
            await send(message)

        scope["path"] = routable(scope["raw_path"])
        request = Request(scope)
        request.state.admitted = False
        limit = _BODY_BYTES_BY_PATH.get(scope["path"], _BODY_BYTES)
        if scope["path"].startswith(f"{protocol.PREFIX}/"):
            limit = protocol.MAX_BODY_BYTES
        app = await self._refusal(request, limit) or self._app
        await app(scope, _limit_body(receive, limit), send_with_headers)

    def _add_headers(self, headers: MutableHeaders) -> None:
        # Back shows a stored page without asking for it again, also after signing out.
        may_store = self._access.token is None or "etag" in headers
        headers.setdefault("Cache-Control", "private, no-cache" if may_store else "no-store")
        for name, value in _HEADERS.items():
            headers.setdefault(name, value)

    async def _refusal(self, request: Request, limit: int) -> Response | None:
        path, query = request.scope["path"], request.scope["query_string"]
        if not self._access.knows_host(request.headers.get("host", "")):
            advice = "for a proxy's name, start it with --allow-host"
            return error_response(request, 421, f"this server answers only as localhost; {advice}")
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
            return error_response(request, 403, "another site may not send requests to this server")
        try:
            request.state.admitted = await self._admits(request)
        except DatabaseError as error:
            # The sender is not known to be signed in, so the reason is left to the log.
            log.warning("%s", error)
            if path not in _OPEN_PATHS:
                return error_response(request, 503, "cannot use the database; the log says why")
        if not request.state.admitted and path not in _OPEN_PATHS:
            return _ask_for_token(request)
        if int(request.headers.get("content-length", 0)) > limit:
            return error_response(request, 413, _too_large(limit))
        if "\0" in path or b"%00" in query:  # PostgreSQL cannot even look for one.
            return error_response(request, 400, "the address holds a NUL character")
        return None

    async def _admits(self, request: Request) -> bool:
        if self._access.admits(request):
            return True
        return await run_in_threadpool(self._sessions.is_signed_in, request)


def _is_from_another_site(request: Request) -> bool:
    """Detect a cross-site request by two headers. Programs send neither, nor anyone's cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _ask_for_token(request: Request) -> Response:
    response: Response
    if wants_page(request):
        here = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]]))
        back = here.decode("latin-1") if request.method == "GET" else "/"
        response = render_page(request, "sign_in", 401, next=back, wrong=False)
    else:
        response = error_response(
            request, 401, "send SPEECHQUEUE_TOKEN as `Authorization: Bearer TOKEN`"
        )
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _limit_body(receive: Receive, limit: int) -> Receive:
    """Wrap `receive` to refuse a body as soon as it passes the limit, even if it gave no length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return counting


def _too_large(limit: int) -> str:
    return f"the request is past the limit of {limit // _MB} MB; send it in parts"
