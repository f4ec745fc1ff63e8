"""All that is public in Python. `__init__.py` reads this file."""

from .client.client import Client as Client
from .client.rendering import Report as Report
from .domain.errors import DatabaseError as DatabaseError
from .domain.errors import ExportError as ExportError
from .domain.errors import InputError as InputError
from .domain.errors import LeftoversError as LeftoversError
from .domain.errors import NotFoundError as NotFoundError
from .domain.errors import NotReadyError as NotReadyError
from .domain.errors import SpeechQueueError as SpeechQueueError
from .domain.errors import WaitTimeoutError as WaitTimeoutError
from .domain.reports.results import Deletion as Deletion
from .domain.reports.results import Group as Group
from .domain.reports.results import Result as Result
from .domain.reports.status import BatchStatus as BatchStatus
from .domain.reports.status import SlotStatus as SlotStatus
from .domain.reports.status import Status as Status
from .domain.reports.status import Waiting as Waiting
from .domain.reports.status import WorkerObstacle as WorkerObstacle
from .domain.reports.status import WorkerStatus as WorkerStatus
from .domain.voices import VoiceInfo as VoiceInfo
from .jobs.output.exporter import Exported as Exported
from .jobs.request import Request as Request
from .jobs.submitting.previews import Preview as Preview
from .jobs.submitting.submitter import Submission as Submission
