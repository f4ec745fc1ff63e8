"""What an `.rknn` file says of itself, read without Rockchip's runtime and without the weights.

Rockchip does not publish the format. As SDK 2.3.2 writes it, it is a 64-byte header, a FlatBuffer,
and a JSON description. The tests hold every field read here against that compiler's own output.
"""

import json
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechqueue.speech.decoding.steps import DECODER_DIGEST_KEY, Signature, Tensor
from speechqueue.speech.engines import Precision
from speechqueue.speech.errors import ModelError

_DIGEST_PREFIX = f"{DECODER_DIGEST_KEY}="
_COMPILED_CLEAN = "speechqueue.regtask_lines=0"

_MAGIC = b"RKNN"
_BUFFER_SIZE_AT = 16
_HEADER_BYTES = 64
# Numbers of fields in the FlatBuffer's root table.
_CUSTOM_STRING, _INPUT_TYPES, _OUTPUT_TYPES, _MEMORY_SIZES = 11, 12, 13, 19


@dataclass(frozen=True)
class Header:
    signature: Signature
    """With the types that the NPU works in. The runtime converts from float32 and back."""
    target: str
    """The chip that it was compiled for."""
    sdk_version: str
    scratch_bytes: int
    """What the runtime allocates for the tensors between ops."""
    label: str
    """Its "custom string", which is `make_label`'s if our converter built it."""

    @property
    def decoder_digest(self) -> str | None:
        _, prefix, digest = self.label.partition(_DIGEST_PREFIX)
        return digest if prefix else None

    @property
    def may_overflow(self) -> bool:
        """Whether our converter built it before it began to refuse register overflows."""
        return self.decoder_digest is not None and _COMPILED_CLEAN not in self.label.split()

    @property
    def precision(self) -> Precision:
        return "fp16" if self.signature.outputs[0].dtype == "float16" else "int8"


def make_label(decoder_digest: str) -> str:
    """Record that an engine compiled with no `REGTASK` line, and from which weights."""
    return f"{_COMPILED_CLEAN} {_DIGEST_PREFIX}{decoder_digest}"


def is_compiled(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_MAGIC)) == _MAGIC


def read_header(path: Path) -> Header:
    """Read the header. Raises `ModelError` for a damaged file, which the runtime must never get."""
    if not is_compiled(path):
        raise ModelError(
            f"cannot open model {path}: it is not an RKNN engine; "
            "build one with `speechqueue convert`"
        )
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return _parse(data)
        except (struct.error, LookupError, OverflowError, TypeError, ValueError) as error:
            raise ModelError(
                f"cannot open model {path}: the engine is cut short, damaged or from an old "
                "SDK; copy it again, or rebuild it with `speechqueue convert`"
            ) from error


def _parse(data: mmap.mmap) -> Header:
    end = _HEADER_BYTES + _number(data, "Q", _BUFFER_SIZE_AT)
    description = json.loads(data[end + 8 : end + 8 + _number(data, "Q", end)])
    types = json.loads(_string(data, _INPUT_TYPES)) | json.loads(_string(data, _OUTPUT_TYPES))
    return Header(
        Signature(_tensors(description, "input", types), _tensors(description, "output", types)),
        target=description["target_platform"][0],
        sdk_version=description["version"],
        # A count, then 64-bit sizes: of the weights, of the scratch space, and others.
        scratch_bytes=_number(data, "Q", _field(data, _MEMORY_SIZES) + 4 + 8),
        label=_string(data, _CUSTOM_STRING),
    )


def _tensors(description: Any, side: str, types: Any) -> tuple[Tensor, ...]:
    by_id = {tensor["tensor_id"]: tensor for tensor in description["norm_tensor"]}
    ports = {p["left_tensor_id"]: p for p in description["graph"] if p["left"] == side}
    found = (by_id[ports[index]["right_tensor_id"]] for index in range(len(ports)))
    return tuple(Tensor(t["url"], tuple(t["size"]), types[t["url"]]["dtype"]) for t in found)


def _string(data: mmap.mmap, field: int) -> str:
    start = _field(data, field)
    return data[start + 4 : start + 4 + _number(data, "I", start)].decode()


def _field(data: mmap.mmap, field: int) -> int:
    """Where the string or vector in that field of the root table starts."""
    table = _HEADER_BYTES + _number(data, "I", _HEADER_BYTES)
    offsets = table - _number(data, "i", table)
    entry = 4 + 2 * field
    if entry >= _number(data, "H", offsets) or not (offset := _number(data, "H", offsets + entry)):
        raise LookupError(f"no field {field}")
    return table + offset + _number(data, "I", table + offset)


def _number(data: mmap.mmap, kind: str, offset: int) -> int:
    number: int = struct.unpack_from(f"<{kind}", data, offset)[0]
    return number
