"""Reading a model's weights from a safetensors file."""

import math
from copy import copy
from pathlib import Path
from typing import Any, Self

import ml_dtypes  # noqa: F401  (It gives numpy the bfloat16 in which some models are stored.)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from speechqueue.speech.errors import ModelError


class Tensors:
    """A safetensors file, read a tensor at a time. `tensors / "a"` is the part under `a.`."""

    def __init__(self, path: Path, kind: str) -> None:
        """`kind` completes "it is not from ...", for a file that lacks a tensor."""
        self._path, self._kind = path, kind
        self._prefix = ""
        # Pages of a mapped file would stay in the slot's memory once they were read.
        self._file = _open(path, "pread")
        self._names = frozenset(self._file.keys())

    def __truediv__(self, name: str | int) -> Self:
        part = copy(self)
        part._prefix += f"{name}."
        return part

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._names

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.stored(name).astype(np.float32, copy=False)

    def stored(self, name: str) -> NDArray[Any]:
        """The tensor in the file's own number type."""
        tensor: NDArray[Any] = self._file.get_tensor(self._full_name(name))
        return tensor

    def rows(self, name: str, indices: list[int]) -> NDArray[Any]:
        """A few rows of a table that is too large to hold."""
        # Without a mapping, each slice would read the whole table.
        table = _open(self._path, "mmap").get_slice(self._full_name(name))
        return np.concatenate([table[i : i + 1] for i in indices]).astype(np.float32)

    def shaped(self, name: str, *shape: int) -> NDArray[Any]:
        """The tensor, which must have the shape that the config implies."""
        tensor = self[name]
        if tensor.shape != shape:
            raise ModelError(
                f"{self._path} does not fit its config.json: {self._prefix}{name} has the shape "
                f"{list(tensor.shape)}, not {list(shape)}; take all files from one checkpoint"
            )
        return tensor

    def count(self) -> int:
        """How many values all the tensors in this part hold."""
        names = (name for name in self._names if name.startswith(self._prefix))
        return sum(math.prod(self._file.get_slice(name).get_shape()) for name in names)

    def _full_name(self, name: str) -> str:
        if name not in self:
            raise ModelError(
                f"{self._path} has no tensor {self._prefix}{name}; it is not from {self._kind}"
            )
        return self._prefix + name


def _open(path: Path, backend: str) -> Any:
    try:
        return safe_open(path, "numpy", backend=backend)
    except (SafetensorError, OSError) as error:
        raise ModelError(
            f"{path} is cut short or is not a safetensors file; download it again ({error})"
        ) from None
