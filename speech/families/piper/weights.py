"""A Piper voice's files, and the parts that a slot can load from them."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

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
from speechqueue.speech.families.piper.fused import FusedFlow, FusedStage
from speechqueue.speech.families.piper.graph_info import GraphInfo
from speechqueue.speech.families.piper.layout import PiperLayout
from speechqueue.speech.families.piper.requirements import fetch_downloads
from speechqueue.speech.families.piper.stages import Stage, load_graph, staged_step
from speechqueue.speech.families.weights import require_fp32
from speechqueue.speech.files.cache import cache_entry, cached_json
from speechqueue.speech.files.file import File
from speechqueue.speech.kernels.runner import Runner
from speechqueue.speech.kernels.store import load_network
from speechqueue.speech.kernels.targets import host_targets
from speechqueue.speech.memory.parts import MIB, LoadOptions, Part

log = logging.getLogger(__name__)

_BUILD = f"{__package__}.graphs.build"
_STAGES = "stages.json"
_GROUP_FRAMES = 512
_SAMPLE_TEXT = "[[ðə kwˈɪk bɹˈaʊn fˈɑks dʒˈʌmps ˈoʊvə ðə lˈeɪzi dˈɑɡ.]]"

# Working memory, fitted to the peaks that benchmarks/guard.py measures.
_SEGMENT_BYTES = 200 * MIB
"""The encoder on the longest phrase, the flow, and the longest segment's frames and audio."""
_UNCUT_BYTES = 1024 * MIB
_DECODER_BYTES = 28 * MIB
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
        key = (self._graph.digest, source_digest("families/piper"))
        self._info = info = GraphInfo(
            **cached_json(
                "graph-info", key, lambda: run_in_child(f"{_BUILD}:inspect_graph", self._graph.path)
            )
        )
        self._source, self._target = model.source, host_targets()[0]
        if info.unfused:
            self._warn_unfused("decoder", info.unfused)
        entry = cache_entry("piper", (key, sessions.runtime_key(), self._target.name))
        self._graphs = self._cached_graphs(entry)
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
        host_bytes = info.acoustic_bytes + info.fused_flow_bytes + working_bytes
        key = (self.files, "acoustic")
        return [Part(key, self._load_acoustic, host_bytes, build_bytes=self._graphs.build_bytes)]

    def decoder(self) -> Part[Step]:
        if self._info.unfused:
            return self.reference() or Part("no decoder", lambda slot: _PASS_THROUGH, 0)
        host_bytes = self._info.fused_decoder_bytes + _DECODER_BYTES
        return Part((self._graph, "decoder"), self._load_decoder, host_bytes)

    def reference(self) -> Part[Step] | None:
        if not self._info.decoder_bytes:
            return None
        host_bytes = self._info.decoder_bytes + _REFERENCE_BYTES
        return Part((self._graph, "reference"), self._load_reference, host_bytes)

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
            ("write_cut", path, asdict(info), self._target.name)
            if info.decoder_bytes
            else ("write_uncut", path)
        )
        writer_bytes = 100 * MIB + 6 * self._graph.size_bytes
        return CachedGraphs(entry, [self._graph], f"{_BUILD}:{writer}", arguments, writer_bytes)

    def _session(self, name: str, slot: LoadOptions) -> Session:
        return self._graphs.load(
            slot, lambda folder: load_graph(folder / f"{name}.onnx", slot), (name,)
        )

    def _untouched(self, name: str, slot: LoadOptions) -> Stage:
        def read(folder: Path) -> Stage:
            return Stage.load(folder / f"{name}.onnx", _read_stages(folder)[name], slot)

        return self._graphs.load(slot, read, (_STAGES, name))

    def _fused(self, name: str, slot: LoadOptions) -> Any:
        return self._graphs.load(slot, lambda folder: load_network(folder / name), (name,))

    def _load_reference(self, slot: LoadOptions) -> Step:
        return staged_step([self._untouched("reference", slot)], _GROUP_FRAMES)

    def _load_decoder(self, slot: LoadOptions) -> Step:
        fused, runner = self._fused("fused_decoder", slot), Runner(self._target, slot)
        return staged_step([_on_kernels(stage, runner, slot) for stage in fused], _GROUP_FRAMES)

    def _load_acoustic(self, slot: LoadOptions) -> PiperAcoustic:
        if not self._info.decoder_bytes:
            return UncutAcoustic(self._config, self._session("uncut", slot), slot)
        encoder = self._session("encoder", slot)
        frame_seconds = self.layout.samples_per_frame / self.layout.sample_rate
        untouched = cache(partial(self._untouched, "flow", slot))
        if reason := self._graphs.load(slot, _read_stages, (_STAGES,)).get("unfused_flow"):
            self._warn_unfused("flow", reason)
            return CutAcoustic(self._config, encoder, slot, untouched(), None, frame_seconds)
        flow = _on_kernels(self._fused("fused_flow", slot), Runner(self._target, slot), slot)
        return CutAcoustic(self._config, encoder, slot, flow, untouched, frame_seconds)

    def _warn_unfused(self, network: str, reason: str) -> None:
        log.warning("%s runs its %s without the fused kernels: %s", self._source, network, reason)


def _read_stages(folder: Path) -> Any:
    return json.loads((folder / _STAGES).read_text())


def _on_kernels(network: FusedFlow | FusedStage, runner: Runner, slot: LoadOptions) -> Stage:
    return Stage(partial(network.run, runner), network.extent, slot.on_progress)


_PASS_THROUGH = Step(2**31, lambda frames, state, speaker, last: (frames.reshape(-1), None))
"""The frames of a voice that cannot be cut are its samples."""
