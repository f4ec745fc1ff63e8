import textwrap

import pytest

from support.text import pauses, script, spoken, written

PROSE = (
    "The ferry left before dawn, and Marta stood at the rail with Captain Ruiz until the lights of "
    "Port Ellen had gone. Nobody on the well-lit upper deck spoke to Marta or to the Captain. By "
    "noon they had seen 3 whales and a boat from North Uist, which did not answer."
)


@pytest.mark.parametrize("width", [24, 40, 60, 72, 100, 132])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_wrapped_lines_read_as_unwrapped_ones(width, newline):
    wrapped = newline.join(textwrap.wrap(PROSE, width))
    assert script(wrapped).segments == script(PROSE).segments


def test_wrapped_chinese_gains_no_spaces():
    assert spoken("今天天气\n很好。", language="zh") == ["今天天气很好。"]


@pytest.mark.parametrize("gap", ["\n\n", "\n \t\n\n", "\n  *  *  *\n", "\n\n-----\n\n", "\u2029"])
def test_a_blank_line_or_divider_is_one_paragraph_pause(gap):
    text = f"{gap}One. Two.{gap}Three.{gap}"
    assert spoken(text) == ["One.", "Two.", "Three."]
    assert pauses(text, sentence_pause=0.3, paragraph_pause=1.5) == [0, 0.3, 1.5]


def test_a_line_too_long_to_be_wrapped_is_a_paragraph():
    assert pauses(f"{PROSE}\n{PROSE}") == [0, 0.2, 0.2, 0.6, 0.2, 0.2]


def test_a_heading_stands_apart_from_its_text():
    assert written("The Crossing\n" + textwrap.fill(PROSE, 70)) == ["The Crossing", *written(PROSE)]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("To buy:\n- milk\n* 2 eggs and\n  some ham", ["To buy:", "milk", "two eggs and some ham"]),
        ("1. Open it\n2) Shut it", ["one, Open it", "two, Shut it"]),
        ("apples\npears\nbrown bread", ["apples", "pears", "brown bread"]),
        ("Ada Park\n12 High Street", ["Ada Park", "twelve High Street"]),
        ("# Title\nthen text", ["Title", "then text"]),
    ],
)
def test_each_item_of_a_list_is_a_segment(text, items):
    assert spoken(text) == items


def test_verse_follows_its_punctuation_and_not_its_lines():
    verse = "The tide came up\nAcross the sand,\nAnd took the cup\nFrom out my hand."
    assert written(verse) == [verse.replace("\n", " ")]


@pytest.mark.parametrize(
    "lines",
    [
        ["Bring:", "milk", "eggs"],
        ["You will need all of these things for the walk to the coast:", "warm socks", "a map"],
        ["Steps:", "Open the door and look around the whole room with care", "Shut it again."],
        ["Fruit:", "ripe pears", "Greens:", "kale"],
    ],
)
def test_a_lead_in_and_each_item_under_it_stand_alone(lines):
    assert written("\n".join(lines)) == lines


@pytest.mark.parametrize(
    "verse",
    [
        "She sang it twice:\nThe tide came up the sand,\nAnd took my cup.",
        "Said the pilot:\n“We\nsail at\ndawn.”",
    ],
)
def test_a_colon_in_verse_opens_no_list(verse):
    assert written(verse) == [verse.replace("\n", " ")]


def test_a_colon_where_a_line_was_wrapped_opens_no_list():
    text = (
        "There was one thing that the captain would never do in a storm:\n"
        "turn the old ferry about while there were passengers on the upper\ndeck."
    )
    assert written(text) == [text.replace("\n", " ")]


@pytest.mark.parametrize("line_break", ["\u2028", "\v"])
def test_a_meant_line_break_is_a_sentence_pause(line_break):
    text = f"Chapter 2{line_break}40 Days at Sea, and{line_break}more\n\nEnd"
    assert spoken(text) == ["Chapter two", "forty Days at Sea, and", "more", "End"]
    assert pauses(text) == [0, 0.2, 0.2, 0.6]


@pytest.mark.parametrize(
    ("text", "titled", "said"),
    [
        ("I", True, ["one"]),
        ("I", False, ["I"]),
        ("07", True, ["seven"]),
        ("XLII.", True, ["forty-two."]),
        ("V: The Storm", True, ["five: The Storm"]),
        ("I Am Here", True, ["I Am Here"]),
        ("It ended.\n\nX\n\nIt was dark.", False, ["It ended.", "ten", "It was dark."]),
        ("I\nV\nX", True, ["I", "V", "X"]),
        ("W\n\nX\n\nThat is all.", False, ["W", "X", "That is all."]),
        ("Which letter?\n\nV\n\nRight.", True, ["Which letter?", "V", "Right."]),
    ],
)
def test_a_lone_numeral_is_a_number_only_in_a_heading(text, titled, said):
    assert spoken(text, titled=titled) == said
