"""The free checks: they fail babble, droning and dead air, and pass what is merely slow or odd."""

import numpy as np
import pytest

from speechqueue.domain import segments
from speechqueue.domain.clips import Clip
from speechqueue.speech.families.acoustic import Phrasing
from speechqueue.speech.rendering.free_checks import find_misreading
from support.speech import SENTENCE, new_loader, route, say, saying

RATE = 8000


def clip(*seconds):
    """Sound and silence in turn."""
    parts = (9000 * np.sin(np.arange(s * RATE)) * (n % 2 == 0) for n, s in enumerate(seconds))
    return Clip(np.concatenate(list(parts)).astype("<i2").tobytes(), RATE)


@pytest.mark.parametrize(
    ("text", "audio", "phrasing", "fault"),
    [
        ("bed", clip(3.2), Phrasing(3), "the speech lasts 3.2 s"),
        (SENTENCE, clip(3), Phrasing(35, 1.8), "one phoneme lasts 1.8 s"),
        (SENTENCE, clip(1, 4, 1), None, "a silence lasts 4.0 s"),
        (SENTENCE, clip(2, 4), None, "a silence lasts 4.0 s"),
        (SENTENCE, clip(0.3), None, "the speech ends after 0.3 s"),
    ],
)
def test_a_take_that_does_not_fit_its_text_fails(text, audio, phrasing, fault):
    assert find_misreading(saying(text), audio, phrasing).startswith(fault)


@pytest.mark.parametrize(
    ("segment", "audio", "phrasing"),
    [
        (saying("bed", speed=0.25), clip(3.2), Phrasing(3, 1.8)),
        (saying("bed"), clip(3.2), Phrasing(3, 1.8, length_scale=3)),
        (saying("1984"), clip(2.2), None),
        (saying("今天天气很好"), clip(2.5), None),
        (saying("A, B, C, D."), clip(0.3, 0.7, 0.3, 0.7, 0.3, 0.7, 0.3), None),
        (saying("Hi"), clip(0.01), None),
    ],
)
def test_what_explains_a_length_is_allowed_for(segment, audio, phrasing):
    assert find_misreading(segment, audio, phrasing) is None


def test_a_real_voices_babble_is_caught(monkeypatch):
    monkeypatch.setattr(segments, "SHORT_SOUNDS", 0)
    loader, voice = new_loader(), route("en_GB-cori-high")

    takes = [say(loader, voice, "bed", seed=seed, verify="none") for seed in range(4)]

    babbled = [take for take in takes if take.samples > 2.2 * take.sample_rate]
    assert babbled
    assert all(take.fault for take in babbled)
