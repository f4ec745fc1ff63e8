import pytest

from speechqueue.domain.errors import InputError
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
        ('<break time="750"/>', 0.75),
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
    ("rate", "speed"), [("slow", 0.75), ("+30.00%", 1.3), ("-20%", 0.8), ("1.5", 1.5), ("0%", 1)]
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
        ('"number_digit"', "407", "four zero seven"),
        ('"number" format="ordinal"', "12", "twelfth"),
        ('"telephone"', "555-0100x27", "five five five, zero one zero zero, extension two seven"),
        ('"date"', "????1105", "November fifth"),
        ('"date" format="yyyymmdd"', "198711??", "November nineteen eighty-seven"),
        (
            '"date" format="yyyymmdd" detail="1"',
            " 1987-11-05 ",
            "November fifth, nineteen eighty-seven",
        ),
        ('"date" format="mmddyyyy"', "11051987", "November fifth, nineteen eighty-seven"),
        ('"date" format="ydm"', "1987.05.11", "November fifth, nineteen eighty-seven"),
        ('"date" format="mdy"', "Nov. 5, 1987", "November fifth, nineteen eighty-seven"),
        ('"date"', "3/4", "March fourth"),
        ('"date"', "2031-10", "October twenty thirty-one"),
        ('"time"', "4'01\"", "four minutes and one second"),
        ('"time" format="hms12"', "2:05:33pm", "two oh five P-M and thirty-three seconds"),
        ('"duration"', "02:01:45", "two hours one minute and forty-five seconds"),
        ('"duration" format="ms"', "03:20", "three minutes and twenty seconds"),
        ('"duration" format="h:m"', "6:00", "six hours"),
        ('"duration" format="s:ms"', "9:250", "nine seconds and two hundred fifty milliseconds"),
        ('"fraction"', "1+1/2", "one and a half"),
        ('"fraction"', "2 ⅛", "two and an eighth"),
        ('"fraction"', "3/20", "three twentieths"),
        ('"fraction"', "7/3", "seven thirds"),
        ('"fraction"', "-5/2", "minus five halves"),
        ('"fraction"', "9/11", "nine elevenths"),
        ('"fraction"', "1/2000", "one over two thousand"),
        ('"unit"', "6 foot", "six feet"),
        ('"unit"', "1kilometer", "one kilometer"),
        ('"unit"', "3/4inch", "three quarters inch"),
        ('"unit"', "2+1/2cup", "two and a half cups"),
        ('"unit"', "5 kg", "five kilograms"),
        ('"address"', "12th AVE SW, Salem, OR", "twelfth Avenue Southwest, Salem, O-R"),
        ('"name"', "AL", "Al"),
    ],
)
def test_say_as_is_followed_even_without_normalising(attributes, text, said):
    assert spoken(
        speak(f"<say-as interpret-as={attributes}>{text}</say-as>"), no_normalize=True
    ) == [said]


@pytest.mark.parametrize(
    ("language", "attributes", "text", "said"),
    [
        ("de", '"digits"', "42", "4 2"),
        ("de", '"ordinal"', "3", "dritte"),
        ("de", '"currency"', "27,50 €", "siebenundzwanzig Euro fünfzig"),
        ("de", '"time"', "14:30", "vierzehn Uhr dreißig"),
        ("de", '"fraction"', "3/20", "drei zwanzigstel"),
        ("de", '"duration" format="h:m"', "5:30", "fünf Stunden dreißig Minuten"),
        ("de", '"time"', "2:14:30", "zwei Uhr vierzehn dreißig Sekunden"),
        ("fr", '"date" format="md"', "3/4", "quatre mars"),
        ("fr", '"unit"', "5kg", "cinq kilogrammes"),
        ("es", '"cardinal"', "XIV", "catorce"),
        ("es", '"date" format="my"', "03/2000", "marzo de dos mil"),
        ("zh", '"date" format="y"', "1984", "一九八四年"),
        ("it", '"date" format="md"', "3/4", "quattro marzo"),
    ],
)
def test_say_as_speaks_the_jobs_language(language, attributes, text, said):
    body = f"<say-as interpret-as={attributes}>{text}</say-as>"
    result = script(speak(body), language=language, no_normalize=True)
    assert ([s.spoken for s in result.segments], result.warnings) == ([said], [])


def test_say_as_with_no_words_in_a_language_is_left_to_the_voice():
    body = '<say-as interpret-as="ordinal">3</say-as> <say-as interpret-as="date">2020-03</say-as>'
    result = script(speak(body), language=None)
    assert result.segments[0].spoken == "3 2020-03"
    assert result.warnings == ["SSML with no effect: say-as ordinal, say-as date"]


def test_a_day_that_does_not_exist_is_refused_in_any_language():
    with pytest.raises(InputError, match=r"cannot read '40\.13' as date"):
        script(speak('<say-as interpret-as="date" format="dm">40.13</say-as>'), language="de")


@pytest.mark.parametrize(("language", "said"), [("en", "Oh beep, no."), ("de", "Oh, no.")])
@pytest.mark.parametrize("kind", ["expletive", "bleep"])
def test_a_censored_word_is_neither_spoken_nor_shown(kind, language, said):
    result = script(
        speak(f'Oh <say-as interpret-as="{kind}">drat</say-as>, no.'), language=language
    )
    assert [(s.text, s.spoken) for s in result.segments] == [("Oh ****, no.", said)]
    assert kind in result.warnings[0]


@pytest.mark.parametrize(
    ("opening", "named"),
    [
        ('emphasis level="strong"', "<emphasis>"),
        ('lang xml:lang="en-GB"', "<lang>"),
        ('w role="amazon:NN"', "<w>"),
        ("token", "<token>"),
        ('prosody pitch="-2st" volume="loud"', "prosody pitch, prosody volume"),
        (
            'prosody contour="(50%,+9Hz)" range="high" rate="medium"',
            "prosody contour, prosody range",
        ),
        ('prosody duration="2s" rate="+0.00%"', "prosody duration"),
        ('prosody amazon:max-duration="2s"', "prosody amazon:max-duration"),
        ('amazon:effect name="whispered"', "<amazon:effect>"),
        ('mstts:express-as style="sad" styledegree="2"', "<mstts:express-as>"),
        ('ns1:express-as xmlns:ns1="https://www.w3.org/2001/mstts"', "<mstts:express-as>"),
        ('google:style name="calm"', "<google:style>"),
        ('say-as interpret-as="interjection"', "say-as interjection"),
        ('say-as interpret-as="name"', "say-as name"),
        ('phoneme alphabet="sapi" ph="f ay v"', "phonemes in sapi (the written word is spoken)"),
        (
            'phoneme alphabet="x-sampa" ph="faIv"',
            "phonemes in x-sampa (the written word is spoken)",
        ),
    ],
)
def test_a_tag_with_no_effect_changes_no_segment_and_is_named(opening, named):
    sentences = "Dr. Lee paid {}$5{} million. Then {}she left. We{} stayed."
    result = script(speak(sentences.format(*[f"<{opening}>", f"</{opening.split()[0]}>"] * 2)))
    assert result.segments == script(sentences.format(*[""] * 4)).segments
    assert result.warnings == [f"SSML with no effect: {named}"]


def test_one_voice_around_the_text_is_the_jobs_and_all_is_one_warning():
    result = script(
        '<speak version="1.0" xmlns="http://www.w3.org/2001/10/synthesis" xml:lang="en-US" '
        'xmlns:mstts="https://www.w3.org/2001/mstts">\n'
        '<voice name="en-US-KimNeural" effect="eq_car">'
        '<lexicon uri="words.xml"/><mstts:silence type="Leading" value="1s"/>'
        '<mstts:express-as style="calm">Mind the gap.</mstts:express-as>'
        '<mstts:express-as style="angry">Stand back</mstts:express-as></voice>'
        '<voice name="en-US-KimNeural">now.</voice>\n</speak>'
    )
    assert [segment.spoken for segment in result.segments] == ["Mind the gap.", "Stand back now."]
    assert result.warnings == [
        "SSML with no effect: <voice> (the job's voice speaks), <lexicon>, <mstts:silence>, "
        "<mstts:express-as>"
    ]


def test_the_warning_stays_short():
    [warning] = script(speak("Hi" + "".join(f"<google:t{n}/>" for n in range(500)))).warnings
    assert warning.endswith("<google:t19> and more")


@pytest.mark.parametrize(("voice", "speed"), [("en-US-KimNeural", 1.5), ("en-US-Neural2-Z", 0.5)])
def test_an_unsigned_percentage_is_a_change_only_for_azure(voice, speed):
    text = speak(f'<voice name="{voice}"><prosody rate="50%">Hi</prosody></voice>')
    assert script(text).segments[0].speed == speed


def test_tokens_that_touch_are_words_apart_where_the_script_has_spaces():
    assert spoken(speak("<w>ice</w><w>cream</w>")) == ["ice cream"]
    assert spoken(speak("<w>天气</w><w>很好</w>"), language="zh") == ["天气很好"]


def test_what_describes_the_document_is_not_spoken():
    head = '<meta name="a" content="b"/><metadata><dc:title>No <p>way</p></dc:title></metadata>'
    result = script(speak(f"{head}Good <desc>a bell</desc>day."))
    assert ([s.spoken for s in result.segments], result.warnings) == (["Good day."], [])


def test_ssmls_own_tags_may_have_a_prefix():
    text = '<x:speak xmlns:x="http://www.w3.org/2001/10/synthesis">A<x:break time="1s"/>B</x:speak>'
    assert pauses(text) == [0, 1]


def test_ipa_as_vendors_write_it_becomes_pipers():
    assert spoken(speak('<phoneme ph="\'ga:.t͡ʃə">x</phoneme>')) == ["[[ˈɡaːtʃə]]"]


def test_another_language_in_the_markup_earns_a_warning():
    assert "xml:lang" in script(speak('<s xml:lang="fr">Oui</s>')).warnings[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('\n<audio src="a.wav"/>', "line 2: <audio> is not supported"),
        ('<prosody pich="high">a</prosody>', "pich is not supported on <prosody>"),
        ("<emphasys>a</emphasys>", "<emphasys> is not supported"),
        ("<amazn:effect>a</amazn:effect>", "<amazn:effect> is not supported"),
        ("<par><media><speak>a</speak></media></par>", "<par> is not supported"),
        ('<voice name="A">a</voice><voice name="B">b</voice>', "<voice> .* whole text"),
        ('<voice name="A">a</voice> b', "<voice> .* whole text"),
        ('<sub alias="a">b</sub><voice gender="male">c</voice>', "<voice> .* whole text"),
        ('<mstts:turn speaker="a">a</mstts:turn><mstts:turn speaker="b">b</mstts:turn>', "<voice>"),
        ("a<mark/>", "needs name"),
        ("<metadata>" + "<a>" * 40, "nested past the limit of 32"),
        ("salt & pepper", "line 1, column 14.*&amp;"),
        ("<s>open", "mismatched tag"),
        ("&nbsp;", "undefined entity"),
        ("<s>" * 40 + "a" + "</s>" * 40, "nested past the limit of 32"),
        ('a<break time="61s"/>', "limit of 60 s"),
        ('a<break time="40s"/><break time="40s"/>', "limit of 60 s"),
        ('a<break time="1.5"/>', "like 500ms"),
        ('a<break strength="huge"/>', "should be one of"),
        ("<break>a</break>", "holds no text"),
        ('<prosody rate="5%">a</prosody>', "prosody rate 5%: speed"),
        ('<prosody rate="nan">a</prosody>', "like 80%"),
        ("<sub>a</sub>", "needs alias"),
        ('<sub alias="a"><s>b</s></sub>', "cannot go inside <sub>"),
        ('<phoneme alphabet="x-sampa" ph="a"/>', "use ipa"),
        ('<phoneme ph="a]] [[b">a</phoneme>', "not IPA"),
        ('<say-as interpret-as="cardnal">a</say-as>', "'cardnal' is not supported"),
        ('<say-as interpret-as="ordinal">soon</say-as>', "cannot read 'soon' as ordinal"),
        ('<say-as interpret-as="date" format="md">13/40</say-as>', "cannot read"),
        ('<say-as interpret-as="duration" format="hms">5:30</say-as>', "the format 'hms'"),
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
