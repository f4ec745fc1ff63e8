"""A packed network on disk. Its arrays are mapped, so all of a host's slots share one copy."""

import mmap
import pickle
from pathlib import Path
from typing import Any

_ALIGNMENT_BYTES = 64


def save_network(network: object, path: Path) -> None:
    """Write `path`, and the arrays beside it. It is for the cache, which holds code anyway."""
    buffers: list[pickle.PickleBuffer] = []
    pickled, spans = pickle.dumps(network, 5, buffer_callback=buffers.append), []
    with path.with_suffix(".arrays").open("wb") as file:
        file.write(bytes(_ALIGNMENT_BYTES))  # An empty file cannot be mapped.
        for buffer in buffers:
            start = file.tell()
            spans.append(slice(start, start + file.write(buffer.raw())))
            file.write(bytes(-file.tell() % _ALIGNMENT_BYTES))
    path.write_bytes(pickle.dumps((pickled, spans)))


def load_network(path: Path) -> Any:
    pickled, spans = pickle.loads(path.read_bytes())
    with path.with_suffix(".arrays").open("rb") as file:
        arrays = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
    return pickle.loads(pickled, buffers=[arrays[span] for span in spans])
