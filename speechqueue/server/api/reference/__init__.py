"""/openapi.json, with examples that run as they stand, from the top of /docs to the bottom."""

from contextlib import suppress
from copy import deepcopy
from typing import Any, get_type_hints

from fastapi import APIRouter, FastAPI, Request
from fastapi.routing import iter_route_contexts

from speechqueue.client.backends import DryRun
from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.options import DEFAULT_VOICE
from speechqueue.jobs import request as requests
from speechqueue.server.api.reference.descriptions import describe_fields
from speechqueue.server.dependencies import Queue
from speechqueue.server.errors import ErrorBody
from speechqueue.server.submissions import FormSubmission

router = APIRouter()

TAGS = ("Submit", "Watch", "Audio", "Review", "Change", "Fleet", "OpenAI")
"""The order of the page, in which each example finds what the earlier ones made."""

_BATCH, _JOB = "docs-example", "hours"
_PATH_EXAMPLES = {"batch": _BATCH, "id": _JOB}
# A delete is a dry run, so that trying one loses nothing.
_QUERY_EXAMPLES = {"wait": 60, "match": _BATCH, "dry_run": True, "by": "voice"}
_ROUTE_QUERY_EXAMPLES = {"get_segment": {"segment": 1}}
_INLINED_RECORDS = DryRun, ErrorBody, FormSubmission, requests.Request


@router.get("/openapi.json")
def get_schema(queue: Queue, request: Request) -> dict[str, Any]:
    voice = DEFAULT_VOICE
    with suppress(DatabaseError):  # The schema is still of use, though no example can run.
        voice = queue.usual_voice()
    schema: dict[str, Any] = deepcopy(request.app.openapi())
    describe_fields(schema, [*_INLINED_RECORDS, *_route_types(request.app)])
    _add_examples(schema, voice)
    if request.app.state.access.token:
        _require_token(schema)
    return schema


def _route_types(app: FastAPI) -> list[Any]:
    """List the types of the routes' parameters and results."""
    endpoints = (route.endpoint for route in iter_route_contexts(app.routes) if route.methods)
    return [hint for call in endpoints if call for hint in get_type_hints(call).values()]


def _add_examples(schema: dict[str, Any], voice: str) -> None:
    shared = {"batch": _BATCH, "voice": voice}
    bodies: dict[str, dict[str, Any]] = {
        "submit": {**shared, "jobs": [{"id": _JOB, "text": "We open at 9. We close at 5."}]},
        "upload": {**shared, "id": "welcome", "text": "Welcome aboard."},
        "edit_job": {"text": "We open at 9. We close at 6."},
        # Any host can read with this voice, which needs no files for that.
        "list_rare_words": {"voice": "af_heart", "jobs": ["Dinah lives in Northumbria."]},
        "accept": {"id": _JOB, "segment": 1},
        "retake": {"id": _JOB, "segment": 2},
        "cancel": {"ids": [_JOB]},
        "retry": {"ids": [_JOB]},
        "add_voice": {"name": "docs-example", "model": voice},
        "create_speech": {"input": "Hello.", "voice": voice},
    }
    for operation in (each for methods in schema["paths"].values() for each in methods.values()):
        in_query = _QUERY_EXAMPLES | _ROUTE_QUERY_EXAMPLES.get(operation["operationId"], {})
        for parameter in operation.get("parameters", ()):
            examples = _PATH_EXAMPLES if parameter["in"] == "path" else in_query
            if parameter["name"] == "dry_run" and "requestBody" in operation:
                continue  # The later examples need what a submission queues.
            if parameter["name"] in examples:
                parameter["example"] = examples[parameter["name"]]
        for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
            example = bodies[operation["operationId"]]
            if media_type == "application/json":
                body["example"] = example
            else:  # Swagger UI makes up a value for each field of a form that has no example.
                for name, field in _resolve(schema, body["schema"])["properties"].items():
                    field["example"] = example.get(name, [] if _is_list(field) else "")
                    if name in example and field.get("default") != example[name]:
                        field.pop("default", None)  # It would be sent in the example's place.


def _resolve(schema: dict[str, Any], part: dict[str, Any]) -> Any:
    name = part.get("$ref", "").rpartition("/")[2]
    return schema["components"]["schemas"][name] if name else part


def _is_list(field: dict[str, Any]) -> bool:
    return any("items" in kind for kind in field.get("anyOf", [field]))


def _require_token(schema: dict[str, Any]) -> None:
    """Declare the bearer token in the schema. FastAPI cannot see the gate, which is middleware."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    schema["paths"]["/healthz"]["get"]["security"] = []
