"""The speaker embedding of a recording: an ECAPA-TDNN over its mel spectrogram."""

import numpy as np
from scipy.special import expit, softmax

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.cloning.convolution import same_convolution
from speechqueue.speech.families.qwen3.config import SAMPLE_RATE
from speechqueue.speech.files.tensors import Tensors

_FFT_SAMPLES = 1024
_HOP_SAMPLES = 256
_MELS = 128


def embed_speaker(checkpoint: Checkpoint, audio: Array) -> Array:
    config, tensors = checkpoint.config.speaker_encoder_config, checkpoint.model / "speaker_encoder"
    first, *middle, last = config.enc_dilations
    x = _layer(_log_mels(audio), tensors / "blocks.0", first)
    outputs = []
    for index, dilation in enumerate(middle, 1):
        x = x + _block(x, tensors / "blocks" / index, dilation, config.enc_res2net_scale)
        outputs.append(x)
    x = _layer(np.concatenate(outputs), tensors / "mfa", last)
    return same_convolution(_pool(x, tensors / "asp"), tensors / "fc")[:, 0]


def _layer(x: Array, tensors: Tensors, dilation: int = 1) -> Array:
    return np.maximum(same_convolution(x, tensors / "conv", dilation), 0)


def _block(x: Array, tensors: Tensors, dilation: int, scale: int) -> Array:
    """Apply Res2Net, where each band of channels also sees the one before, then channel gates."""
    bands = np.split(_layer(x, tensors / "tdnn1"), scale)
    for index in range(1, scale):
        band = bands[index] + bands[index - 1] if index > 1 else bands[index]
        bands[index] = _layer(band, tensors / "res2net_block.blocks" / (index - 1), dilation)
    x = _layer(np.concatenate(bands), tensors / "tdnn2")
    squeezed = same_convolution(x.mean(axis=1, keepdims=True), tensors / "se_block.conv1")
    gate: Array = expit(same_convolution(np.maximum(squeezed, 0), tensors / "se_block.conv2"))
    return x * gate


def _pool(x: Array, tensors: Tensors) -> Array:
    """Each channel's mean and deviation over time, weighted by attention."""
    channels, length = x.shape
    weight, bias = tensors["tdnn.conv.weight"][..., 0], tensors["tdnn.conv.bias"][:, None]
    context = weight[:, channels:] @ _moments(x, 1 / length) + bias
    keys = np.tanh(np.maximum(weight[:, :channels] @ x + context, 0))
    return _moments(x, softmax(same_convolution(keys, tensors / "conv"), axis=1))


def _moments(x: Array, weights: Array | float) -> Array:
    mean = (weights * x).sum(axis=1, keepdims=True)
    variance = (weights * (x - mean) ** 2).sum(axis=1, keepdims=True)
    return np.concatenate([mean, np.sqrt(np.maximum(variance, 1e-12))])


def _log_mels(audio: Array) -> Array:
    padded = np.pad(audio, (_FFT_SAMPLES - _HOP_SAMPLES) // 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _FFT_SAMPLES)[::_HOP_SAMPLES]
    spectra = np.fft.rfft(windows * np.hanning(_FFT_SAMPLES + 1)[:-1].astype(np.float32))
    mels = _mel_filters() @ np.sqrt(np.abs(spectra) ** 2 + 1e-9).T
    logs: Array = np.log(np.maximum(mels, 1e-5))
    return logs


def _mel_filters() -> Array:
    """Triangles of equal area on Slaney's scale: linear up to 15 mels at 1 kHz, then geometric."""
    log_step, top_hz = np.log(6.4) / 27, SAMPLE_RATE / 2
    mels = np.linspace(0, 15 + np.log(top_hz / 1000) / log_step, _MELS + 2)
    edges_hz = 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) * log_step))
    bins_hz = np.linspace(0, top_hz, _FFT_SAMPLES // 2 + 1)
    corners = np.lib.stride_tricks.sliding_window_view(edges_hz, 3)
    filters = [np.interp(bins_hz, hz, [0, 2 / (hz[2] - hz[0]), 0]) for hz in corners]
    return np.array(filters, np.float32)
