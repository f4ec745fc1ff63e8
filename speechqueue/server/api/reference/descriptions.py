"""Describes each field in the OpenAPI schema by the docstring under it in its class.

Pydantic can do that too, but as each class is made, which would slow the start of every command.
"""

import ast
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel


def describe_fields(schema: dict[str, Any], types: Iterable[Any]) -> None:
    """Add the descriptions of every record that `types` lead to."""
    records: dict[str, type] = {}
    _find_records(types, records)
    for part in _objects(schema):
        if "properties" in part and (record := records.get(part.get("title", ""))):
            docstrings = read_docstrings(record)
            for name in docstrings.keys() & part["properties"].keys():
                part["properties"][name].setdefault("description", docstrings[name])


def _find_records(types: Iterable[Any], found: dict[str, type]) -> None:
    for kind in types:
        if not (isinstance(kind, type) and _is_record(kind)):
            _find_records(get_args(kind), found)
        elif kind.__name__ not in found:
            found[kind.__name__] = kind
            _find_records(get_type_hints(kind).values(), found)


def _is_record(kind: type) -> bool:
    return is_dataclass(kind) or BaseModel in kind.__mro__[1:]


def _objects(node: object) -> Iterator[dict[str, Any]]:
    """Yield every JSON object in `node`, at any depth."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _objects(child)


@cache
def read_docstrings(record: type) -> dict[str, str]:
    """Read the docstring of each of a record's fields, inherited ones included."""
    docstrings: dict[str, str] = {}
    for base in filter(_is_record, record.__bases__):
        docstrings |= read_docstrings(base)
    [definition] = ast.parse(inspect.getsource(record)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = " ".join(text.split())
    return docstrings
