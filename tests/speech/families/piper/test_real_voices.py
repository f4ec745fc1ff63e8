"""The medium and the high voice from the hub, against the graphs as they were exported."""

import pytest

from speechqueue.speech.memory.parts import LoadOptions
from speechqueue.speech.rendering.stored_frames import unpack_frames
from support.piper_whole import snr_against_export
from support.speech import new_loader, route, samples, say, saying

TEXT = "Mind the gap."


@pytest.fixture(scope="module", params=["en_US-ljspeech-medium", "en_GB-cori-high"])
def voice(request):
    return request.param, new_loader()


@pytest.mark.parametrize(
    ("mode", "roles", "function"),
    [
        ("offline", {}, "offline"),
        ("streaming", {}, "stateful"),
        ("offline", {"main": 40}, "offline"),
        ("streaming", {"main": 40, "first": 16}, "stateful"),
        ("streaming", {"main": 40, "window": 40}, "window"),
    ],
)
def test_every_function_is_within_90_db_and_as_long(voice, step_file, mode, roles, function):
    name, loader = voice
    chosen = route(name, mode, **{role: step_file(name, size) for role, size in roles.items()})
    frames = loader.load(chosen, verify=True).make_frames(saying(TEXT))

    rendering = say(loader, chosen, frames=frames, verify="all")

    _, stored, _ = unpack_frames(frames, chosen.model_digest)
    assert len(stored.frames) > 40
    assert len(samples(rendering)) == 256 * len(stored.frames)
    assert (chosen.decode_function, rendering.fidelity.reference) == (function, function)
    assert rendering.fidelity.snr_db >= 90
    assert rendering.fidelity.max_sample_delta <= 1


def test_text_to_audio_is_within_90_db_of_the_exported_voice(voice, caplog):
    assert snr_against_export(voice[0], saying("This is long enough to have no carrier.")) >= 90
    assert "without the fused kernels" not in caplog.text


@pytest.mark.parametrize("text", ["No.", "Please hold, and we will call you back."])
def test_the_words_last_as_long_as_the_speed_says(voice, text):
    acoustic = route(voice[0]).weights.acoustic()[0].load(LoadOptions())

    def spoken_frames(speed):
        spans = acoustic.speak(saying(text, speed=speed)).end.word_frames
        return spans[-1][1] - spans[0][0]

    usual = spoken_frames(1)
    for speed, tolerance in ((0.25, 0.1), (0.5, 0.05), (1.5, 0.05), (2, 0.05), (4, 0.1)):
        assert usual / spoken_frames(speed) == pytest.approx(speed, rel=tolerance)


def test_an_aliased_window_is_free_and_changes_only_streaming(voice, step_file, tmp_path):
    name, loader = voice
    pair = {"main": step_file(name, 40), "first": step_file(name, 16)}
    (tmp_path / "alias.onnx").symlink_to(pair["main"])
    triple = {**pair, "window": tmp_path / "alias.onnx"}

    def render(mode, roles):
        return say(loader, route(name, mode, **roles), "Go.", verify="none")

    offline, streamed = render("offline", pair), render("streaming", pair)
    price = loader.estimated_bytes
    assert render("offline", triple).pcm == offline.pcm
    assert render("streaming", triple).cost.decoder_steps > streamed.cost.decoder_steps
    assert loader.estimated_bytes == price
    assert render("streaming", pair).pcm == streamed.pcm
