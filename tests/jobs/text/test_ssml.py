import pytest

from speechqueue.storage.errors import InputError
from support.text import QWEN, pauses, script, spoken, written


def speak(body):
    return f"<speak>{body}</speak>"


@pytest.mark.parametrize(
    "opening",
    [
        "<speak>",
        "\ufeff\n <speak\n>",
        '\n<?xml version="1.0" encoding="ISO-8859-1"?>\n<speak version="1.1" xml:lang="en-US" '
        'xmlns="http://www.w3.org/2001/10/synthesis"><!-- a note -->',
    ],
)
def test_a_document_may_open_as_editors_write_it(opening):
    result = script(f"{opening}Café &amp;\n\n  $5.</speak>\n")
    assert [(s.text, s.spoken) for s in result.segments] == [
        ("Café & $5.", "Café and five dollars.")
    ]
    assert not result.warnings


def test_text_that_only_resembles_ssml_is_plain():
    assert written("<speaker> one <break/>") == ["<speaker> one <break/>"]


def test_p_and_s_pause_as_paragraphs_and_sentences_do():
    assert pauses(speak("<p><s>One</s><s>Two</s></p> <p>Three. Four.</p>")) == [0, 0.2, 0.6, 0.2]


@pytest.mark.parametrize(
    ("between", "seconds"),
    [
        ('<break time="250ms"/>', 0.25),
        ('<break time="1.5s"/> <break time="1s"/>', 2.5),
        ('<break time="1s"/>…<break time="1s"/>', 2),
        ('<break strength="none"/>', 0),
        ("<break/>", 0.4),
        ('<p/><break time="0.1s"/>', 0.1),
    ],
)
def test_breaks_replace_the_usual_pause(between, seconds):
    assert pauses(speak(f"One. {between} Two.")) == [0, seconds]


def test_a_break_can_open_and_close_a_job():
    [segment] = script(speak('<break time="1s"/>Hello<break time="2s"/>.')).segments
    assert (segment.pause_before_seconds, segment.pause_after_seconds) == (1, 2)


def test_a_rate_inside_a_sentence_adds_no_pause_and_keeps_the_stop():
    segments = script(
        speak('Say it <prosody rate="50%">slowly</prosody>. Good.'), speed=1.2
    ).segments
    assert [(s.spoken, s.speed, s.pause_before_seconds) for s in segments] == [
        ("Say it", 1.2, 0),
        ("slowly.", 0.6, 0),
        ("Good.", 1.2, 0.2),
    ]


@pytest.mark.parametrize(
    ("rate", "speed"), [("slow", 0.75), ("+20%", 1.2), ("-20%", 0.8), ("1.5", 1.5)]
)
def test_rates_multiply(rate, speed):
    text = speak(f'<prosody rate="200%"><prosody rate="{rate}">Hi</prosody></prosody>')
    assert script(text).segments[0].speed == 2 * speed


def test_sub_and_phoneme_change_what_is_spoken_and_outrank_the_lexicon():
    text = speak(
        '<sub alias="the [[web]]">W. W. W.</sub> has a <phoneme ph="təˈmɑːtəʊ">tomato</phoneme>.'
    )
    [segment] = script(text, lexicon={"tomato": "no"}).segments
    assert segment.text == "W. W. W. has a tomato."
    assert segment.spoken == "the ((web)) has a [[təˈmɑːtəʊ]]."


@pytest.mark.parametrize(
    ("attributes", "text", "said"),
    [
        ('"characters"', "ab1#", "A-B one pound"),
        ('"digits"', "1984", "one nine eight four"),
        ('"cardinal"', "1984", "one thousand nine hundred eighty-four"),
        ('"cardinal"', "-2.5", "minus two point five"),
        ('"ordinal"', "XIV", "fourteenth"),
        ('"telephone"', "555-0100", "five five five, zero one zero zero"),
        ('"date" format="dmy"', "4/3/2026", "March fourth, twenty twenty-six"),
        ('"date" format="yyyymmdd"', "20260304", "March fourth, twenty twenty-six"),
        ('"date" format="my"', "3/1999", "March nineteen ninety-nine"),
        ('"date" format="y"', "1050", "ten fifty"),
        ('"time" format="hms12"', "2:30pm", "two thirty P-M"),
        ('"currency"', "$2", "two dollars"),
    ],
)
def test_say_as_is_followed_even_without_normalising(attributes, text, said):
    assert spoken(
        speak(f"<say-as interpret-as={attributes}>{text}</say-as>"), no_normalize=True
    ) == [said]


def test_say_as_puts_no_english_into_other_languages():
    body = '<say-as interpret-as="digits">42</say-as> am <say-as interpret-as="ordinal">3</say-as>'
    result = script(speak(body), language="de")
    assert result.segments[0].spoken == "4 2 am 3"
    assert "say-as ordinal is for English" in result.warnings[0]


def test_another_language_in_the_markup_earns_a_warning():
    assert "xml:lang" in script(speak('<s xml:lang="fr">Oui</s>')).warnings[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('\n<audio src="a.wav"/>', "line 2: <audio> is not supported"),
        ('<prosody pitch="high">a</prosody>', "pitch is not supported on <prosody>"),
        ("salt & pepper", "line 1, column 14.*&amp;"),
        ("<s>open", "mismatched tag"),
        ("&nbsp;", "undefined entity"),
        ("<s>" * 40 + "a" + "</s>" * 40, "nested past the limit of 32"),
        ('a<break time="61s"/>', "limit of 60 s"),
        ('a<break time="40s"/><break time="40s"/>', "limit of 60 s"),
        ('a<break time="5"/>', "like 500ms"),
        ('a<break strength="huge"/>', "should be one of"),
        ("<break>a</break>", "holds no text"),
        ('<prosody rate="5%">a</prosody>', "prosody rate 5%: speed"),
        ('<prosody rate="nan">a</prosody>', "like 80%"),
        ("<sub>a</sub>", "needs alias"),
        ('<sub alias="a"><s>b</s></sub>', "cannot go inside <sub>"),
        ('<phoneme alphabet="x-sampa" ph="a">a</phoneme>', "use ipa"),
        ('<phoneme ph="a]] [[b">a</phoneme>', "not IPA"),
        ('<say-as interpret-as="bleep">a</say-as>', "'bleep' is not supported"),
        ('<say-as interpret-as="ordinal">soon</say-as>', "cannot read 'soon' as ordinal"),
        ('<say-as interpret-as="date" format="md">13/40</say-as>', "cannot read"),
        ('<break time="1s"/>', "nothing to say"),
    ],
)
def test_bad_ssml_is_refused_with_its_cause(body, message):
    with pytest.raises(InputError, match=message):
        script(speak(body))


def test_entities_cannot_be_declared():
    with pytest.raises(InputError, match="DOCTYPE"):
        script('<?xml version="1.0"?><!DOCTYPE speak [<!ENTITY a "b">]><speak>&a;</speak>')


def test_qwen_refuses_the_phoneme_tag():
    with pytest.raises(InputError, match="takes no phonemes"):
        script(speak('<phoneme ph="a">a</phoneme>'), family=QWEN)


def test_comments_may_come_first_and_values_may_have_capitals():
    text = '<?xml version="1.0"?>\n<!-- Menu -->\n<speak>A.<break strength="Strong"/>B.</speak>'
    assert pauses(text) == [0, 0.7]
