import re
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechqueue.domain.errors import InputError
from speechqueue.jobs.cleaning import clean
from support.text import PIPER, QWEN, script, spoken, written

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

families = st.sampled_from([PIPER, QWEN])
languages = st.sampled_from(["en_US", "en_GB", "ru", "Chinese", None])
caps = st.integers(12, 120)
words = st.text("bdeoöжZ", min_size=2, max_size=9)
joints = st.sampled_from(
    [" ", " ", ", ", ". ", "! ", "; ", "\n", "\n\n", ".” “", " (", ") ", "… ", " — "]
)
prose = st.lists(st.tuples(words, joints).map("".join), min_size=1, max_size=60).map("".join)
signs = "$£%-–—/:.,'\"()[]*_#&@+=<>^~°½²…!?😀晴。٣ \n"
tokens = "0 1 12 800 1984 0.5 I IV A a m s in km st Dr St No May Mon pm am www com http:// Henry"
fragments = st.sampled_from([*signs, *tokens.split(), "Chapter ", "call ", ". ", " ", " "])
awkward = st.lists(fragments, max_size=40).map("".join)


def letters_and_digits(text):
    return re.sub(r"[\W_]", "", text)


@seeded
@given(prose, languages, caps, families)
def test_splitting_loses_repeats_and_reorders_no_words(text, language, cap, family):
    segments = script(text, language=language, cap=cap, family=family).segments
    assert re.findall(r"\w+", " ".join(s.spoken for s in segments)) == re.findall(r"\w+", text)
    assert re.findall(r"\w+", " ".join(s.text for s in segments)) == re.findall(r"\w+", text)
    assert max(len(s.spoken) for s in segments) <= cap


@settings(seeded, max_examples=400)
@given(
    awkward | st.text(st.characters(max_codepoint=0x2FF), max_size=60), languages, caps, families
)
def test_any_text_fits_the_cap_and_keeps_its_subtitles(text, language, cap, family):
    text = clean(f"Go {text}")
    segments = script(text, language=language, cap=cap, family=family).segments
    assert letters_and_digits("".join(s.text for s in segments)) == letters_and_digits(text)
    for segment in segments:
        assert 0 < len(segment.spoken) <= cap
        assert not re.search(r"[\[\]\0]", segment.spoken)


@seeded
@given(awkward, caps)
def test_the_cap_changes_no_reading_and_english_leaves_no_digit(text, cap):
    whole = "".join(spoken(f"Go {text}", cap=10_000))
    assert letters_and_digits("".join(spoken(f"Go {text}", cap=cap))) == letters_and_digits(whole)
    assert not re.search("[0-9]", whole)


@seeded
@given(awkward)
def test_ssml_without_tags_reads_as_plain_text(text):
    text = " ".join(f"Go {text}".split())
    assert spoken(f"<speak>{escape(text)}</speak>") == spoken(text)


@seeded
@given(st.lists(words, min_size=3, max_size=8), st.data())
def test_editing_a_sentence_changes_no_other_segment(names, data):
    sentences = [f"We met {name} there." for name in names]
    edited = data.draw(st.integers(0, len(names) - 1))
    original = spoken(" ".join(sentences))
    sentences[edited] = f"Then {data.draw(awkward)} went home."
    changed = spoken(" ".join(sentences))
    assert changed[:edited] == original[:edited]
    assert changed[len(changed) - len(original[edited + 1 :]) :] == original[edited + 1 :]


@pytest.mark.parametrize("text", ["", " \n\t", "***", "* * *\n\n---", "...", "😀", "\0", "[[]]"])
def test_a_text_with_nothing_to_say_is_refused(text):
    with pytest.raises(InputError, match=r"is empty|nothing to say"):
        script(text)


@pytest.mark.parametrize(
    "how", [{"language": None}, {"no_normalize": True}, {"language": "de", "no_normalize": True}]
)
def test_no_words_go_in_unless_a_language_is_normalised(how):
    text = "$5, 10% & Henry II, 2026-03-04, a@b.com"
    assert spoken(text, **how) == [text]


@pytest.mark.parametrize("language", ["ru_RU", "German"])
def test_no_english_words_go_into_another_language(language):
    [said] = spoken("$5, 10% & 2026-03-04", language=language)
    assert not re.search(r"\b(?:five|dollars|ten|percent|and|March)\b", said)


@pytest.mark.parametrize("language", ["en", "en_US", "en-us", "English"])
def test_english_is_known_by_any_of_its_names(language):
    assert spoken("$5", language=language) == ["five dollars"]


def test_a_segment_has_both_forms_the_jobs_speed_and_no_pause_at_either_end():
    result = script("  It is\t$5. ", speed=1.5)
    [segment] = result.segments
    assert (segment.text, segment.spoken, segment.speed) == (
        "It is $5.",
        "It is five dollars.",
        1.5,
    )
    assert segment.pause_before_seconds == segment.pause_after_seconds == 0


@pytest.mark.parametrize("unit", ["a", ".", "7", "a,", "(", "* ", "晴"])
def test_a_long_run_of_one_thing_is_split_whole(unit):
    text = f"Go {unit * 20_000} on"
    assert "".join(written(text)).replace(" ", "") == text.replace(" ", "")
