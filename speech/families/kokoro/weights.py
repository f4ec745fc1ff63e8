"""Kokoro's files, and the parts that a slot can load from them. All speakers share those."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speechqueue.domain.segments import Segment, SpeechOptions
from speechqueue.domain.voices import Model, kokoro
from speechqueue.speech.child_process import run_in_child
from speechqueue.speech.decoding.steps import Array, Step
from speechqueue.speech.engines.sessions import Session, runtime_key
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.acoustic import Acoustic
from speechqueue.speech.families.cached_graphs import CachedGraphs, source_digest
from speechqueue.speech.families.kokoro.acoustic import GRAPHS, KokoroAcoustic
from speechqueue.speech.families.kokoro.frames import decoder_inputs
from speechqueue.speech.families.kokoro.fused import FusedDecoder
from speechqueue.speech.families.kokoro.layout import KokoroLayout, correct_export
from speechqueue.speech.families.kokoro.source import locate_files
from speechqueue.speech.families.kokoro.styles import read_styles
from speechqueue.speech.families.weights import require_fp32
from speechqueue.speech.files.cache import cache_entry
from speechqueue.speech.files.file import File
from speechqueue.speech.kernels.runner import Runner
from speechqueue.speech.kernels.store import load_network
from speechqueue.speech.kernels.targets import host_targets
from speechqueue.speech.memory import allocator
from speechqueue.speech.memory.parts import MIB, LoadOptions, Part

log = logging.getLogger(__name__)

_BUILD = f"{__package__}.graphs.build"
_SAMPLE_TEXT = (
    "[[ðə kwˈɪk bɹˈaʊn fˈɑks dʒˈʌmps ˈoʊvə ðə lˈeɪzi dˈɑɡ]], [[ænd sˈɪks ʃˈɪps sˈeɪl pˈæst]]."
)
_SAMPLE_SILENCE_FRAMES = 8

# Weights and working memory, fitted to the peaks that benchmarks/guard.py measures.
_ACOUSTIC_BYTES = 400 * MIB
_DECODER_BYTES = 380 * MIB
_REFERENCE_BYTES = 400 * MIB
_WRITER_BYTES = 1400 * MIB


class KokoroWeights:
    precision = "fp32"

    def __init__(self, model: Model) -> None:
        require_fp32(model)
        self.files = tuple(map(File.open, locate_files(model.source)))
        config, self._tokenizer, *self._speakers, self._graph = self.files
        self.folder = config.path.parent
        self.layout = KokoroLayout(self._graph.digest)
        self._vocabulary = _read_vocabulary(self._tokenizer.path)
        for speaker in self._speakers:
            read_styles(speaker.path)
        self._target = host_targets()[0]
        key = (
            self._graph.digest,
            source_digest("families/kokoro"),
            runtime_key(),
            self._target.name,
        )
        arguments = [self._graph.path, self._target.name]
        self._graphs = CachedGraphs(
            cache_entry("kokoro", key),
            [self._graph],
            f"{_BUILD}:write_cuts",
            arguments,
            _WRITER_BYTES,
        )

    def acoustic(self) -> Sequence[Part[Acoustic]]:
        key = (self._graph, self._tokenizer, self.folder.resolve(), "acoustic")
        build_bytes = self._graphs.build_bytes
        return [Part(key, self._load_acoustic, _ACOUSTIC_BYTES, build_bytes=build_bytes)]

    def decoder(self) -> Part[Step]:
        return Part((self._graph, "decoder"), self._load_decoder, _DECODER_BYTES)

    def reference(self) -> Part[Step]:
        return Part((self._graph, "reference"), self._load_reference, _REFERENCE_BYTES)

    def write_step_graph(self, size: int, path: Path) -> None:
        digest = self.layout.decoder_digest
        run_in_child(f"{_BUILD}:write_engine_graph", self._graph.path, digest, size, path)

    def sample_frames(self, count: int) -> tuple[Array, Array | None]:
        names = [file.path.stem for file in self._speakers]
        options = SpeechOptions(speaker=next(filter(kokoro.find_language, names), names[0]))
        segment = Segment(_SAMPLE_TEXT, _SAMPLE_TEXT, options=options)
        frames, style, _ = self._load_acoustic(LoadOptions()).speak(segment)
        return np.resize(frames[_SAMPLE_SILENCE_FRAMES:], (count, frames.shape[1])), style

    def _load_acoustic(self, slot: LoadOptions) -> KokoroAcoustic:
        sessions = {name: self._session(name, slot) for name in GRAPHS}
        return KokoroAcoustic(self._vocabulary, self.folder / "voices", sessions, slot)

    def _load_decoder(self, slot: LoadOptions) -> Step:
        fused = self._graphs.load(slot, lambda folder: load_network(folder / "fused"), ("fused",))
        if not isinstance(fused, FusedDecoder):
            log.warning("Kokoro runs its decoder without the fused kernels: %s", fused)
            return self._load_reference(slot)
        runner = Runner(self._target, slot)

        def run(frames: Array, state: None, style: Array | None, last: bool) -> tuple[Array, None]:
            assert style is not None
            return fused.run(runner, frames, style), None

        return Step(self.layout.built_in_size, run)

    def _load_reference(self, slot: LoadOptions) -> Step:
        session = self._session("decoder", slot, keep_memory=False)

        def run(frames: Array, state: None, style: Array | None, last: bool) -> tuple[Array, None]:
            assert style is not None
            allocator.return_free_memory()  # What the kernels have freed is of no use to it.
            [audio] = session.run_named({**decoder_inputs(frames), "style": style})
            return correct_export(audio[0]), None

        return Step(self.layout.built_in_size, run, session.close)

    def _session(self, name: str, slot: LoadOptions, keep_memory: bool = True) -> Session:
        def read(folder: Path) -> Session:
            path = folder / f"{name}.onnx"
            return Session(
                path,
                slot.threads,
                optimised=True,
                spin=True,
                keep_memory=keep_memory,
                on_progress=slot.on_progress,
            )

        return self._graphs.load(slot, read, (name,))


def _read_vocabulary(path: Path) -> dict[str, int]:
    try:
        vocabulary = json.loads(path.read_bytes())["model"]["vocab"]
        return {symbol: int(token) for symbol, token in vocabulary.items() if token}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is not Kokoro's tokenizer: {error!r}") from None
