"""An official checkpoint: its files, its configs and its tensors."""

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.qwen3.config import (
    CodecConfig,
    GenerationConfig,
    ModelConfig,
    read_config,
)
from speechqueue.speech.families.qwen3.source import (
    CODEC_WEIGHTS,
    FILES,
    MODEL_WEIGHTS,
    locate,
    read_model_config,
)
from speechqueue.speech.files.file import File
from speechqueue.speech.files.tensors import Tensors

_KIND = "an official Qwen3-TTS 12Hz checkpoint"


class Checkpoint:
    """Opens a checkpoint: downloads what is missing, and finds a bad config or a truncated file."""

    def __init__(self, source: str) -> None:
        read_model_config(source)
        self.folder = folder = locate(source, FILES)
        self.files = {name: File.open(folder / name) for name in FILES}
        self.config = read_config(ModelConfig, folder / "config.json")
        self.generation = read_config(GenerationConfig, folder / "generation_config.json")
        self.codec_config = read_config(CodecConfig, folder / "speech_tokenizer/config.json")
        self.vocabulary_path, self.merges_path = folder / "vocab.json", folder / "merges.txt"
        self.model = Tensors(folder / MODEL_WEIGHTS, _KIND)
        self.codec = Tensors(folder / CODEC_WEIGHTS, _KIND)


def codebook(tensors: Tensors, sums: str) -> Array:
    """A quantiser's vectors, which are stored as running sums and counts."""
    vectors: Array = tensors[sums] / np.maximum(tensors["cluster_usage"], 1e-5)[:, None]
    return vectors
