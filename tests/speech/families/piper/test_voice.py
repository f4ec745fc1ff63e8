import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.speech.families import describe_model
from support.piper_voice import SAMPLES_PER_FRAME, make_tiny_voice
from support.piper_whole import snr_against_export
from support.speech import SENTENCE, route, samples, say, saying


def test_noise_comes_from_the_seed_and_the_text_alone(loader, tiny_model):
    tiny = route(tiny_model)
    first = say(loader, tiny).pcm
    assert say(loader, tiny, seed=1).pcm != first
    say(loader, tiny, "Something else.")
    assert say(loader, tiny).pcm == first


def test_another_process_renders_the_same_bytes(loader, tiny_model):
    script = f"""
import sys
sys.path = {sys.path}
from support.speech import *
sys.stdout.buffer.write(say(new_loader(), route(sys.argv[1])).pcm)
"""
    theirs = subprocess.check_output([sys.executable, "-c", script, tiny_model])
    assert theirs == say(loader, route(tiny_model)).pcm


@pytest.mark.parametrize("speed", [0.25, 0.5, 0.9, 1.1, 1.5, 2, 4])
def test_speed_divides_the_length_and_every_words_times(loader, choir_model, speed):
    text = f"{SENTENCE} Mind the gap."
    usual, paced = (say(loader, route(choir_model), text, speed=each) for each in (1, speed))

    def times(rendering):
        return np.append(rendering.word_spans, len(samples(rendering)))

    assert times(paced) == pytest.approx(times(usual) / speed, abs=SAMPLES_PER_FRAME)


def test_speed_divides_the_length_of_a_voice_that_cannot_be_cut(loader, tmp_path):
    uncut = route(make_tiny_voice(tmp_path, upsample=False))
    usual = len(samples(say(loader, uncut)))
    for speed in (0.25, 1.5, 4):
        paced = say(loader, uncut, speed=speed)
        assert len(samples(paced)) == pytest.approx(usual / speed, abs=SAMPLES_PER_FRAME)
        assert not paced.warnings


def test_a_voice_whose_durations_are_not_understood_warns_of_its_speed(loader, tmp_path):
    odd = route(make_tiny_voice(tmp_path, rounding="Round"))
    usual, slow = (say(loader, odd, speed=speed) for speed in (1, 0.5))
    assert len(slow.pcm) > 1.5 * len(usual.pcm)
    assert not usual.warnings
    assert "the speed is inexact" in slow.warnings[0]


def test_a_segment_too_long_for_its_price_is_refused(loader, tiny_model):
    with pytest.raises(SegmentError, match="would last over 16,000 frames"):
        say(loader, route(tiny_model), "word " * 80, speed=0.01)


def test_words_are_placed_in_order_within_the_audio(loader, choir_model):
    text = "It was on the table in 1984, — truly."
    rendering = say(loader, route(choir_model), text)

    edges = [edge for span in rendering.word_spans for edge in span]
    assert edges == sorted(edges)
    assert 0 < edges[0] < edges[-1] < len(samples(rendering))
    spans = zip(text.split(), rendering.word_spans, strict=True)
    assert [word for word, (start, stop) in spans if start == stop] == ["—"]
    assert all(edge % SAMPLES_PER_FRAME == 0 for edge in edges)


class TestSeveralSpeakers:
    def test_they_are_listed(self, choir_model, tiny_model):
        assert describe_model(Model(str(choir_model))).speakers == (
            "speaker0",
            "speaker1",
            "speaker2",
        )
        assert describe_model(Model(str(tiny_model))).speakers == ()

    def test_each_sounds_as_in_piper(self, choir_model):
        for name in ("speaker0", "speaker2"):
            assert snr_against_export(choir_model, saying(SENTENCE, speaker=name)) >= 90

    @pytest.mark.parametrize("channels", [40, 192])
    def test_so_does_a_wider_voice_on_the_fused_kernels(self, tmp_path, caplog, channels):
        model = make_tiny_voice(tmp_path, speakers=2, channels=channels)
        assert snr_against_export(model, saying(SENTENCE, speaker="speaker1")) >= 90
        assert "without the fused kernels" not in caplog.text

    def test_one_is_chosen_by_name(self, loader, choir_model):
        default, first, third = (
            say(loader, route(choir_model), speaker=speaker).pcm
            for speaker in (None, "speaker0", "speaker2")
        )
        assert default == first != third

    def test_an_unknown_one_fails_the_segment(self, loader, choir_model):
        with pytest.raises(SegmentError, match="no speaker '2'"):
            say(loader, route(choir_model), speaker="2")

    def test_an_engine_takes_the_speaker(self, loader, choir_model, step_file):
        engine = route(choir_model, main=step_file(choir_model, 16))
        assert say(loader, engine, speaker="speaker1", verify="all").fidelity.snr_db >= 90


@pytest.mark.parametrize(
    ("oddity", "reason", "measured"),
    [
        ({"activation": "Sigmoid"}, "the decoder has a Sigmoid node", True),
        ({"activation": "Sin"}, "its decoder is not made of convolutions alone", False),
        ({"upsample": False}, "it has no ConvTranspose", False),
    ],
)
def test_an_odd_decoder_runs_on_onnx_runtime_with_a_logged_reason(
    loader, tmp_path, caplog, oddity, reason, measured
):
    model = make_tiny_voice(tmp_path, **oddity)

    rendering = say(loader, route(model))

    assert f"runs its decoder without the fused kernels: {reason}" in caplog.text
    assert (rendering.fidelity is not None) == measured
    assert snr_against_export(model, saying(SENTENCE)) >= 90
    assert say(loader, route(model)).pcm == rendering.pcm != say(loader, route(model), seed=1).pcm
    assert len(say(loader, route(model, "streaming")).pcm) == len(rendering.pcm)
    with pytest.raises(ModelError, match=f"has no step graph: {reason}"):
        route(model).weights.write_step_graph(16, tmp_path / "step.onnx")


def test_an_odd_flow_runs_on_onnx_runtime_with_a_logged_reason(tmp_path, caplog):
    model = make_tiny_voice(tmp_path, gate="Tanh")

    assert snr_against_export(model, saying(SENTENCE)) >= 90
    assert "runs its flow without the fused kernels: its flow differs from VITS's" in caplog.text
    assert "runs its decoder" not in caplog.text


class TestAVoiceThatCannotBeOpened:
    @pytest.fixture
    def model(self, tiny_model, tmp_path):
        shutil.copytree(tiny_model.parent, tmp_path / "voice")
        return tmp_path / "voice" / tiny_model.name

    def test_a_name_that_is_no_voices(self):
        with pytest.raises(ModelError, match=r"neither an \.onnx file nor a Piper voice's name"):
            route("narrator")

    def test_a_missing_graph(self, model):
        model.unlink()
        with pytest.raises(ModelError, match=f"^cannot open model {model}$"):
            route(model)

    def test_a_missing_config(self, model):
        model.with_suffix(".onnx.json").unlink()
        with pytest.raises(ModelError, match=f"^cannot open model {model}.json$"):
            route(model)

    def test_a_cut_off_graph(self, model):
        model.write_bytes(model.read_bytes()[:5000])
        with pytest.raises(ModelError, match=f"^cannot open model {model}: "):
            route(model)

    def test_a_config_of_something_else(self, model):
        model.with_suffix(".onnx.json").write_text(json.dumps({"layers": 3}))
        with pytest.raises(ModelError, match="is not a Piper voice's config"):
            route(model)
