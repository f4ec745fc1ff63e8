"""Dates, and the names of months and days."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import (
    DIGITS,
    Match,
    after,
    any_of,
    before,
    rule,
    word_after,
    word_before,
    word_set,
)

_MONTH_NAMES = (
    "January February March April May June July August September October November December"
)
MONTHS = _MONTH_NAMES.split()
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_NAMES = {name[:3]: name for name in (*MONTHS, *_WEEKDAYS)}
_SHORT_MONTHS = {name[:3] for name in MONTHS if name != "May"} | {"Sept"}
_SHORT_WEEKDAYS = {name[:3] for name in _WEEKDAYS} | {"Tues", "Weds", "Thur", "Thurs"}
SHORT_NAMES = _SHORT_MONTHS | _SHORT_WEEKDAYS

_MONTH = (
    rf"(?:{any_of([*MONTHS, *map(str.upper, MONTHS)])}\b"
    rf"|{any_of([*_SHORT_MONTHS, *map(str.upper, _SHORT_MONTHS)])}\b\.?)"
)
_ANY_CASE_MONTH = rf"(?i:{any_of([*MONTHS, *_SHORT_MONTHS])})"
_WEEKDAY = rf"(?:{any_of(_WEEKDAYS)}\b|{any_of(_SHORT_WEEKDAYS)}\b\.?)"
_DAY = r"(3[01]|[12]\d|0?[1-9])(?i:st|nd|rd|th|ˢᵗ|ⁿᵈ|ʳᵈ|ᵗʰ)?(?![\w%⁄]|[.,:/]\d{1,3}\b)"

_ALSO_WORDS = word_set("Jan Mar Jun Jul Aug Mon Wed Thu Sat Sun")
_EXPIRY_CUE = re.compile(r"(?i)\b(?:exp(?:ir\w+|\.)?|valid \w+)(?: date| on| in| is)*:? $")
_BEFORE_A_DATE = word_set("on due until till since through thru dated effective")
_BEFORE_A_NAME = word_set("on in every next last this until till since by from through")


def date_words(year: str, month: int, day: int, language: Language) -> str | None:
    """Say a date in the order of the voice's country. Return None if there is no such day."""
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    name, nth = MONTHS[month - 1], words.ordinal(day, language)
    said = f"the {nth} of {name}" if language.british else f"{name} {nth}"
    if len(year) == 2:
        return f"{said}, {words.two_digits(int(year))}"
    return f"{said}, {words.in_pairs(int(year), language)}" if year else said


@rule(r"(?<![\w/-])(\d{4})([-–/.])(\d\d?)\2(\d\d?)(?:(T)(?=\d\d:)|(?![-/.]?\w))", needs="-–/.")
def year_first_date(match: Match, language: Language) -> str | None:
    """Read a numeric date that starts with its year: `2026-03-04`."""
    said = date_words(match[1], int(match[3]), int(match[4]), language)
    return f"{said} at" if said and match[5] else said


@rule(r"(?<![\w/.-])(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|(?<=/)\d\d)(?![-/.]?\w)", needs="-/.")
def year_last_date(match: Match, language: Language) -> str | None:
    """Read `3/4/2026` in the order of the voice's country, unless only the other makes a date."""
    month, day = int(match[1]), int(match[3])
    if language.british or match[2] == ".":
        month, day = day, month
    return date_words(match[4], month, day, language) or date_words(match[4], day, month, language)


@rule(
    rf"(?<![\w/.,:])(?P<day>\d\d?)(?i:st|nd|rd|th)?(?P<gap>[-–/.]?)(?P<month>{_ANY_CASE_MONTH})"
    r"(?:\.?(?P=gap)(?P<year>\d{4}|\d\d)|(?!\.? \d\d?\b(?!:)))(?!\w|[-/.:]\d)",
    needs=DIGITS,
)
def joined_day_first(match: Match, language: Language) -> str | None:
    """Read a day that is joined to a month's name: `15-Jan-2024`, `15JAN24`, `15-Jan`."""
    return _joined(match, language) if match["year"] or not match["month"].islower() else None


@rule(
    rf"\b(?P<month>{_ANY_CASE_MONTH})(?:[-–/]|(?<=[a-z])\.? )(?P<day>\d\d?)(?:[-–/]|,? (?=\d{{4}}))"
    r"(?P<year>\d{4}|\d\d)(?!\w|[-/.:,]\d)",
    needs=DIGITS,
)
def joined_month_first(match: Match, language: Language) -> str | None:
    """Read `Jan-15-2024`, and `jan 15, 2024`, where only the year shows that `jan` is a month."""
    is_spaced = " " in match[0]
    if is_spaced and not (match["month"].islower() and len(match["year"]) == 4):
        return None
    return _joined(match, language)


@rule(
    rf"(?<![\w/.,:])(?P<year>\d{{4}})[-–/.](?P<month>{_ANY_CASE_MONTH})[-–/.](?P<day>\d\d?)\b",
    needs=DIGITS,
)
def joined_year_first(match: Match, language: Language) -> str | None:
    """Read a year that is joined to a month's name and a day: `2024-Jan-15`."""
    return _joined(match, language)


def _joined(match: Match, language: Language) -> str | None:
    month = MONTHS.index(_in_full(match["month"])) + 1
    said = date_words(match["year"] or "", month, int(match["day"]), language)
    return said and said.removeprefix("the " * (word_before(match).lower() == "the"))


@rule(rf"\b({_MONTH})[-–](?=(?:\d{{4}}|\d\d)\b(?![-/.:]\d| {_MONTH}))", needs="-–")
def joined_month(match: Match, language: Language) -> str:
    """Expand the month of a spreadsheet's `Jan-24`, whose number may be a day or a year."""
    return f"{_in_full(match[1])} "


@rule(r"(?<![\w/.,])(0?[1-9]|1[0-2])/((?:19|20)?\d\d)(?![\w/]|[.,]\d)", needs="/")
def month_and_year(match: Match, language: Language) -> str | None:
    """Read `03/2027` or `expires 9/27` as a month and year. With no cue it may be a fraction."""
    is_padded = match[1][0] == "0" and len(match[2]) == 4
    is_dated = len(match[2]) == 4 and word_before(match).lower() in ("since", "until", "dated")
    if not (is_padded or is_dated or _EXPIRY_CUE.search(before(match))):
        return None
    year = int(match[2]) if len(match[2]) == 4 else 2000 + int(match[2])
    return f"{MONTHS[int(match[1]) - 1]} {words.in_pairs(year, language)}"


@rule(r"(?<![\w/.,])(\d\d?)/(\d\d?)(?![\w/]|[.,]\d| of\b)", needs="/")
def yearless_date(match: Match, language: Language) -> str | None:
    """Read `due 3/14` as a date. Only its neighbours tell it from the fraction `on 1/2 acre`."""
    cue = word_before(match).lower().rstrip(",")
    is_dated = cue in _BEFORE_A_DATE or cue.title().rstrip(".") in (*_WEEKDAYS, *_SHORT_WEEKDAYS)
    if not is_dated or match[0] == "9/11":
        return None
    is_part = int(match[1]) < int(match[2]) <= 8
    following = word_after(match)
    if is_part and (words.may_be_noun(following) or following in ("a", "an", "the")):
        return None
    month, day = map(int, match.groups()[:: -1 if language.british else 1])
    return date_words("", month, day, language)


@rule(
    rf"(?<![\w.,:$£€]){_DAY}(?:[-–]{_DAY})?(?: of)? "
    rf"({_MONTH}|{_ANY_CASE_MONTH}(?=,? \d{{4}}\b))"
    r"(?!\.? (?:\d\b(?!:| ?[ap]\.?m)|\d\d, \d{4}))",
    needs=DIGITS,
)
def day_then_month(match: Match, language: Language) -> str | None:
    """Read `4 March` and `the 4th of Mar.` as dates, but not `Chapter 4 March On`."""
    if word_before(match).lower() in words.LABELS and not re.match(r",? \d{4}", after(match)):
        return None
    article = "" if word_before(match).lower() == "the" else "the "
    return f"{article}{_days(match[1], match[2], language)} of {_in_full(match[3])}"


@rule(rf"\b({_MONTH}) {_DAY}(?:[-–]{_DAY})?", needs=DIGITS)
def month_then_day(match: Match, language: Language) -> str | None:
    """Read `March 4` and `Mar. 4-6` as dates, but not `In March 4 people left`."""
    if word_before(match).lower() == "in" and words.is_plural(word_after(match)):
        return None
    article = "the " if language.british else ""
    return f"{_in_full(match[1])} {article}{_days(match[2], match[3], language)}"


@rule(rf"\b({_WEEKDAY}|{_MONTH})(?:[-–]| [-–] )({_WEEKDAY}|{_MONTH})", needs="-–")
def named_span(match: Match, language: Language) -> str:
    """Read a range of weekdays or months: `Mon-Fri`."""
    return f"{_in_full(match[1])} to {_in_full(match[2])}"


@rule(rf"(?<=\w)(?:[-–]| [-–] )(?={_MONTH} \d|\d\d? {_MONTH})", needs="-–")
def date_span(match: Match, language: Language) -> str | None:
    """Read the dash between two dates as "to": `Dec. 24–Jan. 2`."""
    follows_date = re.search(rf"{_MONTH} \d[\d, a-z]{{0,9}}$|\d {_MONTH}$", before(match))
    return " to " if follows_date else None


@rule(
    rf"\b(?:{any_of(map(str.upper, _SHORT_WEEKDAYS))}\b\.?(?=,? (?:\d\d? )?{_MONTH})"
    rf"|{_MONTH}(?= \d{{4}}\b))",
    needs=[name.upper() for name in SHORT_NAMES],
)
def name_in_capitals(match: Match, language: Language) -> str:
    """Expand a weekday or a month that is in capitals: `MON, JAN 15`, `JAN 2020`."""
    return _in_full(match[0])


@rule(rf"\b{any_of(SHORT_NAMES)}\b\.?", needs=SHORT_NAMES)
def short_name(match: Match, language: Language) -> str | None:
    """Expand `Jan. 2020` and `on Sat`, not `Jan, 34, lives here` or `the Sun 8 minutes ago`."""
    name, lead = match[0].rstrip("."), word_before(match).lower()
    dated = r",? \d{4}" if name in _SHORT_MONTHS else rf",? (?:\d|{_MONTH}|at \d)"
    has_cue = lead in _BEFORE_A_NAME and (name != "Jan" or lead == "in")
    is_timed = has_cue and not word_after(match).istitle()
    is_dated = lead != "the" and re.match(dated, after(match))
    return _in_full(name) if name not in _ALSO_WORDS or is_timed or is_dated else None


def _days(first: str, last: str | None, language: Language) -> str:
    return " to ".join(words.ordinal(int(day), language) for day in (first, last) if day)


def _in_full(name: str) -> str:
    return _NAMES[name[:3].title()]


RULES = (
    year_first_date,
    year_last_date,
    joined_year_first,
    joined_day_first,
    joined_month_first,
    month_and_year,
    yearless_date,
    day_then_month,
    month_then_day,
    named_span,
    joined_month,
    date_span,
    name_in_capitals,
    short_name,
)
