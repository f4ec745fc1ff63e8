"""Names in URLs. A batch's name may hold any character, the slash among them."""

from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from fastapi import Path
from pydantic import AfterValidator

Batch = Annotated[
    str, AfterValidator(unquote), Path(description="The batch's name, with any `/` as `%2F`.")
]
JobId = Annotated[str, AfterValidator(unquote), Path(description="The job's id.")]


def routable(raw_path: bytes) -> str:
    """Decode a path but for `%2F`, so that a name stays one part. `Batch` decodes the rest."""
    parts = (unquote(part) for part in raw_path.split(b"/"))
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


def link(path: str, **query: object) -> str:
    """Add a query string to a path, leaving out the values that are None or empty."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def batch_path(batch: str) -> str:
    return f"/batches/{quote(batch, safe='')}"


def job_path(batch: str, id: str) -> str:
    return f"{batch_path(batch)}/jobs/{quote(id)}"


def audio_path(batch: str, id: str) -> str:
    return f"/v1{batch_path(batch)}/audio/{quote(id)}"
