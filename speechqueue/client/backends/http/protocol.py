"""The calls that a server answers, and the form of their arguments, results and errors.

Each is a POST of its arguments as JSON. The types are those of the back end's method. `VERSION`
changes when an older client could no longer work, which tests/client/protocol.txt shows.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints, is_typeddict

from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from speechqueue.client.backends import DraftT
from speechqueue.domain import errors
from speechqueue.domain.errors import InputError, LeftoversError, Problem, SpeechQueueError
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES
from speechqueue.domain.records import to_json

VERSION = "1"
PREFIX = f"/client/{VERSION}"
HEADER = "Speechqueue-Protocol"
"""Marks an answer as the server's own, and not a proxy's."""
MAX_BODY_BYTES = MAX_SUBMISSION_BYTES * 3 // 2
"""Room for the largest submission's files, in base64."""

_P = ParamSpec("_P")
_ResultT = TypeVar("_ResultT")


@dataclass(frozen=True)
class Call(Generic[_P, _ResultT]):
    method: Callable[..., _ResultT]
    changes: bool = False
    """It is sent with an idempotency key."""
    is_slow: bool = False
    """The server may work on it for minutes before it answers."""
    retries: bool = True

    @property
    def name(self) -> str:
        return self.method.__name__

    @cached_property
    def parameters(self) -> dict[str, Any]:
        hints = get_type_hints(self.method)
        del hints["return"]
        return {name: _as_sent(kind) for name, kind in hints.items()}

    @cached_property
    def arguments_type(self) -> TypeAdapter[Any]:
        """It refuses what it does not know, which a newer client would expect to be obeyed."""
        arguments = TypedDict("arguments", self.parameters)  # type: ignore[misc]
        return TypeAdapter(with_config(val_json_bytes="base64", extra="forbid")(arguments))

    @cached_property
    def result_type(self) -> TypeAdapter[tuple[_ResultT]]:
        kind: Any = get_type_hints(self.method)["return"]
        # In a tuple, since pydantic takes no configuration for a record that stands alone.
        return TypeAdapter(tuple[kind], config=ConfigDict(val_json_bytes="base64"))

    def read_arguments(self, body: bytes) -> dict[str, Any]:
        return dict(self.arguments_type.validate_python(json.loads(body)))

    def read_result(self, body: bytes) -> _ResultT:
        return self.result_type.validate_python([json.loads(body)])[0]


def _as_sent(kind: Any) -> Any:
    if kind is DraftT:
        from speechqueue.client.backends.http.drafts import PackedDraft

        return PackedDraft
    if is_typeddict(kind):  # Before Python 3.12, pydantic takes only those of typing_extensions.
        return TypedDict(kind.__name__, get_type_hints(kind), total=False)  # type: ignore[operator]
    return kind


def write_error(error: SpeechQueueError) -> bytes:
    kind = next(each for each in type(error).__mro__ if each.__module__ == errors.__name__)
    return to_json({"kind": kind.__name__, "message": str(error), **vars(error)})


def read_error(body: bytes) -> SpeechQueueError:
    """Make the error that the server met. A kind that is new to us is taken for the root."""
    sent: Mapping[str, Any] = json.loads(body)
    kind = getattr(errors, sent["kind"], None)
    if kind is LeftoversError:
        return LeftoversError(sent["message"], sent["batch"], sent["ids"])
    is_known = isinstance(kind, type) and issubclass(kind, SpeechQueueError)
    error: SpeechQueueError = (kind if kind and is_known else SpeechQueueError)(sent["message"])
    if isinstance(error, InputError):
        problems: Sequence[Mapping[str, Any]] = sent.get("problems", ())
        error.problems = [Problem(each["origin"], each["message"]) for each in problems]
    return error
