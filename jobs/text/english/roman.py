"""Roman numerals, which only their neighbours tell from words and initials."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.numerals import ROMAN_NUMERALS
from speechqueue.jobs.text.rules import (
    Match,
    after,
    before,
    rule,
    word_after,
    word_before,
    word_set,
)

_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_NUMERAL = re.compile("M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_NUMERALS = [numeral for numeral, value in ROMAN_NUMERALS.items() if value < 200]
_SMALL_NUMERALS = [numeral for numeral, value in ROMAN_NUMERALS.items() if value < 40]

_HEADINGS = word_set(
    "act appendix article book bowl canto chap. chapter ch. class episode figure grade level "
    "part phase plate psalm scene schedule section sonnet stage stave table title type vol. "
    "volume war acts books chapters parts volumes"
)
_REGNAL_NAMES = word_set(
    "Alexander Alfonso Benedict Boniface Carlos Catherine Charles Christian Clement Constantine "
    "Darius David Edward Elizabeth Felipe Ferdinand Francis Frederick George Gregory Gustav "
    "Harald Henri Henry Innocent Isabella Ivan James John Joseph Julius Leo Leopold Louis Ludwig "
    "Mary Mehmed Napoleon Nicholas Otto Paul Peter Philip Pius Ramesses Ramses Richard Robert "
    "Thomas Urban Victor Wilhelm William Xerxes"
)
_RANKS = word_set("King Queen Pope Emperor Empress Tsar Czar Kaiser Sultan Pharaoh Prince Duke")


def roman_value(written: str) -> int | None:
    if not written or not _NUMERAL.fullmatch(written.upper()):
        return None
    values = [_VALUES[letter] for letter in written.upper()]
    return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))


@rule(
    r"\b(?:[IVXLC]{1,9}|[ivx]{1,6})\b(?!['’](?!s\b)|\.\w|-[a-z])",
    needs=[
        case(word.rstrip(".")) for word in _HEADINGS for case in (str.lower, str.title, str.upper)
    ],
)
def after_a_heading(match: Match, language: Language) -> str | None:
    """Read the numeral of `Chapter IV` or `World War I`, not `the part I like` or `Section C`."""
    heading, value = word_before(match), roman_value(match[0])
    if heading.lower() not in _HEADINGS or not value:
        return None
    is_a_noun = heading.islower() or re.search(r"(?i)\b(?:the|this|that|a) \w+ $", before(match))
    if match[0] in ("I", "i") and is_a_noun and word_after(match):
        return None
    if match[0] in ("C", "L", "x") and heading.lower() != "chapter":
        return None
    return words.cardinal(value, language)


@rule(r"(?<=[A-Za-z,] )[IVX]{1,7}\b(?!['’](?!s\b)|\.\w|-[a-z])", needs=_SMALL_NUMERALS)
def after_a_name(match: Match, language: Language) -> str | None:
    """Read `Henry VIII` and `John Smith III` as ordinals, and `Rocky II` as a cardinal."""
    if not word_before(match)[:1].isupper() or not (value := roman_value(match[0])):
        return None
    names = re.findall(r"[\w.]+", before(match))[-3:]
    name = names[-1].title()
    ranked = any(word.title() in _RANKS for word in names[:-1])
    if len(match[0]) == 1:
        is_subject = ranked or len(names) == 1
        is_regnal = (ranked or name in _REGNAL_NAMES) and not _is_a_word(match, is_subject)
        return f"the {words.ordinal(value, language)}" if is_regnal else None
    if ranked or name in _REGNAL_NAMES or _REGNAL_NAMES.intersection(names):
        return f"the {words.ordinal(value, language)}"
    is_article = name in ("The", "An", "A", "Her", "His", "Your", "My")
    return None if is_article or before(match).endswith(", ") else words.cardinal(value, language)


def _is_a_word(match: Match, is_subject: bool) -> bool:
    """Whether a lone letter is the pronoun of `told Mary I would`, or an initial."""
    if before(match).endswith(", ") or re.match(r"\. [A-Z]", after(match)):
        return True
    return match[0] == "I" and not is_subject and word_after(match) not in ("", "of", "and", "in")


@rule(
    r"(?<!\w)(?:[IVXLC]{2,9}|[IVXL]|[ivx]{1,6})(?=\W*$|[.:)] (?![A-Z]\.)| [-–] | ?—)",
    needs=[*_NUMERALS, *map(str.lower, _SMALL_NUMERALS)],
)
def heading_numeral(match: Match, language: Language) -> str | None:
    """Read the numeral that opens a heading. Anywhere else, `I`, `V` and `X` are letters."""
    value = None if re.search(r"\w", before(match)) else roman_value(match[0])
    return words.cardinal(value, language) if value else None


@rule(
    r"^(?:[IVX]{2,7}(?=\.?\s*$|\. [A-Z])|[VX](?=\. (?:The|An?) ))"
    r"|(?<=\()(?<!\w\()(?:[ivx]{2,6}|i(?=\) ))(?=\))",
    needs=["(", *_SMALL_NUMERALS],
)
def item_numeral(match: Match, language: Language) -> str | None:
    """Read a numeral that numbers an item: a line that is only `XIV`, or a list's `(ii)`."""
    value = roman_value(match[0])
    return words.cardinal(value, language) if value else None


@rule(r"\bWW(I{1,2}|[12])\b", needs=["WW", "WWI", "WWII"])
def world_war(match: Match, language: Language) -> str:
    return "World War " + ("one" if match[1] in ("I", "1") else "two")


@rule(r"\b[IVX]{2,7}\b", needs=_SMALL_NUMERALS)
def leftover(match: Match, language: Language) -> str | None:
    """Read or spell any other numeral. Piper's phonemiser says `roman four` in `an IV drip`."""
    if match[0] in ("IV", "XX", "XXX") or not (value := roman_value(match[0])):
        return words.letters(match[0])
    return words.cardinal(value, language)


@rule(r"(?<=[IVX])[-–](?=[IVX]{1,7}\b)", needs="-–")
def numeral_span(match: Match, language: Language) -> str | None:
    """Read the dash between two numerals as "to": `Chapters IV-VI`."""
    return " to " if roman_value(word_before(match)) else None


RULES = (after_a_heading, numeral_span, after_a_name, item_numeral, world_war, leftover)
