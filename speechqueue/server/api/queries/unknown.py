"""Refuses a query that its route would read only in part: `?dryrun=true` must queue nothing."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel

from speechqueue.jobs.voices.catalogue import nearest

_NAME_CHARACTERS_SHOWN = 80


async def check_query(request: Request) -> None:
    """Refuse a parameter that a route under /v1 does not declare, or that it takes only once.

    The whole application depends on this, so it runs before any route does.
    """
    if not (request.query_params and request.scope["path"].startswith("/v1/")):
        return
    declared = dict(_parameters(request.scope["route"].dependant))
    seen = set()
    for name, _ in request.query_params.multi_items():
        if name not in declared:
            name = name[:_NAME_CHARACTERS_SHOWN]
            hint = nearest(name, declared) or f"; this route takes {', '.join(declared) or 'none'}"
            raise _refusal(name, f"unknown query parameter{hint}")
        if name in seen and not _is_list(declared[name]):
            raise _refusal(name, "give this query parameter only once")
        seen.add(name)


def _parameters(dependant: Dependant) -> Iterator[tuple[str, Any]]:
    """Yield the name and type of each query parameter of a route and of its dependencies."""
    for parameter in dependant.query_params:
        kind = parameter.field_info.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            for name, field in kind.model_fields.items():
                yield field.alias or name, field.annotation
        else:
            yield parameter.alias, kind
    for dependency in dependant.dependencies:
        yield from _parameters(dependency)


def _is_list(kind: Any) -> bool:
    return get_origin(kind) is list or any(map(_is_list, get_args(kind)))


def _refusal(name: str, message: str) -> RequestValidationError:
    return RequestValidationError([{"type": "value_error", "loc": ("query", name), "msg": message}])
