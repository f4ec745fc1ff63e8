"""A self-hosted batch text-to-speech renderer. These names are all that is public in Python.

Each is imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from speechqueue.jobs.catalogue import VoiceInfo
    from speechqueue.jobs.export import Exported, ExportError
    from speechqueue.jobs.obstacles import WorkerObstacle
    from speechqueue.jobs.previews import Preview
    from speechqueue.jobs.producer import Report
    from speechqueue.jobs.request import Request
    from speechqueue.jobs.status import BatchStatus, SlotStatus, Status, Waiting, WorkerStatus
    from speechqueue.jobs.submitter import Submission
    from speechqueue.jobs.waiting import WaitTimeoutError
    from speechqueue.storage.deletions import Deletion
    from speechqueue.storage.errors import (
        DatabaseError,
        InputError,
        LeftoversError,
        NotFoundError,
        NotReadyError,
        SpeechQueueError,
    )
    from speechqueue.storage.results import Group, Result
    from speechqueue.workers.client import Client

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
    "jobs.catalogue": ("VoiceInfo",),
    "jobs.export": ("Exported", "ExportError"),
    "jobs.obstacles": ("WorkerObstacle",),
    "jobs.previews": ("Preview",),
    "jobs.producer": ("Report",),
    "jobs.submitter": ("Submission",),
    "storage.deletions": ("Deletion",),
    "jobs.request": ("Request",),
    "jobs.status": ("BatchStatus", "SlotStatus", "Status", "Waiting", "WorkerStatus"),
    "jobs.waiting": ("WaitTimeoutError",),
    "storage.errors": (
        "DatabaseError",
        "InputError",
        "LeftoversError",
        "NotFoundError",
        "NotReadyError",
        "SpeechQueueError",
    ),
    "storage.results": ("Group", "Result"),
    "workers.client": ("Client",),
}

if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
