"""Years and decades. These rules go after money and units, which claim `1990 km`."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.calendar.dates import MONTHS
from speechqueue.jobs.text.english.words import END, START
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import (
    DIGITS,
    Match,
    after,
    before,
    rule,
    word_after,
    word_before,
    word_set,
)

_BEFORE_A_YEAR = word_set("in since until till year circa ca. c. ad a.d. © copyright") | {
    name.lower() for name in MONTHS
}
_BEFORE_A_PLURAL = re.compile(r"(?i)(?:[a-z]-|\b(?:the|by|of|two|three|four|all|\ds and) )$")


@rule(r"(?<![\w.,])['’‘]?([1-9]\d{0,3})(?:s|(?<=0)['’]s|(?<=9)(ers))\b", needs=["s", "ers"])
def decade(match: Match, language: Language) -> str | None:
    """Read `the 1990s`, `the '80s` and `100s of 747s` as plurals. A bare `5s` may be seconds."""
    if re.fullmatch(r"\d?[1-9]s", match[0]) and not _BEFORE_A_PLURAL.search(before(match)):
        return None
    said = words.in_pairs(int(match[1]), language)
    if match[2]:
        return f"{said}rs"
    return words.plural(said.removeprefix("one ") if match[1].endswith("00") else said)


@rule(
    rf"(?<=\bAD )[1-9]\d\d\d?{END}|{START}[1-9]\d\d\d?(?= ?(?:AD|BCE?|CE)\b| [AB]\.[DC]\.)",
    needs=DIGITS,
)
def year_of_an_era(match: Match, language: Language) -> str:
    return words.in_pairs(int(match[0]), language)


@rule(r"(?<= )['’‘](\d\d)(?![\w'’])", needs="'’‘")
def short_year(match: Match, language: Language) -> str:
    """Read a year that is cut to two digits: `the class of '05`."""
    return words.two_digits(int(match[1]))


@rule(rf"(?<![\w$£€#]){START}[12]\d{{3}}{END}(?!\w)", needs="12")
def year(match: Match, language: Language) -> str | None:
    """Read 1066 to 2099 as a year unless it counts something, and others on a cue: `in 2150`."""
    is_term = re.search(r"(?:[=+−×⋅÷<>≤≥≈±^√⁄] ?|(?<!\w)-)$", before(match))
    counts = is_term or re.match(" ?[⁄×÷^]", after(match)) or words.is_plural(word_after(match))
    has_determiner = before(match).endswith(("the ", "The ", "its ", "Its "))
    dated = has_determiner or word_before(match).lower().rstrip(",") in _BEFORE_A_YEAR
    if not dated and (counts or not 1066 <= int(match[0]) < 2100):
        return None
    return words.in_pairs(int(match[0]), language)


RULES = (decade, year_of_an_era, short_year, year)
