import pytest

from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.piper.config import locate, read_config
from speechqueue.speech.families.piper.phonemes import MAX_PHRASE_PHONEMES, Phonemiser


@pytest.fixture(scope="module")
def read():
    return Phonemiser(read_config(locate("en_US-ljspeech-medium", ".onnx.json"))).read


def test_an_ellipsis_is_a_pause(read):
    paused, run_on = read("She was, Anna knew.").phrases, read("She was Anna knew.").phrases
    assert read("She was… Anna knew.").phrases == paused != run_on


def test_a_sentence_too_long_for_the_encoder_is_cut_between_words(read):
    reading = read("777777 " * 40)
    assert len(reading.phrases) > 1
    assert max(map(len, reading.phrases)) <= 2 * MAX_PHRASE_PHONEMES + 3
    assert len(reading.word_ids) == 40


def test_a_phoneme_block_has_a_span_for_each_word(read):
    assert len(read("Say [[tə mˈɑːtəʊ]], please.").word_ids) == 4


def test_a_word_that_comes_twice_with_two_readings_keeps_its_own_span(read):
    lengths = [stop - first for first, stop in read("They record a record.").word_ids]

    assert min(lengths[1], lengths[3]) > lengths[0] > lengths[2] > 0


def test_words_in_another_script_are_warned_of(read):
    assert read("Café π, naïve.").warnings == ()
    assert read("She said привет.").warnings == ("the voice cannot say 'привет.'",)


def test_a_text_with_no_sound_is_an_error(read):
    with pytest.raises(SegmentError, match="the voice can say nothing of"):
        read("...")
