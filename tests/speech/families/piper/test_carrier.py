"""Short texts, which real voices speak at the end of a carrier phrase."""

import json
from dataclasses import replace

import numpy as np
import pytest

from speechqueue.domain import segments
from speechqueue.domain.takes import DEFAULT_THRESHOLD
from speechqueue.speech.memory.parts import LoadOptions
from support.piper_voice import edit_config, make_tiny_voice
from support.speech import SENTENCE, new_listener, new_loader, route, samples, say, saying

VOICES = "en_US-ljspeech-medium", "en_GB-cori-high"


@pytest.fixture(scope="module")
def loader():
    return new_loader()


@pytest.fixture(scope="module")
def listener():
    return new_listener()


@pytest.mark.parametrize("voice", VOICES)
@pytest.mark.parametrize("text", ["bed", "Stop!", "Are you ready?", "Yes. No."])
def test_only_the_text_is_heard_and_its_words_are_where_they_are_said_to_be(
    voice, text, loader, listener
):
    clip = say(loader, route(voice), text, verify="all")

    hearing = listener.hear(replace(clip, word_spans=None), text)
    lags = np.subtract(hearing.word_spans, clip.word_spans)[:, 0] / clip.sample_rate
    assert hearing.score > DEFAULT_THRESHOLD
    assert np.abs(lags).max() < 0.13
    assert clip.samples / clip.sample_rate < 0.5 + 0.7 * len(text.split())
    assert np.abs(samples(clip)[:10]).max() < 100  # No click.
    assert clip.snr_db > 90


def test_a_question_keeps_the_difference_that_its_mark_makes(loader):
    acoustic = route(VOICES[0]).weights.acoustic()[0].load(LoadOptions())
    phonemiser = acoustic._phonemiser

    def ending(text):
        [ids] = phonemiser.read(text).phrases
        return ids[2:], phonemiser.carry(ids)[-len(ids) + 2 :]

    (asked, carried), (told, _) = ending("Ready?"), ending("Ready.")
    assert carried == asked != told


def test_the_carrier_changes_a_short_texts_key_and_sound_and_no_others(loader, monkeypatch):
    voice = route(VOICES[0])

    def identify():
        texts = "Please hold.", SENTENCE
        return [(voice.frames_key(saying(t)), say(loader, voice, t).pcm) for t in texts]

    short, long = identify()
    monkeypatch.setattr(segments, "SHORT_SOUNDS", 0)
    (old_key, old_sound), old_long = identify()

    assert (short[0] != old_key, short[1] != old_sound, long == old_long) == (True, True, True)


@pytest.mark.parametrize(("espeak", "lacking"), [(True, ""), (False, ""), (False, "p")])
def test_a_voice_of_any_language_has_the_carrier_if_its_symbols_can_spell_it(
    espeak, lacking, tmp_path
):
    model = make_tiny_voice(tmp_path, espeak=espeak)
    symbols = json.loads(model.with_suffix(".onnx.json").read_text())["phoneme_id_map"]
    symbols.pop(lacking, None)
    edit_config(model, espeak={"voice": "de"}, language={"code": "de_DE"}, phoneme_id_map=symbols)
    acoustic = route(model).weights.acoustic()[0].load(LoadOptions())

    spoken = acoustic.speak(saying("Ja"))

    assert bool(acoustic._phonemiser.carrier_ids) != bool(lacking)
    assert len(spoken.frames) < 60  # With the carrier's they would be over 100.
    assert spoken.end.word_frames[0][1] <= len(spoken.frames)


def test_a_later_take_closes_an_open_ending_whose_last_word_was_swallowed(loader, listener):
    text = (
        "Two other witnesses were able to offer partial descriptions of a man they saw in the "
        "southeast corner window"
    )
    takes = [replace(saying(text, verify="none"), take=take) for take in (1, 3)]

    clips = loader.load(route(VOICES[1]), verify=False).render(takes)

    assert [listener.hear(c, text).score > DEFAULT_THRESHOLD for _, c in clips] == [False, True]
