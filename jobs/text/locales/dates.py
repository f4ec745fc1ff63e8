"""Dates and times. Each is first written out in full, and its numbers are then read in place."""

import datetime
from decimal import Decimal

from speechqueue.jobs.text.locales.locale import (
    END,
    LETTER,
    START,
    Locale,
    NumberContext,
    in_ascii,
    rule,
)
from speechqueue.jobs.text.rules import Match, any_of

LEAP_YEAR = 2000


def date_words(
    year: str, month: int, day: int, locale: Locale, context: NumberContext
) -> str | None:
    """Say a date, with any year as it is written. Return None for a day that does not exist."""
    try:
        datetime.date(int(year) if len(year) > 2 else LEAP_YEAR, month, day)
    except ValueError:
        return None
    written = locale.cldr.date(year, month, day)
    if written.startswith(f"{day}."):
        rest = written.removeprefix(f"{day}.")
        form = NumberContext(context.before, f".{rest}").choose(locale.table.ordinals, str(day))
        written = locale.spell(str(day), form) + rest
    return locale.say_all(written, NumberContext(context.before))


@rule(
    lambda locale: (
        rf"{START}(?<!\d[/])(?P<first>\d{{4}}|\d\d?)(?P<mark>[-./／]|\. )(?P<second>\d\d?)(?P=mark)"
        rf"(?P<third>\d{{4}}|\d\d?)(?!(?P=mark)\d(?!\d?[./]\d)){END}"
        rf"(?:{locale.table.year_word}|(?P<time>T(?=\d\d:)))?"
    )
)
def numeric_date(match: Match, locale: Locale) -> str | None:
    """Read `12/10/2025`, `03.04.25` and `2025-10-12` as dates, but not the version `1.2.10`."""
    first, second, third = map(in_ascii, match.group("first", "second", "third"))
    context, order = NumberContext.of(match), locale.cldr.date_order
    is_padded = len(first) == len(second) == 2 and match["mark"] == "."
    if len(first) == 4 and len(third) <= 2:
        year, month, day = first, second, third
    elif order and (len(third) == 4 or (len(third) == 2 and (is_padded or match["mark"] == "/"))):
        year, month, day = (third, second, first) if order == "dmy" else (third, first, second)
    else:
        return None
    if context.fits(rf"\d{match['mark']}<", "") and match["mark"] == "-":
        return None
    words = date_words(year, int(month), int(day), locale, context)
    return f"{words}, " if words and match["time"] else words


@rule(
    lambda locale: (
        rf"{START}(?P<date>(\d\d?)(?:/(\d\d)(?!/| 000)|\.(\d\d?)(?=\.))){END}(?:(?<!/\d\d)\.)?"
    )
)
def day_and_month(match: Match, locale: Locale) -> str | None:
    """Read a date that has no year: `am 3.10.`, `le 14/07`."""
    if not NumberContext.of(match, "date").fits(locale.table.day_and_month, match["date"]):
        return None
    day, month = int(match[2]), int(match[3] or match[4])
    if locale.cldr.date_order == "mdy":
        day, month = month, day
    return date_words("", month, day, locale, NumberContext.of(match))


@rule(
    lambda locale: (
        rf"(?:(?<=\d )|(?<=\d\. )|(?<=\der )|(?<=\d de )|\b(?=[A-Z]\w\w\w?\. \d{{4}}))"
        rf"(?!\d)((?i:{any_of(locale.cldr.short_months)}))(?:\.|(?= (?:de )?\d{{4}}))"
    )
)
def short_month(match: Match, locale: Locale) -> str:
    """Expand the short name of a month in a date: `3. Okt. 2020`."""
    months = {name.casefold(): month for name, month in locale.cldr.short_months.items()}
    return locale.cldr.months[months[match[1].casefold()]]


def _unit_pattern(symbol: str, locale: Locale) -> str:
    """Return a pattern for a unit by any of its symbols and names."""
    units = locale.cldr.units
    names = [units[symbol](Decimal(n)).replace("{}", "").strip() for n in (1, 2, 5)]
    symbols = [other for other, noun in units.items() if noun is units[symbol]]
    return rf" ?{any_of([*names, *symbols])}(?!{LETTER})"


@rule(
    lambda locale: (
        rf"{START}(?<!\d[:：])(?P<time>(?P<h>\d\d?)(?P<mark>[:：.]|{locale.table.clock_mark})"
        rf"(?P<m>[0-5０-５]\d)(?:[:：](?P<s>[0-5０-５]\d))?)(?![:：]\d| 000){END}"
        rf"(?:(?P<word>{locale.table.clock_word})"
        rf"|(?P<in_minutes>{_unit_pattern('min', locale)})"
        rf"|(?P<in_hours>{_unit_pattern('h', locale)}))?"
    )
)
def time(match: Match, locale: Locale) -> str | None:
    """Read the times `14:30 Uhr` and `14h30`, and the durations `2:05:33` and `3:45 min`."""
    table, context = locale.table, NumberContext.of(match, "time")
    hours, minutes, seconds = (int(match[part] or 0) for part in "hms")
    has_colon = match["mark"] in ":："
    if match["mark"] == "." and not context.fits(table.dotted_time, match["time"]):
        return None
    if has_colon and not match["word"] and context.fits(table.ratio, match["time"]):
        return None
    if match["in_minutes"] and has_colon and not match["s"]:
        return _duration_words(locale, min=hours, s=minutes)
    is_a_lap = match["s"] and len(match["h"]) == 1 and not match["word"]
    if hours > 24 or is_a_lap or match["in_hours"] or match["in_minutes"]:
        is_a_score = match[0] == match["time"] and has_colon and not match["s"]
        return None if is_a_score else _duration_words(locale, h=hours, min=minutes, s=seconds)
    written = table.clock[bool(minutes or seconds)].format(h=hours, m=minutes)
    words = locale.say_all(written, NumberContext(context.before))
    return f"{words}, {_duration_words(locale, s=seconds)}" if seconds else words


def _duration_words(locale: Locale, **counts: int) -> str:
    """Say a duration, given its counts by the units' symbols."""
    units = locale.cldr.units
    written = " ".join(units[unit](Decimal(n)).format(n) for unit, n in counts.items() if n)
    return locale.say_all(written or "0", NumberContext())


RULES = (numeric_date, day_and_month, short_month, time)
