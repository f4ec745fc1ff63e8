"""A browser's session: a random cookie, which counts while the database holds its digest."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field
from datetime import timedelta

from fastapi import Request, Response

from speechqueue.client.server import ServerClient

LIFETIME = timedelta(days=30)


@dataclass(frozen=True)
class Sessions:
    client: ServerClient
    token: str = field(repr=False)
    """Keys the digests, so that a new token ends every session."""

    def is_signed_in(self, request: Request) -> bool:
        cookie = request.cookies.get(_cookie_name(request))
        return cookie is not None and self.client.sessions.is_valid(self._key(cookie))

    def sign_in(self, request: Request, response: Response) -> None:
        self._revoke(request)
        cookie, secure = secrets.token_urlsafe(32), request.url.scheme == "https"
        self.client.sessions.begin(self._key(cookie), LIFETIME)
        seconds = int(LIFETIME.total_seconds())
        response.set_cookie(_cookie_name(request), cookie, seconds, secure=secure, httponly=True)

    def sign_out(self, request: Request, response: Response) -> None:
        self._revoke(request)
        response.delete_cookie(_cookie_name(request))

    def _revoke(self, request: Request) -> None:
        if cookie := request.cookies.get(_cookie_name(request)):
            self.client.sessions.revoke(self._key(cookie))

    def _key(self, cookie: str) -> str:
        return hmac.new(self.token.encode(), cookie.encode(), "sha256").hexdigest()


def _cookie_name(request: Request) -> str:
    """Name the cookie by host and port, since a browser shares cookies among a host's ports."""
    host = request.headers.get("host", "").lower()
    return f"speechqueue-{hashlib.sha256(host.encode()).hexdigest()[:12]}"
