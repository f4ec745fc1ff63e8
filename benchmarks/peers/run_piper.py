"""piper-tts as a peer. See batch.py."""

import batch
import onnxruntime
from piper import PiperConfig, PiperVoice


def load(model, config, threads):
    """`PiperVoice.load` has no way to set the threads."""
    global voice
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    voice = PiperVoice(config=PiperConfig.from_dict(config), session=session)


def speak(text):
    return b"".join(chunk.audio_int16_bytes for chunk in voice.synthesize(text))


if __name__ == "__main__":
    batch.main(load, speak)
