"""A toy model family, which beeps once a character. A model is a file that holds its gain."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechqueue.domain.voices import Voice
from speechqueue.speech.decoding.steps import DECODER_DIGEST_KEY, Signature, Step, Tensor
from speechqueue.speech.families.acoustic import End, Frames, Start
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import MIB, Part

HOP = 80


def claims(source):
    return source.endswith(".beeps")


def describe(model):
    return Voice(model.source, "beeps", "en", packs_sentences=True, has_phonemiser=False)


def find_files(model, download):
    return [Path(model.source)]


def open_weights(model):
    return Weights(File.open(Path(model.source)))


class Acoustic:
    bundle_size = 1

    def generate(self, segments):
        for index, segment in enumerate(segments):
            levels = np.array([[ord(c) % 8 / 16] for c in segment.spoken], np.float32)
            yield [(index, event) for event in (Start(segment.options.seed), Frames(levels), End())]

    def close(self):
        pass


@dataclass(frozen=True)
class Layout:
    decoder_digest: str

    sample_rate = 8000
    samples_per_frame = HOP
    delay_samples = 0
    context_frames = 1
    window_is_exact = True

    def signature(self, size):
        return Signature(
            (Tensor("levels", (size, 1)), Tensor("cache_in", (1, 1))),
            (Tensor("audio_values", (size, HOP)), Tensor("cache_out", (1, 1))),
        )

    def inputs(self, frames, size, position, speaker):
        return [np.pad(frames, ((0, size - len(frames)), (0, 0)))]


class Weights:
    """A frame is as loud as its own level and the one before it, which the cache carries."""

    precision = "fp32"

    def __init__(self, file):
        self.files, self.folder, self.layout = (file,), file.path.parent, Layout(file.digest)
        self._wave = float(file.path.read_text()) * np.sin(np.arange(HOP, dtype=np.float32))

    def acoustic(self):
        return [Part((self.files, "acoustic"), lambda slot: Acoustic(), MIB)]

    def decoder(self):
        def run(frames, state, speaker, last):
            joined = np.vstack([np.float32(0) if state is None else state, frames])
            return ((joined[1:] + joined[:-1]) * self._wave).reshape(-1), joined[-1:]

        return Part((self.files, "decoder"), lambda slot: Step(64, run), MIB)

    reference = decoder

    def write_step_graph(self, size, path):
        import onnx

        model = onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["": 18], metadata_props: [
                "{DECODER_DIGEST_KEY}": "{self.layout.decoder_digest}"]>
            step (float[{size}, 1] levels, float[1, 1] cache_in)
                => (float[{size}, {HOP}] audio_values, float[1, 1] cache_out)
                <int64[2] lengths = {{{size}, 1}}> {{
                [join] joined = Concat <axis = 0> (cache_in, levels)
                [split] before, cache_out = Split(joined, lengths)
                [add] both = Add(levels, before)
                [voice] audio_values = Mul(both, wave)
            }}""")
        model.graph.initializer.append(onnx.numpy_helper.from_array(self._wave, "wave"))
        onnx.save(model, path)

    def sample_frames(self, count):
        return np.random.default_rng(0).random((count, 1), np.float32) / 2, None
