"""The routes that show publications and workers. Their docstrings are the OpenAPI descriptions."""

from fastapi import APIRouter

from speechqueue.domain.publications import Publication
from speechqueue.domain.reports.status import WorkerStatus
from speechqueue.server.dependencies import Queue

router = APIRouter(prefix="/v1")


@router.get("/publications", tags=["Fleet"])
def list_publications(queue: Queue) -> list[Publication]:
    """Each published version of a model, plan or listener. No request can publish or withdraw."""
    return queue.publications()


@router.get("/workers", tags=["Fleet"])
def list_workers(queue: Queue) -> list[WorkerStatus]:
    """Live, lost and stopped workers, with their slots."""
    return list(queue.status().workers)
