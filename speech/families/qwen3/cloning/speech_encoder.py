"""The frames of a recording: Mimi's convolutions, transformer and residual quantiser."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, softmax

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint, codebook
from speechqueue.speech.families.qwen3.cloning.convolution import causal_convolution
from speechqueue.speech.families.qwen3.config import EncoderConfig
from speechqueue.speech.families.qwen3.rotary import rotary_angles
from speechqueue.speech.files.tensors import Tensors

# A minute of audio would take gigabytes in the first convolutions, so they run on chunks.
_CHUNK_STEPS = 50
_CONTEXT_STEPS = 5
"""More than the convolutions see to their left, so chunks give what one pass would."""


def encode_speech(checkpoint: Checkpoint, audio: Array, on_progress: Callable[[], None]) -> Array:
    """Encode audio as [frames, 16] codes."""
    config, tensors = checkpoint.codec_config.encoder_config, checkpoint.codec / "encoder"
    hop = math.prod(config.upsampling_ratios)
    chunks = []
    for start in range(0, math.ceil(len(audio) / hop), _CHUNK_STEPS):
        context = min(start, _CONTEXT_STEPS)
        chunk = audio[(start - context) * hop : (start + _CHUNK_STEPS) * hop]
        chunks.append(_convolutions(chunk, tensors / "encoder.layers", config)[:, context:])
        on_progress()

    x = np.concatenate(chunks, axis=1).T
    for index in range(config.num_hidden_layers):
        x = _transformer_layer(x, tensors / "encoder_transformer.layers" / index, config)
        on_progress()
    x = causal_convolution(x.T, tensors / "downsample.conv", 2, edge=True)

    later = checkpoint.config.talker_config.num_code_groups - 1
    codes = _quantise(x, tensors / "quantizer.semantic_residual_vector_quantizer", 1)
    codes += _quantise(x, tensors / "quantizer.acoustic_residual_vector_quantizer", later)
    return np.stack(codes, axis=1)


def _convolutions(audio: Array, layers: Tensors, config: EncoderConfig) -> Array:
    """Run each stage's residual, ELU and stride. Activations count in the layers' numbers."""
    x = causal_convolution(audio[None], layers / "0.conv")
    for stage, stride in enumerate(reversed(config.upsampling_ratios)):
        residual = layers / (3 * stage + 1) / "block"
        inner = causal_convolution(_elu(x), residual / "1.conv")
        x = x + causal_convolution(_elu(inner), residual / "3.conv")
        x = causal_convolution(_elu(x), layers / (3 * stage + 3) / "conv", stride)
    return causal_convolution(_elu(x), layers / (3 * len(config.upsampling_ratios) + 2) / "conv")


def _elu(x: Array) -> Array:
    return np.maximum(x, np.expm1(np.minimum(x, 0)))


def _transformer_layer(x: Array, layer: Tensors, config: EncoderConfig) -> Array:
    def norm(x: Array, name: str) -> Array:
        deviation = np.sqrt(x.var(axis=1, keepdims=True) + config.norm_eps)
        standard = (x - x.mean(axis=1, keepdims=True)) / deviation
        scaled: Array = standard * layer[f"{name}.weight"] + layer[f"{name}.bias"]
        return scaled

    attended = _attention(norm(x, "input_layernorm"), layer / "self_attn", config)
    x += attended * layer["self_attn_layer_scale.scale"]
    inner = norm(x, "post_attention_layernorm") @ layer["mlp.fc1.weight"].T
    x += (inner * ndtr(inner)) @ layer["mlp.fc2.weight"].T * layer["mlp_layer_scale.scale"]
    return x


def _attention(x: Array, tensors: Tensors, config: EncoderConfig) -> Array:
    """Attend causally to all steps: on a CPU the official package ignores the config's window."""
    q, k, v = (
        np.split(x @ tensors[f"{name}_proj.weight"].T, config.num_attention_heads, axis=1)
        for name in "qkv"
    )
    length, head_dim = q[0].shape
    angles = rotary_angles(0, length, head_dim, config.rope_theta)
    cos, sin = np.cos(angles), np.sin(angles)

    def rotated(head: Array) -> Array:
        low, high = np.split(head, 2, axis=1)
        return np.hstack([low * cos - high * sin, high * cos + low * sin])

    mask = np.triu(np.full((length, length), -np.inf, np.float32), 1)
    heads = [
        softmax(rotated(query) @ rotated(key).T / math.sqrt(head_dim) + mask, axis=1) @ value
        for query, key, value in zip(q, k, v, strict=True)
    ]
    attended: Array = np.hstack(heads) @ tensors["o_proj.weight"].T
    return attended


def _quantise(x: Array, tensors: Tensors, count: int) -> list[Array]:
    """Pick from each codebook the vector nearest to what those before it left over."""
    rest = (tensors["input_proj.weight"][..., 0] @ x).T.astype(np.float64)
    codes = []
    for index in range(count):
        vectors = codebook(tensors / "layers" / index / "codebook", "embed_sum").astype(np.float64)
        codes.append(((vectors**2).sum(axis=1) - 2 * rest @ vectors.T).argmin(axis=1))
        rest -= vectors[codes[-1]]
    return codes
