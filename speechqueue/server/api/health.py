"""/healthz. It needs no token, so it says what is down and leaves the reason to the log."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Response

from speechqueue.domain.errors import SpeechQueueError
from speechqueue.server.dependencies import Queue

log = logging.getLogger(__name__)

router = APIRouter(tags=["Fleet"])


@dataclass(frozen=True)
class Health:
    database: Literal["ok", "down"]
    """Whether the database answers."""
    broker: Literal["ok", "down", "none"]
    """Whether the broker answers; `none` if there is no broker."""


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", responses={503: {"model": Health}})
def check_health(queue: Queue, response: Response) -> Health:
    """200 if the database answers, and the broker if there is one; otherwise 503."""
    health = Health(_probe(queue.now), _probe(queue.ping_broker) if queue.has_broker else "none")
    if "down" in (health.database, health.broker):
        response.status_code = 503
    return health


def _probe(ask: Callable[[], object]) -> Literal["ok", "down"]:
    try:
        ask()
    except SpeechQueueError as error:
        log.warning("%s", error)
        return "down"
    return "ok"
