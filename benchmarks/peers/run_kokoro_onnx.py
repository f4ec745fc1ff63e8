"""kokoro-onnx as a peer, with its own defaults. See batch.py."""

import batch
import onnxruntime
from kokoro_onnx import Kokoro


def load(model, config, threads):
    global kokoro, language
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(model), options)
    kokoro = Kokoro.from_session(session, str(model.with_name("speakers.npz")))
    language = config["espeak"]["voice"]


def speak(text):
    return batch.to_pcm(kokoro.create(text, "speaker", lang=language)[0])


if __name__ == "__main__":
    batch.main(load, speak)
