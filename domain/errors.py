"""The errors that callers catch. Each message is written for the user and needs no traceback."""

from collections.abc import Sequence


class SpeechQueueError(Exception):
    """The root of every error that speechqueue raises on purpose."""


class InputError(SpeechQueueError):
    """A request, file or option is wrong. Nothing was changed."""


class NotFoundError(InputError):
    """No batch, job or voice has that name."""


class LeftoversError(InputError):
    """A named batch holds jobs that a submission lacks, and nothing said what to do with them."""

    def __init__(self, message: str, batch: str = "", ids: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.batch, self.ids = batch, ids


class NotReadyError(SpeechQueueError):
    """A job's audio was asked for, but the job is not done."""


class DatabaseError(SpeechQueueError):
    """The database cannot be used just now. The transaction was rolled back."""


class DiskFullError(DatabaseError):
    """The database's disk is full. Nothing is lost, and work goes on once there is room."""


class SchemaError(DatabaseError):
    """The database was written by a newer speechqueue."""
