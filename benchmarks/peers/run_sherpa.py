"""sherpa-onnx as a peer. See batch.py. Its model is a copy from to_sherpa.py or copy_kokoro.py."""

from functools import partial

import batch
import sherpa_onnx
from piper.phonemize_espeak import EspeakPhonemizer


def load(model, config, threads):
    """sherpa-onnx 2 has no espeak of its own, so it is given Piper's phonemes."""
    global tts, phonemise
    phonemise = partial(EspeakPhonemizer().phonemize, config["espeak"]["voice"])
    models = sherpa_onnx.OfflineTtsModelConfig(num_threads=threads)
    files = {"model": str(model), "tokens": str(model.with_name("tokens.txt"))}
    if "kokoro" in config:
        speakers = str(model.with_name("speakers.bin"))
        models.kokoro = sherpa_onnx.OfflineTtsKokoroModelConfig(**files, voices=speakers)
    else:
        settings = config["inference"]
        models.vits = sherpa_onnx.OfflineTtsVitsModelConfig(
            **files,
            noise_scale=settings["noise_scale"],
            noise_scale_w=settings["noise_w"],
            length_scale=settings["length_scale"],
        )
    tts = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(models))


def speak(text):
    order = sherpa_onnx.GenerationConfig()
    order.phoneme_codepoints = [list(map(ord, sentence)) for sentence in phonemise(text)]
    order.silence_scale = 1  # Spares it the pass that shortens pauses.
    return batch.to_pcm(tts.generate(text, order).samples)


if __name__ == "__main__":
    batch.main(load, speak)
