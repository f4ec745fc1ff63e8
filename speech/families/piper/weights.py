"""A Piper voice's files, and the parts that a slot can load from them."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from speechqueue.domain.segments import Segment
from speechqueue.domain.voices import Model
from speechqueue.speech.child_process import run_in_child
from speechqueue.speech.decoding.steps import Array, Step
from speechqueue.speech.engines import sessions
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.acoustic import Acoustic
from speechqueue.speech.families.cached_graphs import CachedGraphs, source_digest
from speechqueue.speech.families.piper.acoustic import CutAcoustic, PiperAcoustic, UncutAcoustic
from speechqueue.speech.families.piper.config import locate_files, read_config
from speechqueue.speech.families.piper.graph_info import GraphInfo
from speechqueue.speech.families.piper.layout import PiperLayout
from speechqueue.speech.families.piper.requirements import fetch_downloads
from speechqueue.speech.families.piper.stages import Stage, load_graph, staged_step
from speechqueue.speech.families.weights import require_fp32
from speechqueue.speech.files.cache import cache_entry, cached_json
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import MIB, LoadOptions, Part

log = logging.getLogger(__name__)

_BUILD = f"{__package__}.graphs.build"
_GROUP_FRAMES = 512
_SAMPLE_TEXT = "[[ðə kwˈɪk bɹˈaʊn fˈɑks dʒˈʌmps ˈoʊvə ðə lˈeɪzi dˈɑɡ.]]"

# Working memory, fitted to the peaks that benchmarks/guard.py measures.
_SEGMENT_BYTES = 168 * MIB
"""The encoder on the longest phrase, the flow, and the longest segment's frames and audio."""
_UNCUT_BYTES = 1024 * MIB
_DECODER_BYTES = 28 * MIB
"""Besides as much again as the weights: wide layers have large tensors too."""
_REFERENCE_BYTES = 48 * MIB


class PiperWeights:
    precision = "fp32"

    def __init__(self, model: Model) -> None:
        require_fp32(model)
        path, config_path = locate_files(model.source)
        config = File.open(config_path)
        self._config = read_config(config.path)
        fetch_downloads(self._config)  # Now, while a slot may take any time.
        self._graph = File.open(path)
        self.files = (self._graph, config)
        self.folder = self._graph.path.parent
        key = (self._graph.digest, source_digest("piper"))
        self._info = info = GraphInfo(
            **cached_json(
                "graph-info", key, lambda: run_in_child(f"{_BUILD}:inspect_graph", self._graph.path)
            )
        )
        if info.unsupported:
            log.warning("%s is rendered without rewrites: %s", model.source, info.unsupported)
        self._graphs = self._cached_graphs(cache_entry("piper", (key, sessions.runtime_key())))
        self.layout = PiperLayout(
            self._config.sample_rate,
            self._graph.digest,
            info.samples_per_frame,
            info.latent_channels,
            info.speaker_channels,
            info.delay_samples,
            info.cache_size,
        )

    def acoustic(self) -> Sequence[Part[Acoustic]]:
        info = self._info
        working_bytes = _SEGMENT_BYTES if info.decoder_bytes else _UNCUT_BYTES
        host_bytes = info.acoustic_bytes + working_bytes
        key = (self.files, "acoustic")
        return [Part(key, self._load_acoustic, host_bytes, build_bytes=self._graphs.build_bytes)]

    def decoder(self) -> Part[Step]:
        if self._info.unsupported:
            return self.reference() or Part("no decoder", lambda slot: _PASS_THROUGH, 0)
        host_bytes = 2 * self._info.rewritten_bytes + _DECODER_BYTES
        return Part((self._graph, "decoder"), lambda slot: self._step("decoder", slot), host_bytes)

    def reference(self) -> Part[Step] | None:
        if not self._info.decoder_bytes:
            return None
        host_bytes = self._info.decoder_bytes + _REFERENCE_BYTES
        key = (self._graph, "reference")
        return Part(key, lambda slot: self._step("reference", slot), host_bytes)

    def write_step_graph(self, size: int, path: Path) -> None:
        if self._info.unsupported:
            raise ModelError(f"{self._graph.path} has no step graph: {self._info.unsupported}")
        run_in_child(
            f"{_BUILD}:write_step_graph", self._graph.path, asdict(self.layout), size, path
        )

    def sample_frames(self, count: int) -> tuple[Array, Array | None]:
        spoken = self._load_acoustic(LoadOptions()).speak(Segment(_SAMPLE_TEXT, _SAMPLE_TEXT))
        return np.resize(spoken.frames, (count, spoken.frames.shape[1])), spoken.speaker

    def _cached_graphs(self, entry: Path) -> CachedGraphs:
        path, info = self._graph.path, self._info
        writer, *arguments = (
            ("write_cut", path, info.latent_channels, not info.unsupported)
            if info.decoder_bytes
            else ("write_uncut", path)
        )
        writer_bytes = 100 * MIB + 6 * self._graph.size_bytes
        return CachedGraphs(entry, [self._graph], f"{_BUILD}:{writer}", arguments, writer_bytes)

    def _session(self, name: str, slot: LoadOptions) -> Session:
        return self._graphs.load(
            slot, lambda folder: load_graph(folder / f"{name}.onnx", slot), (name,)
        )

    def _stages(self, kind: str, slot: LoadOptions) -> list[Stage]:
        def read(folder: Path) -> list[Stage]:
            return [
                Stage.load(folder / f"{name}.onnx", extent, slot)
                for name, extent in json.loads((folder / "extents.json").read_text()).items()
                if name.startswith(kind)
            ]

        return self._graphs.load(slot, read, ("extents.json", kind))

    def _step(self, kind: str, slot: LoadOptions) -> Step:
        return staged_step(self._stages(kind, slot), _GROUP_FRAMES)

    def _load_acoustic(self, slot: LoadOptions) -> PiperAcoustic:
        if not self._info.decoder_bytes:
            return UncutAcoustic(self._config, self._session("uncut", slot), slot)
        encoder = self._session("encoder", slot)
        (flow,) = self._stages("flow", slot)
        return CutAcoustic(self._config, encoder, slot, flow)


_PASS_THROUGH = Step(2**31, lambda frames, state, speaker, last: (frames.reshape(-1), None))
"""The frames of a voice that cannot be cut are its samples."""
