"""Engines that lose a part of their cache, and healthy ones with a board's noise."""

import numpy as np
import onnx

LOSSES = {
    "zeroed": lambda piece, before: 0,
    "a step late": lambda piece, before: before,
    "a column late": lambda piece, before: np.roll(piece, 1),
}

NOISES = {
    "white": lambda audio, noise: noise,
    "muffled": lambda audio, noise: np.convolve(noise, np.ones(24), "same"),
    "following the samples": lambda audio, noise: audio * noise,
}


def cached_tensors(graph_path):
    """Where each of a step graph's cached tensors lies in the flat cache."""
    graph = onnx.load(graph_path).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    return [
        slice(*(onnx.numpy_helper.to_array(constants[name]).item() for name in node.input[1:3]))
        for node in graph.node
        if node.op_type == "Slice" and node.input[0] == "cache_in"
    ]


class Altered:
    """A context whose outputs are rounded to fp16, and then changed by `alter`."""

    def __init__(self, context):
        self._context = context

    def run(self, inputs):
        outputs = (x.astype(np.float16).astype(np.float32) for x in self._context.run(inputs))
        return self.alter(inputs[-1], *outputs)

    def alter(self, cache_in, audio, cache_out):
        return audio, cache_out

    def close(self):
        pass


class Forgetful(Altered):
    """Loses those parts of its cache, in one of the ways of `LOSSES`."""

    def __init__(self, context, places, loss="zeroed"):
        super().__init__(context)
        self._places, self._loss, self._before = places, LOSSES[loss], None

    def alter(self, cache_in, audio, cache_out):
        before = self._before if cache_in.any() else np.zeros_like(cache_out)
        self._before = cache_out.copy()
        for place in self._places:
            cache_out[place] = self._loss(cache_out[place], before[place])
        return audio, cache_out


class Noisy(Altered):
    """Adds one of the `NOISES`, that far below `power` or else each step's own."""

    def __init__(self, context, snr_db, noise="white", power=None):
        super().__init__(context)
        self._snr_db, self._noise, self._power = snr_db, NOISES[noise], power
        self._rng = np.random.default_rng(0)

    def alter(self, cache_in, audio, cache_out):
        noise = self._noise(audio, self._rng.standard_normal(audio.shape))
        power = (self._power or np.mean(audio**2)) / 10 ** (self._snr_db / 10)
        scale = np.sqrt(power / max(np.mean(noise**2), 1e-30))
        return (audio + scale * noise).astype(np.float32), cache_out
