"""A Qwen3-TTS checkpoint as parts that a slot can load, and their prices."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from speechqueue.domain.voices import Model
from speechqueue.speech.decoding.steps import Array, Step, graph_step
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.families.acoustic import Acoustic
from speechqueue.speech.families.cached_graphs import CachedGraphs, source_digest
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.config import TransformerConfig
from speechqueue.speech.families.qwen3.layout import Qwen3Layout
from speechqueue.speech.families.qwen3.source import CODEC_WEIGHTS, MODEL_WEIGHTS
from speechqueue.speech.families.qwen3.talker import Talker, cache_positions
from speechqueue.speech.families.qwen3.transformer import (
    BLOCK_SIZE,
    OnnxTransformer,
    exact_layers,
    position_bytes,
)
from speechqueue.speech.files.cache import cache_entry
from speechqueue.speech.files.tensors import Tensors
from speechqueue.speech.memory.parts import MIB, LoadOptions, Part

BUNDLE_SIZES = (16, 8, 4, 1)
GROUP_FRAMES = 8
"""The built-in decoder's B. A larger one takes more memory and is no faster."""

_BUILD_BYTES = 400 * MIB
_WORKING_BYTES = 96 * MIB
"""Prompts, a pass's activations, and what encoding a recording leaves behind."""
_TOKEN_BYTES = 500
_WEIGHT_BYTES = {"fp32": 4, "int8": 1 + 8 / BLOCK_SIZE}
"""The runtime keeps two floats for each block of 8-bit weights."""


class Qwen3Weights:
    def __init__(self, model: Model) -> None:
        self._checkpoint = checkpoint = Checkpoint(model.source)
        self.files = tuple(checkpoint.files.values())
        self.folder = checkpoint.folder
        self.precision: str = model.weights or "int8"
        self.layout = Qwen3Layout.of(checkpoint)

    def acoustic(self) -> Sequence[Part[Acoustic]]:
        talker = self._checkpoint.config.talker_config
        graphs = self._graphs(
            "graphs.transformer:write_transformers", "config.json", MODEL_WEIGHTS, self.precision
        )

        def load(size: int, slot: LoadOptions) -> Talker:
            configs = {"talker": talker, "predictor": talker.code_predictor_config}

            def read(folder: Path) -> list[OnnxTransformer]:
                return [
                    OnnxTransformer(folder / f"{name}.onnx", config, self.precision, slot.threads)
                    for name, config in configs.items()
                ]

            first, second = graphs.load(slot, read)
            return Talker(self._checkpoint, first, second, size, slot.on_progress)

        resident_bytes = self._resident_bytes()
        return [
            Part(
                (self.files, self.precision, size),
                partial(load, size),
                resident_bytes + cache_positions(size) * position_bytes(talker, self.precision),
                build_bytes=graphs.build_bytes,
            )
            for size in BUNDLE_SIZES
        ]

    def decoder(self) -> Part[Step]:
        graphs = self._graphs(
            "graphs.decoder:write_built_in",
            "speech_tokenizer/config.json",
            CODEC_WEIGHTS,
            GROUP_FRAMES,
        )

        def load(slot: LoadOptions) -> Step:
            session = graphs.load(
                slot, lambda folder: Session(folder / "decoder.onnx", slot.threads)
            )
            return graph_step(session, self.layout, GROUP_FRAMES, padded=False)

        config = self.layout.config
        last_channels = config.decoder_dim >> len(config.upsample_rates)
        largest_tensor = GROUP_FRAMES * config.samples_per_frame * last_channels
        values = (self._checkpoint.codec / "decoder").count() + 17 * largest_tensor
        return Part(graphs.entry, load, 4 * values + 16 * MIB, build_bytes=graphs.build_bytes)

    def reference(self) -> Part[Step]:
        return self.decoder()

    def write_step_graph(self, size: int, path: Path) -> None:
        from speechqueue.speech.families.qwen3.graphs.decoder import write_step_graph

        write_step_graph(self._checkpoint, size, path)

    def sample_frames(self, count: int) -> tuple[Array, None]:
        """Draw random codes, which are lifelike since each names a vector learned from speech."""
        config = self.layout.config
        shape = count, config.num_quantizers
        return np.random.default_rng(0).integers(config.codebook_size, size=shape), None

    def _graphs(self, writer: str, config: str, tensors: str, setting: object) -> CachedGraphs:
        files = self._checkpoint.files
        key = source_digest("families/qwen3"), files[config].digest, files[tensors].digest, setting
        return CachedGraphs(
            cache_entry("qwen3-graphs", key),
            (files[config], files[tensors]),
            f"{__package__}.{writer}",
            (self.folder, setting),
            _BUILD_BYTES,
        )

    def _resident_bytes(self) -> int:
        config, talker = self._checkpoint.config.talker_config, self._checkpoint.model / "talker"
        predictor = talker / "code_predictor"
        return (
            self._transformer_bytes(talker, config, "codec_head")
            + self._transformer_bytes(predictor, config.code_predictor_config, "lm_head")
            + 4 * (talker / "text_projection").count()
            + _TOKEN_BYTES * config.text_vocab_size
            + _WORKING_BYTES
        )

    def _transformer_bytes(self, tensors: Tensors, config: TransformerConfig, heads: str) -> int:
        layers = (tensors / "model.layers").count()
        exact = layers * exact_layers(config, self.precision) / config.num_hidden_layers
        rest = layers - exact + (tensors / heads).count()
        embeddings = (tensors / "model.codec_embedding").count()
        return int(4 * exact + _WEIGHT_BYTES[self.precision] * rest + 2 * embeddings)
