"""The errors that callers catch. Each message is written for the user and needs no traceback."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a submission."""

    origin: str | None
    """Where, such as `prompts.csv, row 7` or `request 2`. None if it is in no one place."""
    message: str
    """What is wrong, and how to mend it."""

    @property
    def row(self) -> int | None:
        """Its number in its file, or among the texts and requests that were given, from 1."""
        found = re.search(r"(?:, row|^request|^text) ([0-9]{1,9})$", self.origin or "")
        return int(found[1]) if found else None

    def __str__(self) -> str:
        return f"{self.origin}: {self.message}" if self.origin else self.message


class SpeechQueueError(Exception):
    """The root of every error that speechqueue raises on purpose."""


class InputError(SpeechQueueError):
    """A request, file or option is wrong. Nothing was changed."""

    problems: Sequence[Problem] = ()
    """From a submission with bad rows: the first 1,000 of them."""


class NotFoundError(InputError):
    """No batch, job or voice has that name."""


class NoWordsError(InputError):
    """A text is empty, or holds nothing that can be spoken."""


class LeftoversError(InputError):
    """A named batch holds jobs that a submission lacks, and nothing said what to do with them."""

    def __init__(self, message: str, batch: str = "", ids: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.batch, self.ids = batch, ids


class KeyReusedError(InputError):
    """An idempotency key came with another request than the one that it first came with."""


class NotReadyError(SpeechQueueError):
    """A job's audio was asked for, but the job is not done."""


class DatabaseError(SpeechQueueError):
    """The database cannot be used just now. The transaction was rolled back."""


class ServerError(DatabaseError):
    """The server cannot be reached, refuses the token, or gives an answer that is not ours."""


class DiskFullError(DatabaseError):
    """The database's disk is full. Nothing is lost, and work goes on once there is room."""


class SchemaError(DatabaseError):
    """The database was written by a newer speechqueue."""


class DamagedClipError(SpeechQueueError):
    """A clip's stored audio is not what was rendered."""


class ExportError(SpeechQueueError):
    """A file cannot be written. The audio is still stored, so exporting again loses nothing."""


class WaitTimeoutError(SpeechQueueError, TimeoutError):
    """The batch did not finish in time. It is still queued."""


class UnfinishedError(NotReadyError):
    """The job is queued or running, so it is worth asking again."""


class UnavailableError(SpeechQueueError):
    """No worker can run the voice just now."""


class JobFailedError(SpeechQueueError):
    """The job failed, or was cancelled."""


def no_such_job(batch: str, name: str) -> NotFoundError:
    return NotFoundError(f"batch {batch!r} has no job {name!r}; `speechqueue results` lists them")


def no_such_segment(name: str, segments: int) -> NotFoundError:
    return NotFoundError(f"job {name!r} has only segments 1 to {segments}")


def no_such_batch(name: str) -> NotFoundError:
    return NotFoundError(f"there is no batch named {name!r}; `speechqueue status` lists them")
