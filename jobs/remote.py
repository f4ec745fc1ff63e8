"""Whether a producer works through a server, and which. It is quick to import."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from speechqueue.domain.errors import InputError
from speechqueue.domain.times import parse_seconds

_RETRY_SECONDS, _MAX_RETRY_SECONDS = 60, 86_400


@dataclass(frozen=True)
class Remote:
    url: str
    token: str | None = field(repr=False)
    retry_seconds: float
    """How long a request is tried again while the server is out of reach."""


def url_in_environment() -> str | None:
    """Read the server's URL, unless the environment also has a database's, which wins."""
    return None if os.getenv("SPEECHQUEUE_DATABASE_URL") else os.getenv("SPEECHQUEUE_URL") or None


def find_remote(url: str | None, token: str | None, names_queue: bool) -> Remote | None:
    """Choose the server, if any. `names_queue` tells that a database or broker was given."""
    if url and names_queue:
        raise InputError("give a server's url, or a database_url and broker_url, but not both")
    if token and not url and (names_queue or not os.getenv("SPEECHQUEUE_URL")):
        raise InputError("a token is for a server; give its url too, or set SPEECHQUEUE_URL")
    if names_queue or not (url := url or url_in_environment()):
        return None
    token = (token or os.getenv("SPEECHQUEUE_TOKEN") or "").strip()
    if not all("!" <= character <= "~" for character in token):
        raise InputError("the server's token must be printable ASCII with no spaces")
    return Remote(_check_url(url.strip()), token or None, _retry_seconds())


def refuse_remote() -> None:
    """Stop a command that would open the default database, where a server was meant."""
    if url_in_environment():
        raise needs_database()


def needs_database() -> InputError:
    return InputError(
        "this needs the database itself, and cannot be done through a server; run it on the "
        "server's host without SPEECHQUEUE_URL, or set SPEECHQUEUE_DATABASE_URL"
    )


def _check_url(url: str) -> str:
    """Return the server's root. No message repeats the URL, which may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            if "@" in parts.netloc or parts.query or parts.fragment:
                raise InputError(
                    "the server's URL takes no user or query; put its token in SPEECHQUEUE_TOKEN"
                )
            if url.isprintable() and " " not in url:
                return url.rstrip("/").removesuffix("/v1") if parts.path else url
    raise InputError("the server's URL must be like http://host:8000 or https://speech.example.com")


def _retry_seconds() -> float:
    value = os.getenv("SPEECHQUEUE_RETRY_SECONDS") or _RETRY_SECONDS
    return parse_seconds("SPEECHQUEUE_RETRY_SECONDS", value, 0, _MAX_RETRY_SECONDS)
