"""The operator's webhooks, and signing for them by the Standard Webhooks scheme."""

import base64
import hmac
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import httpx2

from speechqueue.domain.errors import InputError

_NAME = re.compile(r"\w[\w.-]{0,63}")
_KEY_BYTES = range(24, 65)


@dataclass(frozen=True)
class Endpoints:
    urls: Mapping[str, httpx2.URL] = field(default_factory=dict, repr=False)
    """By name."""
    keys: Sequence[bytes] = field(default=(), repr=False)
    """Each signs every event, so that receivers can move from one secret to the next."""

    @classmethod
    def parse(cls, pairs: Sequence[str], secrets: str) -> Self:
        """Read `NAME=URL` pairs, and the secrets, which spaces separate."""
        urls: dict[str, httpx2.URL] = {}
        for pair in pairs:
            name, equals, url = pair.partition("=")
            if not (equals and _NAME.fullmatch(name)):
                raise InputError(
                    "a webhook must be like app=https://example.com/hook, "
                    "with a name of up to 64 letters, digits, dots and dashes"
                )
            if name in urls:
                raise InputError(f"two webhooks are named {name!r}")
            urls[name] = _parse_url(name, url)
        return cls(urls, [_parse_key(each) for each in secrets.split() or [""]] if urls else ())

    def sign(self, event_id: str, body: bytes) -> dict[str, str]:
        """Make the scheme's headers for an attempt that is sent now."""
        timestamp = str(int(time.time()))
        content = f"{event_id}.{timestamp}.".encode() + body
        digests = (base64.b64encode(hmac.digest(key, content, "sha256")) for key in self.keys)
        return {
            "webhook-id": event_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{digest.decode()}" for digest in digests),
        }


def _parse_url(name: str, text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text)
        is_whole = url.host and text.split() == [text] and 0 <= (url.port or 0) < 2**16
        if url.scheme in ("http", "https") and is_whole:
            return url
    raise InputError(f"webhook {name!r} needs a URL like https://example.com/hook")


def _parse_key(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_")
    with suppress(ValueError):
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if len(key) in _KEY_BYTES:
            return key
    raise InputError(
        "webhooks need SPEECHQUEUE_WEBHOOK_SECRET, which is whsec_ and 24 to 64 bytes in base64; "
        'make one with: echo "whsec_$(openssl rand -base64 32)"'
    )
