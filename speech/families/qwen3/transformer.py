"""The runtime of the talker and the code predictor. Another need only be a `Transformer`."""

import mmap
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import EngineRunError
from speechqueue.speech.families.qwen3.config import TransformerConfig
from speechqueue.speech.families.qwen3.rotary import rotary_angles

BLOCK_SIZE = 32
"""How many 8-bit weights share a scale."""

CACHE_TYPES = {"int8": "float16", "fp32": "float32"}
"""The type of the KV cache, for each precision of the weights."""


class Cache(Protocol):
    """The keys and values of sequences that are stepped together, one a row. All start empty."""

    def feed(self, embeddings: Array, first_row: int = 0, head: int = 0) -> tuple[Array, Array]:
        """Add [rows, steps, width] to that many rows; return their last hidden states and logits.

        Several rows may be given more than one step only while they are empty.
        """

    def move(self, source: int, target: int) -> None:
        """Put one row's sequence in place of another's, and leave the source empty."""


class Transformer(Protocol):
    def cache(self, rows: int, positions: int) -> Cache:
        """Make a cache for `rows` sequences of up to `positions` steps. Unused room is free."""


def exact_layers(config: TransformerConfig, precision: str) -> int:
    """How many of the first layers keep fp32 weights.

    Every later layer magnifies their rounding, which would make half of all the noise.
    """
    return (
        config.num_hidden_layers if precision == "fp32" else max(1, config.num_hidden_layers // 14)
    )


def position_bytes(config: TransformerConfig, precision: str) -> int:
    """What one step of one sequence adds to the KV cache."""
    values = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim
    return values * np.dtype(CACHE_TYPES[precision]).itemsize


class OnnxTransformer(Session):
    """Runs a graph from `graphs/transformer.py` on ONNX Runtime."""

    def __init__(self, path: Path, config: TransformerConfig, precision: str, threads: int) -> None:
        super().__init__(path, threads)
        self._config = config
        self._cache_type = np.dtype(CACHE_TYPES[precision])

    def cache(self, rows: int, positions: int) -> Cache:
        return _OnnxCache(self._session, self._config, self._cache_type, rows, positions)


class _OnnxCache:
    """A KV cache in one anonymous mapping, which the graph writes in place.

    Its pages exist only once they are written, and go back to the system when a row is emptied.
    """

    def __init__(
        self,
        session: onnxruntime.InferenceSession,
        config: TransformerConfig,
        cache_type: np.dtype[np.floating],
        rows: int,
        positions: int,
    ) -> None:
        self._session = session
        self._config = config
        self._lengths = np.zeros(rows, np.int32)

        step_bytes = config.num_key_value_heads * config.head_dim * cache_type.itemsize
        while positions * step_bytes % mmap.PAGESIZE:  # A row must be whole pages to be released.
            positions += 1
        self._row_bytes = positions * step_bytes
        tables = 2 * config.num_hidden_layers
        self._memory = mmap.mmap(-1, tables * rows * self._row_bytes, mmap.MAP_PRIVATE)
        self._memory.madvise(mmap.MADV_NOHUGEPAGE)
        self._cache = np.frombuffer(self._memory, cache_type).reshape(
            tables, rows, config.num_key_value_heads, positions, config.head_dim
        )
        angles = rotary_angles(0, positions, config.head_dim, config.rope_theta)
        self._cos, self._sin = np.cos(angles).astype(cache_type), np.sin(angles).astype(cache_type)

    def feed(self, embeddings: Array, first_row: int = 0, head: int = 0) -> tuple[Array, Array]:
        count, steps, _ = embeddings.shape
        rows = slice(first_row, first_row + count)
        self._lengths[rows] += steps
        inputs = {
            "embeddings": embeddings,
            "head": np.array([head]),
            "last_position": self._lengths[rows] - 1,
            "longest": self._lengths[rows].max(keepdims=True),
            "cos": self._cos,
            "sin": self._sin,
        }
        hidden = np.empty((count, self._config.hidden_size), np.float32)
        logits = np.empty((count, self._config.vocab_size), np.float32)
        outputs = {"hidden": hidden, "logits": logits}
        for number, table in enumerate(self._cache):
            inputs[f"past_{number}"] = outputs[f"present_{number}"] = table[rows]
        self._run_in_place(inputs, outputs)
        return hidden, logits

    def move(self, source: int, target: int) -> None:
        length = self._lengths[source]
        for number, table in enumerate(self._cache):
            self._release(number, target)
            if source != target:
                table[target, :, :length] = table[source, :, :length]
                self._release(number, source)
        self._lengths[target] = length
        self._lengths[source] = 0

    def _run_in_place(self, inputs: dict[str, Array], outputs: dict[str, Array]) -> None:
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for name, array in outputs.items():
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        try:
            self._session.run_with_iobinding(binding)
        except Exception as error:  # The runtime's errors have no other common base.
            raise EngineRunError(f"ONNX Runtime failed: {error}") from error

    def _release(self, table: int, row: int) -> None:
        start = (table * len(self._lengths) + row) * self._row_bytes
        self._memory.madvise(mmap.MADV_DONTNEED, start, self._row_bytes)
