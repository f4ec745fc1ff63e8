"""Turns a segment into what the talker is fed.

The talker reads two tracks at once, summed: text tokens, and codec tokens or frames.
"""

import re
from dataclasses import dataclass

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.cloning.clone import Clone
from speechqueue.speech.families.qwen3.config import LANGUAGES

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""How Qwen's vocabulary was split when it was learned."""


@dataclass(frozen=True)
class Prompt:
    opening: Array
    """[steps, width], fed before the first frame."""
    trailing_text: Array
    """The rest of the text track, a step for each frame. The last is padding, and repeats."""

    def text_at(self, frame: int) -> Array:
        step: Array = self.trailing_text[min(frame, len(self.trailing_text) - 1)]
        return step


class Embedder:
    """The tokeniser and the embedding tables."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config = checkpoint.config
        self._tensors = tensors = checkpoint.model / "talker"
        try:
            pairs = models.BPE(checkpoint.vocabulary_path, checkpoint.merges_path, byte_level=True)
        except Exception as error:  # The library raises nothing narrower.
            raise ModelError(
                f"vocab.json or merges.txt in {checkpoint.folder} is damaged; "
                f"download both again ({error})"
            ) from None
        # It has no special tokens, so a user's `<|im_end|>` stays text.
        tokenizer = Tokenizer(pairs)
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORDS))
        self._tokenizer = tokenizer.compile()

        self._projection = [
            (tensors[f"text_projection.{name}.weight"], tensors[f"text_projection.{name}.bias"])
            for name in ("linear_fc1", "linear_fc2")
        ]
        later = range(self._config.talker_config.num_code_groups - 1)
        self._codebooks = [
            tensors.stored("model.codec_embedding.weight"),
            *(tensors.stored(f"code_predictor.model.codec_embedding.{i}.weight") for i in later),
        ]

    def codes(self, codebook: int, codes: Array | list[int]) -> Array:
        return self._codebooks[codebook][codes].astype(np.float32)

    def frames(self, frames: Array) -> Array:
        summed: Array = np.sum([self.codes(i, codes) for i, codes in enumerate(frames.T)], axis=0)
        return summed

    def prompt(self, text: str, language: str | None, clone: Clone) -> Prompt:
        config, talker = self._config, self._config.talker_config
        pad, begin = self._text([config.tts_pad_token_id, config.tts_bos_token_id])
        role = self._text([config.im_start_token_id, *self._tokens("assistant\n")])

        control = self.codes(0, self._language_tokens(language))
        codec_pad, codec_begin = self.codes(0, [talker.codec_pad_id, talker.codec_bos_id])
        header = np.vstack([role, control + pad, clone.speaker + pad, codec_pad + begin])

        # The transcript and the recording's frames come first, as if the talker had just said them.
        tokens = [*self._tokens(clone.transcript), *self._tokens(text), config.tts_eos_token_id]
        codec_track = np.vstack([codec_begin, self.frames(clone.frames)])
        steps = len(codec_track)
        padding = np.tile(pad, (max(0, steps - len(tokens)) + 1, 1))
        text_track = np.vstack([self._text(tokens), padding])
        return Prompt(np.vstack([header, text_track[:steps] + codec_track]), text_track[steps:])

    def _language_tokens(self, language: str | None) -> list[int]:
        """The tokens for a language code, locale or English name. With none, the talker guesses."""
        talker = self._config.talker_config
        opening, closing = talker.codec_think_bos_id, talker.codec_think_eos_id
        word = re.split(r"[-_]", (language or "auto").strip().lower())[0]
        if word == "auto":
            return [talker.codec_nothink_id, opening, closing]
        token = talker.codec_language_id.get(LANGUAGES.get(word, word))
        if token is None:
            known = (code for code, name in LANGUAGES.items() if name in talker.codec_language_id)
            raise SegmentError(
                f"this model does not speak {language!r}; choose from {', '.join(known)} or auto"
            )
        return [talker.codec_think_id, opening, token, closing]

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text).ids

    def _text(self, tokens: list[int]) -> Array:
        (first, first_bias), (second, second_bias) = self._projection
        x = self._tensors.rows("model.text_embedding.weight", tokens) @ first.T + first_bias
        silu = x * (1 + np.tanh(x / 2)) / 2
        projected: Array = silu @ second.T + second_bias
        return projected
