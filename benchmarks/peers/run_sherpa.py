"""sherpa-onnx as a peer. See batch.py. Its model is a copy of the voice from to_sherpa.py."""

from functools import partial

import batch
import numpy as np
import sherpa_onnx
from piper.phonemize_espeak import EspeakPhonemizer


def load(model, config, threads):
    """sherpa-onnx 2 has no espeak of its own, so it is given Piper's phonemes."""
    global tts, phonemise
    phonemise = partial(EspeakPhonemizer().phonemize, config["espeak"]["voice"])
    settings = config["inference"]
    vits = sherpa_onnx.OfflineTtsVitsModelConfig(
        model=str(model),
        tokens=str(model.with_name("tokens.txt")),
        noise_scale=settings["noise_scale"],
        noise_scale_w=settings["noise_w"],
        length_scale=settings["length_scale"],
    )
    models = sherpa_onnx.OfflineTtsModelConfig(vits=vits, num_threads=threads)
    tts = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(models))


def speak(text):
    order = sherpa_onnx.GenerationConfig()
    order.phoneme_codepoints = [list(map(ord, sentence)) for sentence in phonemise(text)]
    order.silence_scale = 1  # Spares it the pass that shortens pauses.
    samples = np.asarray(tts.generate(text, order).samples, np.float32)
    return (samples * 32767).astype("<i2").tobytes()


if __name__ == "__main__":
    batch.main(load, speak)
