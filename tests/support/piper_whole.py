"""A Piper voice run as it was exported, in one pass: what the cut and the rewrites must equal."""

import json
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from piper import PiperConfig, PiperVoice, SynthesisConfig

from speechqueue.speech.decoding.functions import Stateful, decode
from speechqueue.speech.families.piper.graphs.cut import find_cut
from speechqueue.speech.families.piper.graphs.source import ExportedGraph
from speechqueue.speech.memory.parts import LoadOptions
from support.speech import route, snr_db

_NOISE = 0.5


def whole_decoder(path):
    """The exported decoder in one pass, as a function of frames and a speaker."""
    cut = find_cut(ExportedGraph(path))
    inputs = {cut.latent: "latent", **({cut.speaker: "speaker"} if cut.speaker else {})}
    outputs = [cut.source.graph.output[0].name]
    session = _session(cut.source.extract(cut.decoder_nodes(), [], inputs, outputs))

    def decode(frames, speaker):
        given = {"latent": frames.T[None], "speaker": speaker}
        return session.run(None, {name: given[name] for name in inputs.values()})[0].reshape(-1)

    return decode


def snr_against_export(model, segment):
    """The lower of the built-in and the reference decoder's SNR, from text to audio.

    Every random draw is one constant on both sides, so that the noise's paths count too.
    """
    weights = route(model).weights
    steady = SimpleNamespace(standard_normal=lambda shape, dtype: np.full(shape, _NOISE, dtype))
    with patch("numpy.random.default_rng", return_value=steady):
        frames, speaker, _ = weights.acoustic()[0].load(LoadOptions()).speak(segment)
    expected = _speak_whole(weights.files[0].path, segment)
    steps = (part.load(LoadOptions()) for part in {weights.decoder(), weights.reference()} if part)
    return min(
        snr_db(expected, decode(Stateful(weights.layout, step), frames, speaker=speaker))
        for step in steps
    )


def _speak_whole(path, segment):
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike":
            node.ClearField("attribute")
            node.attribute.extend(map(helper.make_attribute, ("mean", "scale"), (_NOISE, 1e-30)))
    config = PiperConfig.from_dict(json.loads(path.with_suffix(".onnx.json").read_text()))
    piper = PiperVoice(session=_session(model), config=config)
    [phonemes] = piper.phonemize(segment.spoken)
    settings = SynthesisConfig(
        speaker_id=config.speaker_id_map.get(segment.options.speaker),
        noise_scale=segment.options.noise_scale,
        noise_w_scale=segment.options.noise_w,
    )
    return piper.phoneme_ids_to_audio(piper.phonemes_to_ids(phonemes), settings).reshape(-1)


def _session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
