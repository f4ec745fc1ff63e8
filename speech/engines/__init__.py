"""Engines: step graphs in files, and the runtimes that load them.

A new runtime is a module with `open_engine(file: File) -> Engine` and a line in `IMPLS`.
`open_engine` loads nothing, and raises `ModelError` for a missing runtime or an unreadable file.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from speechqueue.speech.decoding.steps import Context, Signature
    from speechqueue.speech.files.file import File
    from speechqueue.speech.memory.parts import LoadOptions

IMPLS = {
    "onnx": "onnx_runtime",
    "rknn": "rknn",
}

Precision = Literal["fp32", "fp16", "int8"]


@dataclass(frozen=True)
class Engine:
    """What is known of an engine before it is loaded."""

    impl: str
    file: "File"
    signature: "Signature"
    """Only the inputs' names and each tensor's size must match the model's layout."""
    precision: Precision
    load: "Callable[[LoadOptions], Context]"
    host_bytes: int
    """The most that one context adds to the host's memory."""
    runtime_versions: Mapping[str, str]
    """Read after loading, so `load` may add what only a loaded context can tell."""
    loading_bytes: int = 0
    """What it takes besides, while it loads."""
    npu_bytes: int = 0
    npu_cores: int = 0
    """How many its chip has; 0 for an engine that runs on the CPU."""
    decoder_digest: str | None = None
    """The weights that it was built from, if it says. Other converters' engines do not."""
    target: str | None = None
    """The chip that it was compiled for."""
    may_overflow: bool = False
    """Our converter built it, but did not record that it fits the NPU's registers."""


def open_engine(impl: str, file: "File") -> Engine:
    engine: Engine = import_module(f"{__name__}.{IMPLS[impl]}").open_engine(file)
    return engine
