import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.kokoro.acoustic import split_phrases
from speechqueue.speech.families.kokoro.phonemes import Phonemiser

LANGUAGES = "en_US", "en_GB", "es_ES", "fr_FR", "hi_IN", "it_IT", "pt_BR"


@pytest.fixture(scope="module")
def vocabulary(kokoro_model):
    return json.loads((kokoro_model / "tokenizer.json").read_text())["model"]["vocab"]


@pytest.fixture(scope="module")
def read(vocabulary):
    return Phonemiser(vocabulary).read


def words(phonemes):
    return [phonemes.symbols[first:stop] for first, stop in phonemes.word_spans]


# misaki 0.9.4 gives these very readings, with spaCy for English.
@pytest.mark.parametrize(
    ("language", "text", "symbols"),
    [
        ("en_US", "The water is better, isn't it?", "ðə wˈɔTəɹ ɪz bˈɛTəɹ, ˈɪzᵊnt ɪt?"),
        ("en_US", "He went to the end to eat a button.", "hˌi wˈɛnt tə ði ˈɛnd tʊ ˈit ɐ bˈʌtn."),
        ("en_GB", "The water is better, isn't it?", "ðə wˈɔːtə ɪz bˈɛtə, ˈɪzᵊnt ɪt?"),
        ("es_ES", "El muchacho y la reina.", "el muʧˈaʧo i la rˈAna."),
        ("fr_FR", "Les enfants ont un match de jazz.", "lez ɑ̃fˈɑ̃z ˈɔ̃t œ̃ mˈatʃ də ʤˈaz."),
        ("it_IT", "La pizza è giù, adesso.", "la pˈiʦːa e ʤˈu, adˈɛSo."),
        ("pt_BR", "O dia da tia, boa noite.", "ʊ ʤˈiæ da ʧˈiæ, bˈoæ nˈoɪʧy."),
        ("hi_IN", "गाड़ी का तेल.", "ɡˈaːr.i kaː tˈeːl."),
    ],
)
def test_a_text_is_read_as_in_training(read, language, text, symbols):
    phonemes = read(text, language)

    assert (phonemes.symbols, phonemes.warnings) == (symbols, ())


@pytest.mark.parametrize(
    ("text", "place", "reading"),
    [
        ("They record a record.", 1, "ɹəkˈɔɹd"),
        ("They record a record.", 3, "ɹˈɛkəɹd"),
        ("She has read it.", 2, "ɹˈɛd"),
        ("She will read it.", 2, "ɹˈid"),
        ("I live near live music.", 1, "lˈɪv"),
        ("I live near live music.", 3, "lˈIv"),
        ("He used to go.", 1, "jˈust"),
        ("It is used to cut.", 2, "jˈuzd"),
        ("Yes, I would.", 2, "wˈʊd"),
        ("I would go.", 1, "wʊd"),
        ("A plan failed.", 0, "ɐ"),
        ("Plan A failed.", 1, "ˈA"),
        ("A- plus B.", 0, "ˈA"),
        ("A twice-a-week class.", 1, "twˈIsɐwˈik"),
        ("Dial A-B-C now.", 1, "ˈA bˈi sˈi"),
        ("In the US today.", 2, "jˈu ˈɛs"),
        ("Ask NASA.", 1, "nˈæsə"),
        ("DRINK ME", 0, "dɹˈɪŋk"),
        ("Alice’s cat.", 0, "ˈælɪsᵻz"),
        ("Call Zürich.", 1, "zˈuɹɪʧ"),
    ],
)
def test_a_words_reading_follows_its_place(read, text, place, reading):
    assert words(read(text, "en_US"))[place] == reading


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en_US", "[[ʃɪˈvɔːn]]'s dog", ["ʃɪvˈɔnz", "dˈɔɡ"]),
        ("en_US", "[[təˈmeɪ.toʊ ˈdʒuːs]],", ["təmˈAtO", "ʤˈus"]),
        ("en_US", "[[kˈOkəɹO]]", ["kˈOkəɹO"]),
        ("en_GB", "[[ˈbed ˈgəʊt ˈkæt]]", ["bˈɛd", "ɡˈQt", "kˈat"]),
        ("es_ES", "[[ˈkar.ta]]", ["kˈarta"]),
    ],
)
def test_a_users_ipa_becomes_the_models_symbols(read, language, text, expected):
    assert words(read(text, language)) == expected


def test_punctuation_is_kept_but_is_no_part_of_a_word(read):
    phonemes = read("“Well,” (she said) — no...", "en_US")

    assert phonemes.symbols == "“wˈɛl,” (ʃi sˈɛd) — nˈO…"
    assert words(phonemes) == ["wˈɛl", "ʃi", "sˈɛd", "", "nˈO"]
    assert read("पानी। दो", "hi_IN").symbols.count(".") == 2
    assert read("Billing", "en_US").symbols == "bˈɪlɪŋ."


def test_what_the_voice_cannot_say_is_named(read):
    [warning] = read("Say Привет and ᚠᚢ and [[ǃa]] now.", "en_US").warnings

    assert warning == "the voice cannot say 'Привет', 'ᚠᚢ', '[[ǃa]]'"
    with pytest.raises(SegmentError, match="can say nothing"):
        read("… — ?!", "en_US")


@settings(max_examples=150)
@given(
    st.lists(
        st.text("aeiouAISstrnéñकि1'’-.,?“”()…/&", min_size=1, max_size=7)
        | st.sampled_from(["the", "of", "a", "'s", "[[hˈaɪ ðɛɹ]]", "record"]),
        max_size=12,
    ),
    st.sampled_from(LANGUAGES),
)
def test_every_word_has_its_own_symbols_in_order(read, vocabulary, given_words, language):
    text = " ".join([*given_words, "no"])

    phonemes = read(text, language)

    edges = [edge for span in phonemes.word_spans for edge in span]
    assert len(phonemes.word_spans) == len(text.split())
    assert edges == sorted(edges)
    assert edges[-2] < edges[-1] == len(phonemes.symbols) - 1
    assert set(phonemes.symbols) <= vocabulary.keys()
    assert "  " not in phonemes.symbols


@given(st.lists(st.tuples(st.integers(1, 700), st.sampled_from([" ", ", ", ".” "])), min_size=1))
def test_no_phrase_passes_the_models_tokens_and_nothing_is_lost(parts):
    symbols = "".join("ə" * length + gap for length, gap in parts)

    phrases = split_phrases(symbols)

    assert "".join(phrases) == symbols
    assert all(0 < len(phrase) <= 510 for phrase in phrases)


def test_phrases_end_at_a_clause_before_a_word():
    first, second = "wˈʌn " * 40 + "tˈu, ", "θɹˈi " * 70

    assert split_phrases(first + second) == [first, second]
    assert all(phrase.endswith("i ") for phrase in split_phrases(second * 2))
