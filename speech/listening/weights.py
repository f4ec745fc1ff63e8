"""A recogniser's files, and the listener that a slot can load from them."""

import hashlib
from functools import cached_property
from pathlib import Path

from speechqueue.domain.voices import Model
from speechqueue.speech.engines import sessions
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.families.cached_graphs import CachedGraphs, source_digest
from speechqueue.speech.files.cache import cache_entry
from speechqueue.speech.files.file import File
from speechqueue.speech.files.tensors import Tensors
from speechqueue.speech.listening.config import SAFETENSORS, locate_files, read_config
from speechqueue.speech.listening.listener import METHOD, Listener
from speechqueue.speech.listening.recogniser import WINDOW_SECONDS, Recogniser
from speechqueue.speech.memory.parts import MIB, LoadOptions, Part

# Working memory, fitted to the peaks that benchmarks/guard.py measures.
_FIRST_LAYER_COPIES = 5
_CLIP_BYTES = 96 * MIB
"""The longest clip's samples, its logits and its alignment."""
_WEIGHT_BYTES = {"fp32": 4.0, "int8": 1.5}
"""In int8, a few layers stay exact."""


class ListenerWeights:
    """A listener's files, opened but not loaded."""

    def __init__(self, model: Model) -> None:
        self.files = tuple(map(File.open, paths := locate_files(model.source)))
        self._folder, self._weights = paths[0].parent, self.files[-1]
        self._config = read_config(self._folder)
        self._is_export = paths[-1].name != SAFETENSORS
        self._precision = "fp32" if self._is_export else model.weights or "int8"
        identity = [file.digest for file in self.files], self._precision
        self.digest = hashlib.sha256(repr((identity, METHOD)).encode()).hexdigest()[:32]
        self._graphs = CachedGraphs(
            cache_entry("listener", (identity, source_digest("listening"), sessions.runtime_key())),
            self.files,
            f"{__package__}.graph:write_recogniser",
            (self._folder, self._precision),
            200 * MIB + (3 if self._precision == "fp32" else 1) * self._weights.size_bytes,
        )

    def part(self) -> Part[Listener]:
        fields, size = self._config.fields, self._weights.size_bytes
        rows = WINDOW_SECONDS * self._config.sample_rate // fields["conv_stride"][0]
        working_bytes = _FIRST_LAYER_COPIES * 4 * rows * fields["conv_dim"][0] + _CLIP_BYTES
        if self._is_export:
            return Part(self.digest, self._load, size + working_bytes, loading_bytes=size)
        host_bytes = int(self._values * _WEIGHT_BYTES[self._precision]) + working_bytes
        return Part(self.digest, self._load, host_bytes, build_bytes=self._graphs.build_bytes)

    @cached_property
    def _values(self) -> int:
        return Tensors(self._folder / SAFETENSORS, "a CTC model").count()

    def _load(self, slot: LoadOptions) -> Listener:
        def read(folder: Path) -> Session:
            return Session(folder / "recogniser.onnx", slot.threads, optimised=True, spin=True)

        if self._is_export:
            session = Session(self._weights.path, slot.threads, spin=True)
        else:
            session = self._graphs.load(slot, read)
        recogniser = Recogniser(session, self._config, slot.on_progress)
        return Listener(recogniser, self._config, self.digest)


_opened: dict[Model, ListenerWeights] = {}


def open_listener(model: Model) -> ListenerWeights:
    """Download, open and check the files, but load nothing. A repeat costs a `stat` a file."""
    if model not in _opened or not all(file.is_current() for file in _opened[model].files):
        _opened[model] = ListenerWeights(model)
    return _opened[model]
