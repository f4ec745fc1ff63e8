"""`noise_scale` and `noise_w`, against piper-tts's own use of them."""

import pytest

from support.piper_voice import make_tiny_voice
from support.piper_whole import snr_against_export
from support.speech import SENTENCE, route, say, saying

NOISE = {"noise_scale": 0.2, "noise_w": 1.4}


def test_a_real_voice_sounds_as_piper_makes_it_with_the_same_values():
    assert snr_against_export("en_US-ljspeech-medium", saying(SENTENCE, **NOISE)) >= 90


def test_so_does_a_voice_whose_flow_runs_on_onnx_runtime(tmp_path):
    assert (
        snr_against_export(make_tiny_voice(tmp_path, gate="Tanh"), saying(SENTENCE, **NOISE)) > 90
    )


@pytest.mark.parametrize(
    ("text", "mode", "upsample"),
    [
        (SENTENCE, "offline", True),
        (SENTENCE, "streaming", True),
        ("Hey Ada", "offline", True),
        (SENTENCE, "offline", False),
    ],
    ids=["offline", "streaming", "in a carrier phrase", "a voice that cannot be cut"],
)
def test_each_scale_lets_the_seed_be_heard_and_none_does_at_zero(
    loader, tmp_path, text, mode, upsample
):
    voice = route(make_tiny_voice(tmp_path, espeak=True, upsample=upsample), mode)

    def readings(noise_scale, noise_w):
        noise = {"noise_scale": noise_scale, "noise_w": noise_w}
        return {say(loader, voice, text, seed=seed, **noise).pcm for seed in range(3)}

    assert len(readings(0, 0)) == 1
    assert len(readings(1, 0)) == len(readings(0, 1)) == 3
    assert len({len(pcm) for pcm in readings(1, 0)}) == 1
