"""Prints what is public, as tests/public_surface.txt lists it: one promise a line.

The lines are such that a compatible change only adds some, and any other takes some away.
"""

import dataclasses
import inspect
import re
import sys
import tempfile
from collections import abc
from contextlib import closing
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import click
import numpy as np
from numpy.typing import NDArray
from prometheus_client.parser import text_string_to_metric_families

import speechqueue
from speechqueue.cli import EXIT_CODES
from speechqueue.client.server import ServerClient
from speechqueue.jobs.inputs.files import Files, Upload
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting.drafting import Input
from speechqueue.server.access import Access
from speechqueue.server.api.metrics import get_metrics
from speechqueue.server.application import make_app
from speechqueue.speech.engines import IMPLS
from speechqueue.speech.families import FAMILIES
from speechqueue.speech.plan import ROLES
from speechqueue.storage import workers
from speechqueue.workers.config import ListenerConfig, VoiceConfig, WorkerConfig
from support import endings, queue
from support.command_reference import every_command

ROOT = Path(__file__).parents[2]
SOURCE = ("domain", "jobs", "speech", "speechqueue", "storage", "workers")
EXPORTS = {name: getattr(speechqueue, name) for name in speechqueue.__all__}
# What annotations name that the source imports only for the type checker.
TYPE_NAMES = {**EXPORTS, "Input": Input, "NDArray": NDArray, "np": np}
OPENING = """\
# What speechqueue promises to keep. tests/test_public_surface.py holds the code to this list.
# Add lines for a new public name. Taking one out, or changing it, may break users' programs."""


def listing(folder):
    """`folder` takes a database."""
    settings = Settings.load(database_url=f"sqlite:///{folder}/surface.db")
    db = queue.open_database(settings.database_url)
    with closing(db), ServerClient(settings, {}) as service:
        parts = [
            *map(_python, EXPORTS),
            *map(_command, every_command()),
            (f"exit code {code}" for code in EXIT_CODES),
            *_http(make_app(service, Access()).openapi()),
            _metrics(service, db),
            _configuration(),
            _variables(),
            (f"manifest column {name}" for name in _request_fields() if name != "extra"),
            *(_view(db, name) for name in ("results", "segment_results")),
        ]
        return "\n\n".join([OPENING, *("\n".join(part) for part in parts)]) + "\n"


def _python(name):
    kind = EXPORTS[name]
    yield f"python {name}"
    if issubclass(kind, Exception):
        for base in kind.__mro__[1:]:
            if base in EXPORTS.values() or base is TimeoutError:
                yield f"python {name} derives from {base.__name__}"
    elif kind is speechqueue.Request:
        for field, about in _request_fields().items():
            yield f"python {name}.{field}: {_type(about.annotation)}{_field_default(about)}"
    elif dataclasses.is_dataclass(kind):
        for field, hint in get_type_hints(kind, localns=TYPE_NAMES).items():
            yield f"python {name}.{field}: {_type(hint)}"
        if kind is speechqueue.BatchStatus:
            yield f"python {name}.finished: {_type(get_type_hints(kind.finished.fget)['return'])}"
    else:
        for method, function in inspect.getmembers(kind, inspect.isfunction):
            if not method.startswith("_") or method in ("__init__", "__enter__"):
                yield from _signature(f"python {name}.{method}", function)


def _signature(name, function):
    hints = get_type_hints(function, localns=TYPE_NAMES)
    yield f"{name}() -> {_type(hints['return'])}"
    for position, parameter in list(enumerate(inspect.signature(function).parameters.values()))[1:]:
        hint = hints[parameter.name]
        if parameter.kind is parameter.VAR_KEYWORD:
            for keyword, its_hint in get_type_hints(get_args(hint)[0]).items():
                yield f"{name}(*, {keyword}: {_type(its_hint)} = ...)"
        else:
            place = "*" if parameter.kind is parameter.KEYWORD_ONLY else f"#{position}"
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            yield f"{name}({place}, {parameter.name}: {_type(hint)}{default})"


def _type(hint):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        # Only the server has these to pass.
        return " | ".join(_type(member) for member in arguments if member not in (Upload, Files))
    if origin is Literal:
        return " | ".join(map(repr, arguments))
    if origin is abc.Callable:
        return f"Callable[[{', '.join(map(_type, arguments[0]))}], {_type(arguments[1])}]"
    if origin in (np.ndarray, NDArray):
        return f"NDArray[{re.findall(r'numpy[.]([a-z]+[0-9]+)', str(hint))[0]}]"
    if hasattr(hint, "__metadata__"):
        return _type(arguments[0])
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type, arguments))}]"
    if hint in (None, NoneType):
        return "None"
    if hint.__module__.startswith("speechqueue"):
        assert hint in EXPORTS.values(), f"a public name leads to {hint}, which is not exported"
    return hint.__name__


def _request_fields():
    return {k: field for k, field in speechqueue.Request.model_fields.items() if not field.exclude}


def _field_default(field):
    return "" if field.is_required() else f" = {field.get_default(call_default_factory=True)!r}"


def _command(context):
    name = f"command {context.command_path}"
    yield name
    arguments = [p for p in context.command.params if isinstance(p, click.Argument)]
    for parameter in context.command.params:
        about = parameter.to_info_dict()
        spellings = parameter.opts
        if parameter in arguments:
            spellings = [f"argument #{arguments.index(parameter) + 1}"]
        traits = {
            "takes a value": parameter not in arguments and not about["is_flag"],
            "required": parameter.required,
            "repeatable": parameter.multiple or parameter.nargs == -1,
            f"default {about['default']}": about["default"],
        }
        for spelling in spellings:
            yield ", ".join([f"{name} {spelling}", *(text for text in traits if traits[text])])
            yield from (f"{name} {spelling} {c}" for c in about["type"].get("choices", ()))


def _http(openapi):
    yield ["http GET /", "http GET /docs", "http GET /openapi.json"]
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            yield _route(f"http {method.upper()} {path}", operation)
    for name, schema in openapi["components"]["schemas"].items():
        yield _properties(f"json {name}.", schema)


def _route(name, operation):
    yield name
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query":
            yield _member(
                f"{name} ?{parameter['name']}", parameter["schema"], parameter["required"]
            )
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        yield f"{name} takes {media_type} {_schema(body['schema'])}"
        yield from _properties(f"{name} field ", body["schema"])
    for status, response in operation["responses"].items():
        for media_type, body in response.get("content", {}).items() if status != "default" else ():
            yield f"{name} gives {status} {media_type} {_schema(body.get('schema', {}))}".rstrip()


def _properties(prefix, schema):
    for name, member in schema.get("properties", {}).items():
        yield _member(prefix + name, member, name in schema.get("required", ()))


def _member(name, schema, required):
    default = f" = {schema['default']!r}" if schema.get("default") not in (None, []) else ""
    return f"{name}: {_schema(schema)}{default}{', required' if required else ''}"


def _schema(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return " | ".join(map(_schema, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(map(repr, schema["enum"]))
    return f"[{_schema(schema['items'])}]" if "items" in schema else schema.get("type", "")


def _metrics(service, db):
    """A labelled metric shows its labels only once it has a value."""
    lane = queue.queue(db, queue.job("j"))
    queue.finish(db, queue.claim(db, lane), queue.rendered(snr_db=30.0))
    workers.beat(db, "id", "board", "elsewhere/1/1", {"slots": [{}]}, 600)
    endings.offer(db)
    text = get_metrics(service).body.decode()
    for family in text_string_to_metric_families(text):
        name = family.name + ("_total" if family.type == "counter" else "")
        labels = sorted(family.samples[0].labels.keys() - {"le"})
        yield f"metric {name}{{{', '.join(labels)}}}: {family.type}"


def _configuration():
    tables = {"": WorkerConfig, "voices.NAME.": VoiceConfig, "listeners.LANGUAGE.": ListenerConfig}
    for prefix, record in tables.items():
        for key, field in record.model_fields.items():
            if key not in ("voices", "listeners"):
                yield f"config {prefix}{key}: {_type(field.annotation)}{_field_default(field)}"
    for family in FAMILIES.values():
        yield from (f"plan component {name}" for name in (family.decoder, *family.cpu_components))
    yield from (f"plan impl {name}" for name in IMPLS)
    yield from (f"plan role {name}" for name in ROLES)


def variables():
    """Those of `Settings`, and any other that the source names."""
    names = {f"SPEECHQUEUE_{field.name.upper()}" for field in dataclasses.fields(Settings)}
    for path in (path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")):
        names.update(re.findall(r"\bSPEECHQUEUE_[A-Z_]+", path.read_text()))
    return names


def _variables():
    return [f"environment {name}" for name in sorted(variables())]


def _view(db, name):
    with db.read() as connection:
        columns = connection.exec_driver_sql(f"SELECT * FROM {name}").keys()
    return [f"sql {name}.{column}" for column in columns]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.stdout.write(listing(folder))
