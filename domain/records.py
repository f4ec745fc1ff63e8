"""Records as JSON, with nothing lost: pydantic reads each back, given its type."""

import base64
import json
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime, timedelta


def to_json(value: object, *, ascii: bool = False) -> bytes:
    """Encode a value. Unlike pydantic's own encoder, this takes a file's name that is not UTF-8."""
    text = json.dumps(value, default=_plain, ensure_ascii=ascii, separators=(",", ":"))
    return text.encode(errors="surrogatepass")


def _plain(value: object) -> object:
    match value:
        case datetime():
            return value.astimezone(UTC).isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return base64.urlsafe_b64encode(value).decode()
        case _ if is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in fields(value)}
        case Mapping():
            return dict(value)
        case Set():
            return list(value)
    raise TypeError(f"{value!r:.60} cannot be sent to the server")
