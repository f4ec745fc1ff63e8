"""The fields that we read from a checkpoint's JSON files. Defaults are the official classes'."""

import math
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from speechqueue.speech.errors import ModelError

SAMPLE_RATE = 24_000

LANGUAGES = {
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fr": "french",
    "it": "italian",
    "ja": "japanese",
    "ko": "korean",
    "pt": "portuguese",
    "ru": "russian",
    "zh": "chinese",
}


class Layers(BaseModel):
    """A stack of transformer layers."""

    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    rope_theta: float = 10_000
    attention_bias: Literal[False] = False


class TransformerConfig(Layers):
    """The config of the talker or of the code predictor."""

    vocab_size: int
    rms_norm_eps: float = 1e-6


class TalkerConfig(TransformerConfig):
    code_predictor_config: TransformerConfig
    num_code_groups: int
    text_vocab_size: int
    codec_language_id: dict[str, int]
    codec_pad_id: int
    codec_bos_id: int
    codec_eos_token_id: int
    codec_think_id: int
    codec_nothink_id: int
    codec_think_bos_id: int
    codec_think_eos_id: int
    spk_id: dict[str, int] = {}
    """Each speaker's row of the first codebook."""
    spk_is_dialect: dict[str, str | Literal[False]] = {}
    """Each speaker's dialect, as a key of `codec_language_id`."""


class SpeakerEncoderConfig(BaseModel):
    enc_dilations: list[int] = [1, 2, 3, 4, 1]
    enc_res2net_scale: int = 8


class ModelConfig(BaseModel):
    """`config.json`."""

    model_type: Literal["qwen3_tts"]
    tokenizer_type: Literal["qwen3_tts_tokenizer_12hz"]
    tts_model_type: Literal["base", "custom_voice", "voice_design"]
    tts_model_size: str | None = None
    talker_config: TalkerConfig
    speaker_encoder_config: SpeakerEncoderConfig = SpeakerEncoderConfig()
    im_start_token_id: int
    im_end_token_id: int
    tts_pad_token_id: int
    tts_bos_token_id: int
    tts_eos_token_id: int

    @property
    def clones(self) -> bool:
        """Whether it is a Base checkpoint. The others have no speaker encoder."""
        return self.tts_model_type == "base"

    @property
    def designs(self) -> bool:
        return self.tts_model_type == "voice_design"

    @property
    def speakers(self) -> list[str]:
        return list(self.talker_config.spk_id) if self.tts_model_type == "custom_voice" else []

    @property
    def takes_instructions(self) -> bool:
        """Whether it follows instructions. The official package drops the 0.6B CustomVoice's."""
        return self.designs or (not self.clones and self.tts_model_size != "0b6")

    @property
    def languages(self) -> list[str]:
        known = self.talker_config.codec_language_id
        return [code for code, name in LANGUAGES.items() if name in known]

    @model_validator(mode="after")
    def _check_it_has_a_voice(self) -> Self:
        if not (self.clones or self.designs or self.speakers):
            raise ValueError("its spk_id names no speaker")
        return self


class GenerationConfig(BaseModel):
    """`generation_config.json`. The "subtalker" is the code predictor."""

    do_sample: bool = True
    temperature: float = Field(0.9, gt=0)
    top_k: int = Field(50, ge=0)
    top_p: float = Field(1.0, ge=0, le=1)
    repetition_penalty: float = Field(1.05, gt=0)
    subtalker_dosample: bool = True
    subtalker_temperature: float = Field(0.9, gt=0)
    subtalker_top_k: int = Field(50, ge=0)
    subtalker_top_p: float = Field(1.0, ge=0, le=1)


class EncoderConfig(BaseModel):
    num_hidden_layers: int = 8
    num_attention_heads: int = 8
    rope_theta: float = 10_000
    norm_eps: float = 1e-5
    upsampling_ratios: list[int] = [8, 6, 5, 4]
    num_residual_layers: Literal[1] = 1
    pad_mode: Literal["constant"] = "constant"


class DecoderConfig(Layers):
    num_quantizers: int
    codebook_size: int
    codebook_dim: int
    latent_dim: int
    decoder_dim: int
    sliding_window: int
    upsampling_ratios: list[int]
    upsample_rates: list[int]
    rms_norm_eps: float = 1e-5

    @property
    def samples_per_frame(self) -> int:
        return math.prod(self.upsampling_ratios + self.upsample_rates)


class CodecConfig(BaseModel):
    """`speech_tokenizer/config.json`."""

    model_type: Literal["qwen3_tts_tokenizer_12hz"]
    encoder_config: EncoderConfig = EncoderConfig()
    decoder_config: DecoderConfig


_ConfigT = TypeVar("_ConfigT", bound=BaseModel)


def read_config(kind: type[_ConfigT], path: Path) -> _ConfigT:
    try:
        return kind.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise ModelError(f"cannot open model {path}: {error.strerror}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or "the file"
        found = f" is {fault['input']!r}" if fault["type"] == "literal_error" else ""
        raise ModelError(
            f"{path} does not describe a Qwen3-TTS 12Hz model: "
            f"{field}{found} ({fault['msg'].lower()})"
        ) from None
