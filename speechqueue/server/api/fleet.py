"""The routes that show voices and workers. Their docstrings are the OpenAPI descriptions."""

from typing import Annotated

from fastapi import APIRouter, Query

from speechqueue.domain.publications import Publication
from speechqueue.domain.reports.status import WorkerStatus
from speechqueue.domain.voices import VoiceInfo
from speechqueue.server.dependencies import Queue

router = APIRouter(prefix="/v1")


@router.get("/voices", tags=["Fleet"])
def list_voices(
    queue: Queue, language: Annotated[str | None, Query(description="Such as `de`.")] = None
) -> list[VoiceInfo]:
    """The hub's voices, those that workers have offered, and those that were added."""
    return queue.voices(language)


@router.get("/publications", tags=["Fleet"])
def list_publications(queue: Queue) -> list[Publication]:
    """Each published version of a model, plan or listener. No request can publish or withdraw."""
    return queue.publications()


@router.get("/workers", tags=["Fleet"])
def list_workers(queue: Queue) -> list[WorkerStatus]:
    """Live, lost and stopped workers, with their slots."""
    return list(queue.status().workers)
