"""Compiled engines on a Rockchip NPU, through rknn-toolkit-lite2.

This drives the wheel's `RKNNRuntime` and not the `RKNNLite` around it, which is why the extra pins
one version. `RKNNLite` returns the last step's outputs after a failed run, reduces every other
error to -1 or None, and swallows the exceptions that signals raise.
"""

import io
import logging
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from speechqueue.speech.decoding.steps import Array, Tensor
from speechqueue.speech.engines import Engine
from speechqueue.speech.engines.rknn_file import Header, read_header
from speechqueue.speech.errors import EngineRunError, ModelError
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import MIB, LoadOptions

NPU_CORES = {"rk3562": 1, "rk3566": 1, "rk3568": 1, "rk3576": 2, "rk3588": 3}
TARGETS = tuple(NPU_CORES)
PACKAGE = "rknn-toolkit-lite2"
LIBRARY = Path("/usr/lib/librknnrt.so")
"""The wheel looks nowhere else."""
INSTALL_PACKAGE = "on an aarch64 board with Python 3.11 or 3.12, install with the extra `[rknn]`"
INSTALL_LIBRARY = (
    "copy rknpu2/runtime/Linux/librknn_api/aarch64/librknnrt.so from release 2.3.2 of "
    f"github.com/airockchip/rknn-toolkit2 to {LIBRARY}"
)

_RUNTIME_BYTES = 32 * MIB
_REMEDIES = {
    "RKNN_ERR_MALLOC_FAIL": "the NPU is out of memory or of its 4 GiB of addresses, which all "
    "processes share; run fewer slots or engines",
    "RKNN_ERR_TARGET_PLATFORM_UNMATCH": "rebuild it with `speechqueue convert --target` this chip",
    "RKNN_ERR_MODEL_INVALID": "it is damaged, for another chip, or newer than librknnrt.so; "
    "run `speechqueue doctor`",
}


def open_engine(file: File) -> Engine:
    if find_spec("rknnlite") is None:
        raise ModelError(f"impl rknn needs the package {PACKAGE}: {INSTALL_PACKAGE}")
    if not LIBRARY.exists():
        raise ModelError(f"impl rknn needs the library {LIBRARY.name}: {INSTALL_LIBRARY}")
    return describe_engine(file, {PACKAGE: version(PACKAGE)})


def describe_engine(file: File, installed: Mapping[str, str] | None = None) -> Engine:
    """Read an engine on any host. Only one that has the runtime can go on to load it."""
    header = read_header(file.path)
    versions = {**(installed or {}), "rknn-toolkit2": header.sdk_version}
    tensors = (*header.signature.inputs, *header.signature.outputs)
    tensor_bytes = sum(4 * tensor.size for tensor in tensors)
    npu_bytes = file.size_bytes + header.scratch_bytes + tensor_bytes
    return Engine(
        "rknn",
        file,
        header.signature,
        header.precision,
        load=partial(_load, file, header, versions),
        # The NPU's memory is the host's. Beside it are the wheel's copies of each tensor.
        host_bytes=npu_bytes + 3 * tensor_bytes + _RUNTIME_BYTES,
        loading_bytes=file.size_bytes,
        runtime_versions=versions,
        npu_bytes=npu_bytes,
        npu_cores=count_cores(header.target),
        decoder_digest=header.decoder_digest,
        target=header.target,
        may_overflow=header.may_overflow,
    )


def count_cores(chip: str) -> int:
    """Count the NPU's cores on a chip, or on a variant such as `rk3588s`."""
    return next((cores for name, cores in NPU_CORES.items() if chip.startswith(name)), 1)


class NpuContext:
    """One engine on one core. It shares nothing: contexts that share weights corrupt each other."""

    def __init__(self, runtime: Any, inputs: Sequence[Tensor], path: Path) -> None:
        self._runtime = runtime
        self._inputs = inputs
        self._path = path

    def run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        try:
            arrays = [_prepare(*pair) for pair in zip(inputs, self._inputs, strict=True)]
            self._runtime.set_inputs(arrays, None, None)
            if code := self._runtime.run(False):
                raise RuntimeError(f"rknn_run returned {code}")
            outputs: list[Array] = self._runtime.get_outputs(False)
        except Exception as error:  # The wheel raises plain `Exception`.
            raise EngineRunError(f"the NPU failed to run {self._path}: {error}") from error
        return outputs

    def close(self) -> None:
        self._runtime.release()


def _prepare(values: Array, tensor: Tensor) -> Array:
    """Cast and reshape an input, since the wheel checks no size and refuses float64."""
    dtype = np.int64 if tensor.dtype == "int64" else np.float32
    return np.ascontiguousarray(values, dtype).reshape(tensor.shape)


def _load(file: File, header: Header, versions: dict[str, str], slot: LoadOptions) -> NpuContext:
    try:
        data = file.path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot open model {file.path}: {error.strerror}") from None
    file.require_current()
    runtime = _start_runtime()
    try:
        runtime.build_graph(data)
        # Left to itself, the driver puts all work on the first core. With one, it refuses a mask.
        if count_cores(header.target) > 1:
            runtime.set_core_mask(1 << slot.npu_core)
        _, library, driver = runtime.get_sdk_version()
    except Exception as error:
        runtime.release()
        remedy = _REMEDIES.get(str(error).rpartition(" ")[2], "run `speechqueue doctor`")
        raise ModelError(
            f"cannot load the {header.target} engine {file.path} ({error}): {remedy}"
        ) from error
    versions.update(librknnrt=library.split()[0], rknpu=driver)
    return NpuContext(runtime, header.signature.inputs, file.path)


def _start_runtime() -> Any:
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):  # In a container, it prints what is missing.
            wheel = _import_wheel()
            return wheel.RKNNRuntime(root_dir=wheel.ROOT_DIR, target=None, device_id=None)
    except Exception as error:
        reason = " ".join(f"{error} {printed.getvalue()}".replace("*", "").split())
        raise ModelError(
            f"{PACKAGE} cannot reach the NPU; run `speechqueue doctor`. It says: {reason}"
        ) from error


def _import_wheel() -> Any:
    """Import the wheel, and restore the log level names that it replaces, or `setLevel` raises."""
    tables = {name: dict(getattr(logging, name)) for name in ("_nameToLevel", "_levelToName")}
    try:
        return import_module("rknnlite.api.rknn_runtime")
    finally:
        vars(logging).update(tables)
