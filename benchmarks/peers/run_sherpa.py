"""sherpa-onnx as a peer. See batch.py. Its model is a copy of the voice that `prepare` makes."""

import json
import shutil
from functools import partial
from pathlib import Path

import batch
import numpy as np
import sherpa_onnx
from piper.phonemize_espeak import EspeakPhonemizer


def prepare(model, folder):
    """sherpa-onnx reads a voice's settings from the graph's metadata, and its ids from a list."""
    import onnx

    config = json.loads(Path(f"{model}.json").read_bytes())
    graph = onnx.load(model)
    metadata = {
        "model_type": "vits",
        "comment": "piper",
        "language": config["language"]["name_english"],
        "voice": config["espeak"]["voice"],
        "has_espeak": "1",
        "n_speakers": str(config["num_speakers"]),
        "sample_rate": str(config["audio"]["sample_rate"]),
    }
    onnx.helper.set_model_props(graph, metadata)
    folder.mkdir()
    onnx.save(graph, copy := folder / "voice.onnx")
    shutil.copy(f"{model}.json", f"{copy}.json")
    ids = config["phoneme_id_map"]
    tokens = (f"{symbol} {ids[symbol][0]}\n" for symbol in ids if len(symbol) == 1)
    (folder / "tokens.txt").write_text("".join(tokens))
    return copy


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
