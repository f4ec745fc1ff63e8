"""Query parameters that are `ExportOptions`' fields, so that a new option reaches the routes."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, create_model

from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.server.api.reference.descriptions import read_docstrings


class ExportQuery(BaseModel):
    def options(self, **fixed: object) -> ExportOptions:
        """Check the export options that were given, together with those that the route fixes."""
        given = self.model_dump(include=set(ExportOptions.model_fields), exclude_unset=True)
        return ExportOptions.parse(given | fixed)


_Query = TypeVar("_Query", bound=ExportQuery)


def with_export_options(*, but: tuple[str, ...] = ()) -> Callable[[type[_Query]], type[_Query]]:
    """Give a query each export option as a field, but for these and the names that it has."""

    def extend(query: type[_Query]) -> type[_Query]:
        docstrings = read_docstrings(ExportOptions)
        fields: dict[str, Any] = {
            name: Annotated[
                field.annotation, field, Field(description=field.description or docstrings[name])
            ]
            for name, field in ExportOptions.model_fields.items()
            if name not in (*but, *query.model_fields)
        }
        return create_model(query.__name__, __base__=query, __module__=query.__module__, **fields)

    return extend
