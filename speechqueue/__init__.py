"""A self-hosted batch text-to-speech renderer. These names are all that is public in Python.

Each is imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from speechqueue.client.client import Client
    from speechqueue.client.producer import Report
    from speechqueue.domain.errors import (
        DatabaseError,
        InputError,
        LeftoversError,
        NotFoundError,
        NotReadyError,
        SpeechQueueError,
    )
    from speechqueue.jobs.output import Exported, ExportError
    from speechqueue.jobs.request import Request
    from speechqueue.jobs.submitting.previews import Preview
    from speechqueue.jobs.submitting.submitter import Submission
    from speechqueue.jobs.voices.catalogue import VoiceInfo
    from speechqueue.jobs.watching.obstacles import WorkerObstacle
    from speechqueue.jobs.watching.status import (
        BatchStatus,
        SlotStatus,
        Status,
        Waiting,
        WorkerStatus,
    )
    from speechqueue.jobs.watching.waiting import WaitTimeoutError
    from speechqueue.storage.queue.deletions import Deletion
    from speechqueue.storage.reports.results import Group, Result

__all__ = [
    "BatchStatus",
    "Client",
    "DatabaseError",
    "Deletion",
    "ExportError",
    "Exported",
    "Group",
    "InputError",
    "LeftoversError",
    "NotFoundError",
    "NotReadyError",
    "Preview",
    "Report",
    "Request",
    "Result",
    "SlotStatus",
    "SpeechQueueError",
    "Status",
    "Submission",
    "VoiceInfo",
    "WaitTimeoutError",
    "Waiting",
    "WorkerObstacle",
    "WorkerStatus",
]

_NAMES_BY_MODULE = {
    "jobs.voices.catalogue": ("VoiceInfo",),
    "jobs.output": ("Exported", "ExportError"),
    "jobs.watching.obstacles": ("WorkerObstacle",),
    "jobs.submitting.previews": ("Preview",),
    "client.producer": ("Report",),
    "jobs.submitting.submitter": ("Submission",),
    "storage.queue.deletions": ("Deletion",),
    "jobs.request": ("Request",),
    "jobs.watching.status": ("BatchStatus", "SlotStatus", "Status", "Waiting", "WorkerStatus"),
    "jobs.watching.waiting": ("WaitTimeoutError",),
    "domain.errors": (
        "DatabaseError",
        "InputError",
        "LeftoversError",
        "NotFoundError",
        "NotReadyError",
        "SpeechQueueError",
    ),
    "storage.reports.results": ("Group", "Result"),
    "client.client": ("Client",),
}

if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
