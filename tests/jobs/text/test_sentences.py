import pytest

from speechqueue.jobs.text.sentences import sentences_of
from support.text import pauses, spoken, written


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", "Dr. Lee saw St. Paul. | Bring pens, etc. | Then sit."),
        ("en", "J. K. Rowling met Gen. Ross at 5 p.m. on Friday. | It rained."),
        ("en", "Go to Main St. | Turn left. | Walk 50 m. | Stop."),
        ("en", "See No. 5 and Fig. 2. | No. | I will not."),
        ("en", "“Run! | Hide!” said he. | “Why?” Ada asked. | (She knew. | We all did.)"),
        ("en", "She was… | Anna knew. | Well... maybe... I think so."),
        ("en", "CHAPTER V. | Night"),
        ("en", "We use ASP.NET here. | no capitals. | none at all."),
        ("ru", "Это, т. е. дом. | А. С. Пушкин жил тут. | Да."),
        ("de", "„Hallo! | Wie geht's?“, fragte er. | Am 3. Mai kam Dr. Kuhn."),
        ("fr", "« Bonjour ! | Ça va ? » dit-il. | Oui."),
        ("zh", "今天很好。 | 我们走吧。"),
        ("el", "Τι κάνεις; | Καλά."),
        ("hi", "यह घर है। | वह पेड़ है।"),
    ],
)
def test_sentences_end_where_a_reader_would_stop(language, sentences):
    assert written(sentences.replace(" | ", " "), language=language) == sentences.split(" | ")


@pytest.mark.parametrize("language", ["ja", "Japanese", "en_US", None])
def test_cjk_stops_end_sentences(language):
    assert spoken("今日は晴れです。" * 40, language=language) == ["今日は晴れです。"] * 40


def test_cjk_quotes_stay_with_their_sentence():
    assert written("他说：“你好。”她笑了。“好！”", language="zh") == [
        "他说：“你好。”",
        "她笑了。",
        "“好！”",
    ]


def test_an_ellipsis_before_a_new_sentence_is_a_pause():
    assert pauses("She was… Anna knew.") == [0, 0.2]


def test_a_stop_and_a_dash_end_a_sentence():
    assert written("Who did that?--Nobody did.") == ["Who did that?--", "Nobody did."]


def test_a_short_form_that_ends_a_sentence_keeps_its_stop():
    assert spoken("Bring pens, etc. Then sit.") == ["Bring pens, et cetera.", "Then sit."]


def test_a_stray_quote_changes_no_other_sentence():
    assert written('He "left. She came. We ate" well.')[1] == "She came."


def test_a_packed_segment_can_be_split_again_for_subtitles():
    assert sentences_of("Dr. Lee left.  We stayed.", "en") == ["Dr. Lee left.", "We stayed."]


@pytest.mark.parametrize(
    ("language", "sentence"),
    [("zh", "今天天气很好，我们去散步。"), ("en", "Dr. Lee met J. Ross. "), ("ar", "أين البيت؟ ")],
)
def test_every_sentence_of_a_long_paragraph_is_split_alike(language, sentence):
    assert written(sentence * 1000, language=language) == [sentence.strip()] * 1000
