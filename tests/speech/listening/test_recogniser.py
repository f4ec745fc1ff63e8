"""Our graph of a CTC model beside transformers', and the models that a configuration may name."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import soxr

from speechqueue.domain.clips import Clip
from speechqueue.domain.takes import DEFAULT_LISTENERS
from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError, RefusalError
from speechqueue.speech.listening import graph
from speechqueue.speech.listening.weights import open_listener
from speechqueue.speech.memory import usage
from support import qwen
from support.speech import SENTENCE, new_listener, new_loader, route, samples, say, snr_db

ENGLISH = DEFAULT_LISTENERS["en"]


@pytest.fixture(scope="module")
def clip():
    spoken = say(new_loader(), route("en_US-ljspeech-medium"), verify="none")
    return Clip(soxr.resample(samples(spoken), spoken.sample_rate, 16_000).tobytes(), 16_000)


def tiny(kind):
    def build(folder):
        qwen.run_official("recognisers.py", "make", folder, kind)

    return qwen.kept(f"recogniser-{kind}", build, "recognisers.py")


def logits(source, clip, weights="fp32"):
    recogniser = new_listener(source, weights)._recogniser
    return recogniser.run(recogniser.prepare(clip))


def official_logits(source, clip, folder):
    np.save(folder / "audio.npy", samples(clip) / np.float32(32768))
    qwen.run_official("recognisers.py", "run", source, folder / "audio.npy", folder / "logits.npy")
    return np.load(folder / "logits.npy")


def test_the_default_listener_gives_transformers_logits(clip, tmp_path):
    expected = official_logits(ENGLISH, clip, tmp_path)

    assert snr_db(expected, logits(ENGLISH, clip)) > 80
    rounded = logits(ENGLISH, clip, "int8")
    assert snr_db(expected, rounded) > 15
    assert np.mean(rounded.argmax(axis=1) == expected.argmax(axis=1)) > 0.9


@pytest.mark.parametrize("kind", ["xlsr", "hubert"])
def test_other_architectures_give_transformers_logits(kind, clip, tmp_path):
    assert snr_db(official_logits(tiny(kind), clip, tmp_path), logits(tiny(kind), clip)) > 80


def test_an_onnx_export_is_run_as_it_is(clip, tmp_path):
    folder = shutil.copytree(tiny("xlsr"), tmp_path / "exported")
    (folder / "onnx").mkdir()
    writer = graph._RecogniserWriter(folder, "fp32", folder / "onnx/weights")
    onnx.save(writer.write().model(), folder / "onnx/model.onnx")
    (folder / "model.safetensors").unlink()

    assert snr_db(logits(tiny("xlsr"), clip), logits(folder, clip)) > 80


@pytest.mark.parametrize("seconds", [0.01, 11.8, 11.9, 21.75, 45])
def test_a_clip_of_any_length_has_a_frame_for_each_20_ms(seconds):
    noise = np.random.default_rng(0).integers(-9000, 9000, round(16_000 * seconds), np.int16)

    found = logits(tiny("hubert"), Clip(noise.tobytes(), 16_000))

    assert len(found) == (len(noise) + 3200 - 80) // 320


def test_no_word_is_lost_or_doubled_between_windows(clip):
    listener = new_listener()

    hearing = listener.hear(replace(clip, pcm=clip.pcm * 9), " ".join([SENTENCE] * 9))

    assert hearing.score > 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["WhisperForConditionalGeneration"]}, "it is a WhisperFor"),
        ({"model_type": "wavlm"}, "it has no onnx/model.onnx"),
        ({"add_adapter": True}, "its add_adapter is True; export it"),
        ({"num_hidden_layers": 3}, "has no tensor wav2vec2.encoder.layers.2"),
    ],
)
def test_a_model_that_cannot_listen_says_why(change, message, tmp_path):
    config = shutil.copytree(tiny("xlsr"), tmp_path / "odd") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))

    with pytest.raises(ModelError, match=message):
        new_listener(config.parent)


def test_the_guard_prices_a_listener_and_frees_an_idle_one(tiny_model, monkeypatch):
    loader, voice = new_loader(), route(tiny_model)
    part = open_listener(Model(str(tiny("xlsr")))).part()
    loader.load(voice, verify=False)
    alone = loader.estimated_bytes

    loader.load_listeners([part], voice)
    assert loader.estimated_bytes == alone + part.host_bytes

    loader.load_listeners([], voice)
    monkeypatch.setattr(usage, "pools", lambda: [usage.Pool("host", 0)])
    monkeypatch.setattr(usage, "rss_bytes", lambda: 0)
    with pytest.raises(RefusalError):
        loader.load_listeners([replace(part, key="another")], voice)
    assert loader.estimated_bytes == 0
