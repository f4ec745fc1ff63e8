"""Every digit and meaningful sign that is written can be heard, in the order it was written.

The oracle shares no code with the rules: it turns number words back into digits.
"""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.text import spoken

SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
VALUES = {word: value for value, word in enumerate(SMALL.split())}
VALUES |= {word: 20 + 10 * place for place, word in enumerate(TENS.split())}
VALUES |= {"oh": 0, "first": 1, "second": 2, "half": 2, "halves": 2, "squared": 2, "third": 3}
VALUES |= {"cubed": 3, "quarter": 4, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

SIGNS = {
    "$": "dollar|cent",
    "£": "pound|penn|pence",
    "€": "euro|cent",
    "₪": "shekel",
    "₸": "tenge",
    "%": "percent",
    "°": "degree",
    "*": "star|times",
    "#": "pound|number",
    "^": "power|squared|cubed|caret",
    "<": "less than",
    ">": "greater than",
    "≤": "less than or equal",
    "≠": "not equal",
    "=": "equals",
    "+": "plus",
    "−": "minus",
    "±": "plus or minus",
    "×": "times|by",
    "÷": "divided by",
    "√": "square root",
    "~": "about|tilde|to",
    "|": "vertical bar",
    "_": "underscore",
    "&": "and",
    "@": "at",
    "→": "to|arrow",
    "∩": "intersection",
    "′": "prime|feet|foot|minute",
    "″": "prime|inch|second|foot",
}


def number_word(word):
    """The value or scale of a cardinal, an ordinal or a plural of either."""
    stems = (word, re.sub("s$", "", word), re.sub("ths?$", "", word))
    stems += (re.sub("ie(s|ths?)$", "y", word),)
    return next((stem for stem in stems if stem in VALUES or stem in SCALES), None)


def value_of(run):
    """The one number that a run of number words spells, or None."""
    total, group, room, scale_room = 0, 0, 1000, 10**15
    for word in run:
        if word == "hundred" and group < 100:
            group, room = (group or 1) * 100, 100
        elif word in SCALES:
            if not 100 < SCALES[word] < scale_room:
                return None
            total, group, room = total + (group or 1) * SCALES[word], 0, 1000
            scale_room = SCALES[word]
        elif VALUES[word] < room and (VALUES[word] or len(run) == 1):
            group, room = group + VALUES[word], 10 if VALUES[word] >= 20 else 0
        else:
            return None
    return total + group


def can_be_heard(numbers, speech):
    """Whether the speech's number words spell just these strings of digits, and no others.

    Words may be grouped in any way, as `nineteen oh five` spells 1905, but never across two of the
    numbers. A leading zero may be silent.
    """
    speech = re.sub(r"\band an? (?=\w)", "one ", speech)
    speech = re.sub(r"(?<=degree|minute)(s?, [\w -]+) seconds?", r"\1", speech)
    heard = [number_word(word) for word in re.findall("[a-z]+", speech)]

    def spells(at, digits, later):
        if not digits:
            if not later:
                return not any(heard[at:])
            first, *rest = later
            return any(spells(at, form, rest) for form in {first, first.lstrip("0") or "0"})
        while at < len(heard) and not heard[at]:
            at += 1
        for end in range(at + 1, len(heard) + 1):
            if not heard[end - 1]:
                break
            value = value_of(heard[at:end])
            said = "?" if value is None else str(value)
            if digits.startswith(said) and spells(end, digits[len(said) :], later):
                return True
        return False

    return spells(0, "", numbers)


integers = st.integers(1, 99) | st.integers(1, 2999) | st.integers(1, 10**9)
small = st.integers(1, 59)
decimals = st.from_regex(r"[0-9]{0,3}[1-9]", fullmatch=True)


def written_as(*forms, parts):
    """A text, with the strings of digits that a listener must be able to write down."""
    texts = st.builds(str.format, st.sampled_from(forms), *parts)
    return texts.map(lambda text: (text, re.findall("[0-9]+", text)))


def raised(pair):
    base, exponent = pair[0].split("^")
    return base + exponent.translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")), pair[1]


def grouped(value, gap):
    return f"{value:,} km".replace(",", gap), [str(value)]


amounts = st.one_of(
    written_as("{}", "{}", "'{}'", "({})", "{} kg", "{}%", "{}°", "{}′", "{}″", parts=[integers]),
    written_as(*(f"{sign}{{}}" for sign in "$£€₪₸*#<>≤−±√~"), "{} €", "{}#", parts=[integers]),
    written_as("{}.{}", "{}.{}%", "−{}.{} mg", "₪{}.{}", parts=[integers, decimals]),
    written_as(".{}", "r = .{}", parts=[decimals]),
    written_as(*(f"{{}}{sign}{{}}" for sign in "-–*^<>=+−×÷~|_&@→∩≠"), parts=[integers] * 2),
    written_as(*(f"{{}} {sign} {{}}" for sign in "-*<>=+−×÷→"), "${}-${}", parts=[integers] * 2),
    written_as("{}/{}", "{}⁄{}", parts=[st.integers(2, 3000), st.integers(2, 3000)]),
    written_as("{}° {}′ {}″ N", "{}^({}+{})", parts=[small] * 3),
    written_as("{}s. {}d.", "{}:{:02}", "${}.{:02}", parts=[small] * 2),
    written_as(
        "({:03})-{:03}-{:04}", parts=[st.integers(100, 999)] * 2 + [st.integers(1000, 9999)]
    ),
    written_as("{}^{}", parts=[small] * 2).map(raised),
    st.builds(grouped, integers, st.sampled_from(", \xa0\u2009\u202f")),
)
leads = st.sampled_from(["Use", "Press", "Odds of", "The PIN is", "in", "Chapter", "room", "a"])
tails = st.sampled_from(["", "", " people", " of them", " now"])


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.lists(st.tuples(leads, amounts, tails), min_size=1, max_size=2))
def test_every_digit_and_sign_can_be_heard(clauses):
    text = "; ".join(f"{lead} {amount}{tail}" for lead, (amount, _), tail in clauses)
    speech = " ".join(spoken(text, cap=2000)).lower()
    assert can_be_heard([digits for _, (_, numbers), _ in clauses for digits in numbers], speech)
    for sign in SIGNS.keys() & text:
        assert re.search(SIGNS[sign], speech), sign
    if re.search(r"(?<!\$)(?<!\$\d)(?<!\$\d\d)\.\d", text):
        assert "point" in speech
    assert not [c for c in speech if unicodedata.category(c)[0] in "NS"]


@pytest.mark.parametrize(
    ("numbers", "speech"),
    [
        (["12500"], "twelve thousand"),
        (["20", "5"], "two hundred five"),
        (["10", "6"], "one hundred six"),
        (["1", "2000"], "january two thousand"),
        (["72"], "twenty-seven"),
        (["5"], "five million"),
    ],
)
def test_the_oracle_hears_a_changed_value(numbers, speech):
    assert not can_be_heard(numbers, speech)
