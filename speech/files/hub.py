"""Files from the Hugging Face hub. It is not asked about what is here, so a board works offline."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from speechqueue.domain.hub_cache import find_snapshot
from speechqueue.speech.errors import ModelError

_PUBLISH = "run `speechqueue publish` for it on a host that can reach the hub and the database"
_UNREACHABLE = "the Hugging Face hub is unreachable"
_LONGEST_PAUSE_SECONDS = 900


class _Outage(NamedTuple):
    reason: str
    until: float


_outage = _Outage("", 0)
"""The client takes half a minute to give up, in which a slot with no internet could be rendering.
So after that, it is not asked again for twenty times as long."""


def fetch(
    repository: str, names: Sequence[str], download: bool = True, commit: str | None = None
) -> Path:
    """A folder that has all these files from one commit, downloaded if this host has none.

    They are downloaded from `commit`, or else from the latest.
    """
    if found := find_snapshot(repository, names):
        return found
    if not download:
        raise ModelError(f"{names[-1]} has not been downloaded from {repository}")
    return _download(repository, names, commit)


def _download(repository: str, names: Sequence[str], commit: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    global _outage
    for name in names:
        if (asked_at := time.monotonic()) < _outage.until:
            raise ModelError(f"cannot download {name} from {repository}: {_outage.reason}")
        try:
            path = Path(hf_hub_download(repository, name, revision=commit))
        except Exception as error:  # The client lets its HTTP library's own errors through.
            if (reason := _explain(error)).startswith(_UNREACHABLE):
                lost_seconds = time.monotonic() - asked_at
                _outage = _Outage(reason, asked_at + min(20 * lost_seconds, _LONGEST_PAUSE_SECONDS))
            raise ModelError(f"cannot download {name} from {repository}: {reason}") from error
        snapshot = path.parents[name.count("/")]
        commit = snapshot.name
    return snapshot


def _explain(error: BaseException) -> str:
    """Reword the client's error, which starts with a status code or blames the connection."""
    from huggingface_hub import errors

    if gave_no_answer := isinstance(error, errors.LocalEntryNotFoundError):
        error = error.__cause__ or error
    match error:
        case errors.GatedRepoError():
            return "it is gated; accept its terms on the Hugging Face hub, and set HF_TOKEN"
        case errors.RepositoryNotFoundError():
            return "the Hugging Face hub has no such model; for a private one, set HF_TOKEN"
        case errors.RemoteEntryNotFoundError():
            return "it has no such file"
        case errors.OfflineModeIsEnabled():
            return f"HF_HUB_OFFLINE is set, and this host has no copy; {_PUBLISH}"
    reason = " ".join(str(error).split()) or type(error).__name__
    if gave_no_answer and not isinstance(error, errors.HfHubHTTPError):
        return f"{_UNREACHABLE} ({reason}); {_PUBLISH}"
    return reason
