"""Numbers that no unit, date or address has claimed: ordinals, ranges and counts."""

import re
import unicodedata

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.calendar.dates import MONTHS
from speechqueue.jobs.text.english.words import END, INTEGER, NUMBER, START
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import (
    DIGITS,
    NOT_ASCII,
    Match,
    after,
    before,
    rule,
    word_after,
    word_before,
    word_set,
    word_table,
)

_SCALES = word_table("k thousand, K thousand, M million, mn million, B billion, bn billion")
_VALUE = r"(?:[A-Z]{0,2}[$£€¥¢₠-⃀] ?)?(?:\.?\d|[¼-¾⅐-⅞√π∞])"
_ENDS_A_VALUE = re.compile(
    r"(?:[\d%°¼-¾⅐-⅞$£€′″]|\d[a-z]{2,3}|\d[kKMBgm]|0s|\d ?(?i:[ap]\.?m\.?)|°[CF]|noon)$"
)
_SCORE_CUE = re.compile(r"(?i)\b(?:w[io]ns?|los[et]|beat|led|drew|score[ds]?|vote[ds]?|ended)\b")
_RECORD_CUE = re.compile(r"\b(?:record (?:of|is|to)) \d\d?$")
_SCRIPTURE = word_set(
    "Genesis Exodus Leviticus Numbers Deuteronomy Joshua Judges Ruth Samuel Kings Chronicles Ezra "
    "Job Psalm Psalms Proverbs Ecclesiastes Isaiah Jeremiah Ezekiel Daniel Matthew Mark Luke John "
    "Acts Romans Corinthians Galatians Ephesians Philippians Timothy Hebrews James Peter "
    "Revelation Quran Surah"
)


@rule(r"(?:^|(?<=# ))0\d\d?(?=\.?\s*$|: | [-–—] )", needs="0")
def padded_heading(match: Match, language: Language) -> str:
    """Read a chapter's heading such as `07` without its leading zero."""
    return words.number(match[0], language)


@rule(rf"(?<=[A-Za-z.:] )(?<![\d,] )(\d{{1,4}})(?:[-–](0\d))?{END}(?![-–:/⁄]\d)", needs=DIGITS)
def labelled(match: Match, language: Language) -> str | None:
    """Drop the zero of `Chapter 07`, and part the two numbers of `room 12 300 guests`."""
    label = word_before(match).lower().rstrip(":")
    if match[1][0] == "0" and {label, label.removesuffix("s")} & words.DIVISIONS:
        return " to ".join(words.number(part, language) for part in match.groups() if part)
    is_a_name = label in words.LABELS and label not in ("number", "order") and len(match[0]) < 3
    if is_a_name and re.match(r" [1-9]\d\d\b", after(match)):
        return f"{words.number(match[1], language)},"
    return None


@rule(r"^(\d{1,3})[.)](?= \S)", needs=DIGITS)
def item_number(match: Match, language: Language) -> str:
    return f"{words.number(match[1], language)},"


@rule(rf"(?<![A-Za-z]){START}({INTEGER})(?i:st|nd|rd|th|ˢᵗ|ⁿᵈ|ʳᵈ|ᵗʰ)(s?)\b", needs=DIGITS)
def ordinal(match: Match, language: Language) -> str:
    return words.ordinal(int(match[1].replace(",", "")), language) + match[2]


@rule(r"(?<=[a-z] )([2-9]?[23])d\b(?= of | [A-Z]|,? 1[6-9]\d\d| inst| ult)", needs="d")
def old_ordinal(match: Match, language: Language) -> str | None:
    """Read an old-fashioned ordinal in a date: `the 23d of May`, `May 2d, 1862`."""
    is_dated = word_before(match) == "the" or word_before(match) in MONTHS
    return words.ordinal(int(match[1]), language) if is_dated else None


@rule(rf"(?:(?<![\w)%°.–−$£€′″-])|(?<=\d[-–]))[-–−](?={_VALUE})", needs="-–−")
def minus(match: Match, language: Language) -> str:
    return "minus"


@rule(rf"(?<=[\w%°.$£€′″])(?:[-–~]|(?<=\d{{4}})—| [-–] )(?=[-−]?{_VALUE})", needs="-–—~")
def span(match: Match, language: Language) -> str | None:
    """Read the dash of `10-20`, `9am-5pm` or `won 3-2` as "to", and one in a sum as "minus"."""
    lead, rest = before(match), after(match)
    unit = re.match(r"[\d.,]+( \w+)", rest)
    if not (_ENDS_A_VALUE.search(lead) or (unit and re.search(rf"\d{unit[1]}$", lead))):
        return None
    if match[0] == "~":
        return " to "
    if _subtracts(lead, rest):
        return " minus "
    first, second = re.search(r"(\S*) ?(?<!\S)(\d+)$", lead), re.match(r"\d+\b(?![.,:]\d)", rest)
    if not (first and second):
        return " to "
    if _RECORD_CUE.search(lead) or re.match(r"\d+ record\b", rest):
        return " and "
    if first[2] == second[0] == "50":
        return " "
    if " " in match[0] and first[1].lower() in words.LABELS:
        return ", "  # `Step 1 - 20 minutes`
    comparable = first[2][-len(second[0]) :] if len(first[2]) > 2 else first[2]
    is_falling = int(second[0]) < int(comparable)
    is_unclear = is_falling and (match[0] == " - " or second[0][0] == "0")
    return " dash " if is_unclear and not _SCORE_CUE.search(lead) else " to "


def _subtracts(lead: str, rest: str) -> bool:
    return bool(
        re.match(r"[$£€]?[\d.,]+[a-z]? ?(?:= ?[-−$£€]?[\d?]|equals|[+×⋅*÷^] ?[\d(a-z]\b)", rest)
        or re.search(r"(?:\w ?[+×⋅*÷^]|(?i:what is|what's|calculate)) ?[\d.,]+$", lead)
        or (re.search(r"\([\d.]+$", lead) and re.match(r"[\d.]+\) ?[×⋅*÷/⁄^²³=]", rest))
        or (re.search(r"\b[a-z] ?= ?\d+$", lead) and not re.search(r"\bn ?= ?\d+$", lead))
    )


@rule(rf"(?<![A-Za-z])({NUMBER})([kKMB]|[mb]n)\b", needs=_SCALES)
def scaled(match: Match, language: Language) -> str | None:
    """Expand the scale of `2.3M copies`, but not the letter of `4K screens` or `seat 12B`."""
    counts = words.is_plural(word_after(match)) and match[0] not in ("4K", "8K")
    if len(match[2]) == 1 and (not counts or word_before(match).lower() in words.LABELS):
        return None
    return f"{words.number(match[1], language)} {_SCALES[match[2]]}"


@rule(r"(?<![\w.,])[123](?= ([A-Z]\w+) \d{1,3}:\d)", needs=":")
def book_of_scripture(match: Match, language: Language) -> str | None:
    """Read the number of a book of scripture as an ordinal: `2 Timothy 4:7`."""
    return words.ordinal(int(match[0]), language) if match[1] in _SCRIPTURE else None


@rule(r"(?<=\d)(?:[:∶]| [:∶] )(?=\d)", needs=":∶")
def ratio(match: Match, language: Language) -> str:
    """Read the colon of `16:9` as "to", but not that of `Psalm 23:1`."""
    *_, name, _ = ["", *before(match).split()]
    return " " if name in _SCRIPTURE or re.match(r"0\d", after(match)) else " to "


@rule(rf"{START}\d{{1,9}},(?:\d\d?|\d{{4,9}}){END}", needs=",")
def decimal_comma(match: Match, language: Language) -> str:
    """Read `1,5 litres` and `1,5-2 kg` as decimals. With no noun say "comma": it may be a list."""
    is_listed = words.is_plural(word_before(match).lower())
    measures = words.is_plural(word_after(match)) or re.match(r"[-–]\d| per", after(match))
    if measures and not is_listed:
        return words.number(match[0], language)
    first, second = match[0].split(",")
    is_digits = second[0] == "0" or len(second) > 2
    said = words.digits(second) if is_digits else words.number(second, language)
    return f"{words.number(first, language)} comma {said}"


@rule(NUMBER, needs=DIGITS)
def count(match: Match, language: Language) -> str:
    """Read a number, or its digits if a leading zero or its length shows it to be a code."""
    written = match[0]
    is_long = len(written) > 6 and not written.endswith("000")
    is_name = written[0] == "0" or (is_long and not words.is_plural(word_after(match)))
    if is_name and written.isdecimal():
        return words.digits(written)
    return words.number(written, language)


@rule(r"\d{1,16}", needs=[*DIGITS, NOT_ASCII])
def stray_digits(match: Match, language: Language) -> str:
    """Read leftovers such as `1,2,3` or an endless number, so that no digit reaches the voice."""
    is_short = len(match[0]) < 3 and match[0][0] != "0" and not before(match)[-1:].isdecimal()
    return words.number(match[0], language) if is_short else words.digits(match[0])


@rule(r"(?<=\d)[,—](?=\d)|(?<=\d)\.(?=[A-Z]\b)|\.(?<![a-z.)\]”’%]\.)(?=\d)", needs=DIGITS)
def stray_separator(match: Match, language: Language) -> str:
    """Read a leftover separator as a pause or as "point": `1,2,3`, `clause 1.E.8`."""
    return " point " if match[0] == "." else ", "


@rule("[Ⅰ-ⅿ①-⒛⓪-⓿❶-➓]", needs=[NOT_ASCII])
def number_sign(match: Match, language: Language) -> str:
    """Read a number that is a single character, such as `Ⅻ` or `①`."""
    return words.cardinal(int(unicodedata.numeric(match[0])), language)


RULES = (item_number, ordinal, old_ordinal, minus, span, scaled, book_of_scripture, ratio)
LAST_RULES = (count, decimal_comma, stray_digits, stray_separator, number_sign)
