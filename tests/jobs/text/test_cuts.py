import pytest

from speechqueue.domain.errors import InputError
from support.text import QWEN, pauses, script, spoken, written


def test_a_long_sentence_is_cut_at_its_strongest_clause():
    text = "The road was long, the night was cold; we walked on, and nobody spoke of home."
    assert written(text, cap=60) == [
        "The road was long, the night was cold;",
        "we walked on, and nobody spoke of home.",
    ]
    assert pauses(text, cap=60) == [0, 0.1]


def test_5000_characters_without_a_stop_are_cut_at_words_with_no_pause():
    text = " ".join(["onward"] * 715)
    assert " ".join(spoken(text)) == text
    assert all(150 < len(segment) <= 400 for segment in spoken(text))
    assert set(pauses(text)) == {0}


def test_the_cap_counts_spoken_characters_and_no_cut_falls_inside_a_reading():
    assert written("Pay $7.77 million or $8.88 million", cap=45) == [
        "Pay $7.77 million",
        "or $8.88 million",
    ]


def test_a_reading_longer_than_the_cap_loses_nothing():
    url = "https://example.com/" + "/".join(["page"] * 30)
    assert " ".join(spoken(url, cap=50)) == spoken(url, cap=1000)[0]
    assert "".join(written(url, cap=50)) == url


def test_phonemes_are_never_cut():
    with pytest.raises(InputError, match="phonemes of 'x' pass the cap"):
        script("x", lexicon={"x": f"/{'a' * 50}/"}, cap=20)


def test_a_cut_leaves_an_opening_quotation_mark_with_its_words():
    assert spoken("(And so she went on) ‘--yes, that is it.’", cap=30) == [
        "(And so she went on)",
        "‘yes, that is it.’",
    ]


def test_a_cut_leaves_a_vowel_sign_with_its_letter():
    assert not any(part.startswith("ี") for part in spoken("ดี" * 100, language="th", cap=25))


def test_qwen_packs_the_sentences_of_a_paragraph_up_to_the_cap():
    text = "One is here. Two is here. Three is here.\n\nFour."
    assert spoken(text, family=QWEN, cap=30) == [
        "One is here. Two is here.",
        "Three is here.",
        "Four.",
    ]
    assert pauses(text, family=QWEN, cap=30) == [0, 0.2, 0.6]


def test_packed_chinese_gains_no_spaces():
    assert spoken("你好。再见。", family=QWEN, language="Chinese") == ["你好。再见。"]
