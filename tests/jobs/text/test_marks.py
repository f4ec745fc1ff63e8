import pytest

from support.text import script, spoken, written


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("**Bold**, *slanted* and _stressed_.", "Bold, slanted and stressed."),
        ("un**believ**able `code` ~~gone~~", "unbelievable code gone"),
        ("*** THE END ***", "THE END"),
        ("a __strong__ name", "a strong name"),
        ("It ended.¹²", "It ended."),
        ("see [[this]] and [that]", "see ((this)) and (that)"),
        ("soft\xadware is zero\u200bwidth", "software is zerowidth"),
        ("\ufeff𝐁𝐨𝐥𝐝 ﬁsh", "Bold fish"),
        ("\x1b[1;32mAll\x1b[0m done", "All done"),
        ("‘So I think--’ (a pause) ‘--yes.’", "‘So I think,’ (a pause) ‘yes.’"),
        ("<b>not</b> <speak>", "<b>not</b> <speak>"),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"no_normalize": True}, {"language": "de"}])
def test_marks_for_the_eye_are_not_spoken(text, said, settings):
    assert spoken(text, **settings) == [said]


@pytest.mark.parametrize("markup", ["</b>", "<br>", '<break time="1s"/>', "&nbsp;"])
def test_markup_in_plain_text_earns_a_warning(markup):
    [warning] = script(f"Press <Enter> {markup} if a < b {markup}").warnings
    assert warning.startswith(f"{markup} is read as plain text")


def test_subtitles_keep_marks_and_emoji():
    assert written("It is **$5**! 🎉") == ["It is **$5**! 🎉"]


def test_emoji_are_not_spoken_and_earn_a_warning():
    result = script("Well done 👍🏽, team ❤️!")
    assert result.segments[0].spoken == "Well done, team!"
    [warning] = result.warnings
    assert "👍 (thumbs up sign)" in warning


def test_warnings_stay_short_however_much_is_unspoken():
    [warning] = script("Hi " + " ".join(map(chr, range(0x1F400, 0x1F500)))).warnings
    assert len(warning) < 300
    assert warning.endswith("and more")


def test_nul_and_lone_surrogates_are_not_spoken():
    result = script("One\0two \ud83d three\x01.")
    assert result.segments[0].spoken == "One two three."
    assert result.warnings == ["not spoken: U+0001, \ufffd (replacement character)"]


def test_another_alphabet_earns_a_warning_only_where_it_will_be_misread():
    assert "привет" in script("Say привет.").warnings[0]
    assert not script("Say привет.", lexicon={"привет": "preevyet"}).warnings
    assert not script("Say привет.", family="qwen3_tts").warnings
    assert not script("Скажи привет.", language="ru").warnings


@pytest.mark.parametrize("mark", ["¹²", "[12]", "[3][4]"])
def test_a_note_mark_after_a_stop_is_silent_and_named(mark):
    result = script(f"It ended.{mark} Then a[12] began.")
    assert [segment.spoken for segment in result.segments] == ["It ended.", "Then a(twelve) began."]
    assert result.warnings == [f"not spoken: {mark} (a note's mark)"]
