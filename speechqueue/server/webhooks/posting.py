"""One request to a webhook, and what went wrong with it in words that give away no URL."""

import asyncio
import os
import socket
import ssl
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version

import httpx2

TIMEOUT_SECONDS = 15
_USER_AGENT = f"speechqueue/{version('speechqueue')}"
_tls_context = cache(httpx2.create_ssl_context)


def post(url: httpx2.URL, headers: Mapping[str, str], body: bytes) -> str | None:
    """Send the body. Returns None if it was accepted, and otherwise why not."""
    try:
        status = asyncio.run(_post(url, headers, body))
    except TimeoutError:
        return f"no answer in {TIMEOUT_SECONDS:g} s"
    except Exception as error:  # Whatever it is, it is this attempt's, and its text is not safe.
        return _explain(error)
    if 200 <= status < 300:
        return None
    return f"it answered {status}" + ", and redirects are not followed" * (300 <= status < 400)


async def _post(url: httpx2.URL, headers: Mapping[str, str], body: bytes) -> int:
    """Return the answer's status, and leave its body unread.

    It is asynchronous for the sake of one deadline: a limit on each read never ends a slow drip.
    """
    headers = {**headers, "content-type": "application/json", "user-agent": _USER_AGENT}
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx2.AsyncClient(verify=_tls_context(), timeout=None, follow_redirects=False) as client,
        client.stream("POST", url, headers=headers, content=body) as response,
    ):
        return response.status_code


def _explain(error: BaseException) -> str:
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its certificate is not trusted, has expired, or is for another host"
        if isinstance(cause, ssl.SSLError) and getattr(cause, "reason", None):
            return f"TLS failed: {cause.reason}"
        if isinstance(cause, socket.gaierror):
            return "its host's name was not found"
        if isinstance(cause, OSError) and cause.errno and not isinstance(cause, ssl.SSLError):
            return os.strerror(cause.errno).lower()
    if isinstance(error, httpx2.RemoteProtocolError):
        return "it closed the connection, or its answer was not HTTP"
    return f"the request failed with {type(error).__name__}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        first = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = first or error.__cause__ or error.__context__
