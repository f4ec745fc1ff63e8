import numpy as np
import pytest

from speechqueue.speech.rendering.trimming import trim

RATE = 1000


def sound(*parts):
    """Stretches of so many samples, each at its own level."""
    levels = np.concatenate([np.full(count, level, np.float32) for count, level in parts])
    return levels * np.resize(np.float32([1, -1]), len(levels))


def test_silence_goes_from_both_ends_and_the_words_follow():
    audio = sound((300, 1e-4), (200, 0.5), (400, 0), (100, 0.01), (500, 1e-4))

    clip, spans = trim(audio, ((250, 500), (900, 1100)), RATE)

    assert np.array_equal(clip[10:-10], audio[290:1010])
    assert spans == ((0, 220), (620, 740))
    assert clip[0] == clip[-1] == 0


def test_a_breath_after_the_words_goes_but_a_late_consonant_stays():
    audio = sound((100, 0), (200, 0.5), (100, 0), (50, 0.1), (200, 0), (50, 0.1), (100, 0))

    assert len(trim(audio, ((100, 280),), RATE)[0]) == 350 + 40
    assert len(trim(audio, None, RATE)[0]) == 600 + 40


@pytest.mark.parametrize(("peak", "expected"), [(0.5, 0.5), (1.7, 0.98)])
def test_only_audio_that_would_clip_is_lowered_and_it_keeps_its_shape(peak, expected):
    clip, _ = trim(sound((100, peak / 2), (100, peak)), None, RATE)

    assert np.abs(clip[[50, 150]]) == pytest.approx([expected / 2, expected])
