"""What the client does around a submission: it logs the warnings, and holds an unnamed batch."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from speechqueue.client.backends import Backend, DraftT
from speechqueue.domain.errors import SpeechQueueError
from speechqueue.domain.submissions import Submission, SubmitPolicy, Waiter
from speechqueue.jobs import processes

log = logging.getLogger(__name__)

_WARNINGS_LOGGED = 10


@contextmanager
def submit_resumably(
    backend: Backend[DraftT], draft: DraftT, batch: str | None, policy: SubmitPolicy
) -> Iterator[Submission]:
    """Submit, so that if the block is cut off, a repeat resumes the batch, named or not."""
    if batch is not None:
        yield logged(backend.submit(draft, batch, policy))
        return
    gone = list(filter(processes.is_gone, backend.list_waiters(processes.host_id())))
    waiter = Waiter(socket.gethostname(), processes.this_process(), gone)
    submission = backend.submit_resumably(draft, policy, waiter)
    try:
        yield logged(submission)
    finally:
        with suppress(SpeechQueueError):
            backend.release(submission.batch, waiter.process)


def logged(submission: Submission) -> Submission:
    log_warnings(submission.warnings)
    return submission


def log_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings[:_WARNINGS_LOGGED]:
        log.warning("%s", warning)
    if (more := len(warnings) - _WARNINGS_LOGGED) > 0:
        log.warning("and %d more warnings, which the results hold", more)
