"""The ways to say a number or a run of letters. Number words come from Unicode's CLDR rules."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import word_set

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_LEADING_POINT = r"(?<![\w.)\]”’%])\."
START = rf"(?<!\d)(?<!\d[.,])(?<!{_LEADING_POINT})"
"""A pattern for not being in the middle of a number."""
END = r"(?![.,]?\d)"
INTEGER = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d?(?:,\d\d){1,5},\d{3}|\d{1,15})"
"""With commas at the thousands, with India's at the lakh and crore, or with none."""
_SPACED = (
    r"(?<![A-Za-z/:⁄^])(?!(?:[1-9]00 ){2}[1-9]00)(?<!\d{3} )"
    r"[1-9]\d{0,2}(?:(?: \d{3}){1,4}(?!-[a-z]|[/⁄]\d| \d{3}\b)|(?:['’]\d{3}){1,4})"
)
"""With spaces or Swiss apostrophes at the thousands; not `100 200 300` or `two 100-watt bulbs`."""
_DOTTED = r"[1-9]\d{0,2}(?:\.\d{3}){1,4}"
_WITH_A_COMMA = rf"(?:0|{_DOTTED}|{_SPACED}),\d{{1,20}}"
NUMBER = (
    rf"{START}(?:{_WITH_A_COMMA}|(?:{_SPACED}|{INTEGER})(?:\.\d{{1,20}})?"
    rf"|{_LEADING_POINT}\d{{1,20}}){END}"
)
"""Whatever can only be one number."""
_CONTINENTAL = r"\d{1,9},(?:\d\d?|\d{4,9})|[1-9]\d{0,2}(?:\.\d{3}){2,4}"
AMOUNT = rf"(?:{NUMBER}|{START}(?:{_CONTINENTAL}){END})"
"""Beside a unit or a currency, `1,5` and `1.000.000` are one number too."""
_COMMA_IS_POINT = re.compile(f"{_WITH_A_COMMA}|{_CONTINENTAL}")

DIVISIONS = word_set(
    "act appendix article book canto ch. chap. chapter class day disc episode exercise fig. figure "
    "grade issue lecture lesson level module page part phase plate psalm question round scene "
    "schedule season section slide sonnet stage stave step table track unit verse vol. volume week"
)
"""The parts of a work or a course, which are numbered in order."""
LABELS = DIVISIONS | word_set(
    "account apartment apt. bus case flat flight form gate invoice item line model no. number "
    "option order platform room route row seat serial size suite ticket version"
)
"""The words after which a number names something."""

_FUNCTION_WORDS = word_set(
    "a after an and are as at before but by for from if in is of on or per so than that the then "
    "to was we were when will with"
)
_IRREGULAR_PLURALS = word_set("people men women children feet staff sheep cattle million billion")
_NOT_PLURALS = word_set("was is has as this his its us thus plus marks brings looks seems sees")
_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def cardinal(value: int, language: Language) -> str:
    rest = value % 1000
    if value > 1000 and rest:  # in two parts, which the cache is likely to hold
        joint = " and " if language.british and rest < 100 else " "
        return cardinal(value - rest, language) + joint + cardinal(rest, language)
    return _spell_out(value, "numbering-verbose" if language.british else "numbering")


def ordinal(value: int, language: Language) -> str:
    return _spell_out(value, "ordinal-verbose" if language.british else "ordinal")


def number(written: str, language: Language) -> str:
    """Say a match of `AMOUNT`, such as `1,250` or `.75`."""
    whole, decimals = whole_and_decimals(written)
    words = cardinal(int(whole), language) if whole else ""
    return f"{words} point {digits(decimals)}".lstrip() if decimals else words


def whole_and_decimals(written: str) -> tuple[str, str]:
    """Split a match of `AMOUNT` into the digits on each side of its point."""
    whole, _, decimals = written.partition("," if _COMMA_IS_POINT.fullmatch(written) else ".")
    return re.sub(r"\D", "", whole), decimals


def counted(written: str, noun: str, language: Language) -> str:
    """Say a number with a noun that agrees with it: `one hour`, `two hours`."""
    said = number(written, language)
    return f"{said} {noun}{'s' * (said != 'one')}"


def digits(written: str) -> str:
    """Say each digit by itself, and pass over anything else."""
    return " ".join(_DIGIT_NAMES[int(digit)] for digit in written if digit.isdecimal())


def two_digits(value: int) -> str:
    """Say the minutes of a time or the end of a year: `oh five`, `forty-two`."""
    return ("oh " if value < 10 else "") + _spell_out(value, "numbering")


def in_pairs(value: int, language: Language) -> str:
    """Say a year, a room or a house in pairs of digits: `nineteen oh five`, `two twenty-one`."""
    hundreds, rest = divmod(value, 100)
    if hundreds == 0 or (hundreds % 10 == 0 and rest < 10):
        return cardinal(value, language)
    return f"{cardinal(hundreds, language)} {two_digits(rest) if rest else 'hundred'}"


def plural(words: str) -> str:
    return re.sub("y$", "ie", words) + ("es" if words.endswith("x") else "s")


def is_plural(word: str) -> bool:
    """Whether the number before `word` is likely to be counting."""
    regular = word.islower() and word.endswith("s") and word not in _NOT_PLURALS
    return regular or word in _IRREGULAR_PLURALS


def may_be_noun(word: str) -> bool:
    return bool(word) and word not in _FUNCTION_WORDS


def letters(written: str) -> str:
    """Spell out letters. The hyphens keep Piper's phonemiser from reading `A` as the article."""
    return "-".join(letter.upper() for letter in written if letter.isalpha())


def character_name(character: str) -> str:
    """Return a sign's Unicode name, without the words that a reader would leave out."""
    name = unicodedata.name(character, "").lower()
    return re.sub(r"^(?:n-ary|fullwidth|small) | (?:sign|symbol|operator)$|wards\b", "", name)


@lru_cache(maxsize=4096)
def _spell_out(value: int, ruleset: str) -> str:
    words = _engine().format_number(value, ruleset_names=[f"spellout-{ruleset}"]).text
    return words.replace(",", "")


@cache
def _engine() -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine  # only texts with numbers pay for the import

    return RbnfEngine.for_language("en")
