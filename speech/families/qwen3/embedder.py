"""Turns text tokens and codes into the vectors that the talker and the code predictor are fed."""

from collections.abc import Sequence

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.prompt import Position


class Embedder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._tensors = tensors = checkpoint.model / "talker"
        self._projection = [
            (tensors[f"text_projection.{name}.weight"], tensors[f"text_projection.{name}.bias"])
            for name in ("linear_fc1", "linear_fc2")
        ]
        later = range(checkpoint.config.talker_config.num_code_groups - 1)
        self._codebooks = [
            tensors.stored("model.codec_embedding.weight"),
            *(tensors.stored(f"code_predictor.model.codec_embedding.{i}.weight") for i in later),
        ]
        self._text_pad = self._text([checkpoint.config.tts_pad_token_id])

    def prompt(self, positions: Sequence[Position]) -> Array:
        """Embed some of a prompt, as [positions, width]."""
        vectors = self._text([position.token for position in positions])
        for vector, position in zip(vectors, positions, strict=True):
            for codebook, code in enumerate(position.codes):
                vector += self.codes(codebook, code)
            if position.speaker is not None:
                vector += position.speaker
        return vectors

    def frames(self, frames: Array) -> Array:
        """Embed frames that the talker has made, each over the text's padding."""
        summed: Array = np.sum([self.codes(i, codes) for i, codes in enumerate(frames.T)], axis=0)
        return summed + self._text_pad

    def codes(self, codebook: int, codes: Array | int) -> Array:
        vectors: Array = self._codebooks[codebook][codes].astype(np.float32)
        return vectors

    def _text(self, tokens: list[int]) -> Array:
        (first, first_bias), (second, second_bias) = self._projection
        x = self._tensors.rows("model.text_embedding.weight", tokens) @ first.T + first_bias
        silu = x * (1 + np.tanh(x / 2)) / 2
        projected: Array = silu @ second.T + second_bias
        return projected
