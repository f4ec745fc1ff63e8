"""The words for each kind of `say-as` outside English. None means that we have none for it.

What the language's rules could mistake is first written out as CLDR has it, and then read by them.
"""

import datetime
import re
from collections.abc import Mapping
from decimal import Decimal

from speechqueue.jobs.text import locales
from speechqueue.jobs.text.english.roman import roman_value
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.locales.dates import LEAP_YEAR
from speechqueue.jobs.text.marks import without_brackets
from speechqueue.jobs.text.passages import Passage
from speechqueue.jobs.text.rulebooks import rulebook

_DATE_SKELETONS = {"dmy": "yMMMMd", "dm": "MMMMd", "my": "yMMMM", "y": "y", "m": "MMMM", "d": "d"}


def by_rules(text: str, language: Language) -> str | None:
    said = _read(text, language)
    return None if said == text else said


def _read(text: str, language: Language) -> str:
    rules = rulebook(language, normalize=True, heading=False)
    return without_brackets(rules.apply(Passage(" ".join(text.split())), language).spoken())


def characters(text: str, language: Language) -> str:
    """Set each character apart, for the phonemiser to name in its own language."""
    groups = without_brackets(text).replace("-", " ").split()
    return ", ".join(" ".join(group) for group in groups)


def cardinal(text: str, language: Language) -> str | None:
    return by_rules(str(roman_value(text) or text), language)


def ordinal(text: str, language: Language) -> str | None:
    whole = re.fullmatch(r"(\d{1,15})\.?", str(roman_value(text) or text))
    return locales.say_ordinal(int(whole[1]), language) if whole else by_rules(text, language)


def fraction(text: str, language: Language) -> str | None:
    """Say a fraction, using Unicode's fraction slash so that it cannot be a date or a score."""
    said = _read(text.replace("+", " ").replace("/", "⁄"), language)
    return None if "⁄" in said or said == text else said


def time(text: str, language: Language) -> str | None:
    """Say a time, with its hour padded and its seconds apart, so it is no score or duration."""
    clock = re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?(\D*)", text)
    if not clock:
        return by_rules(text, language)
    said = by_rules(f"{clock[1]:0>2}:{clock[2]}{clock[4]}", language)
    seconds = clock[3] not in (None, "00") and duration({"second": clock[3]}, language)
    return f"{said} {seconds}" if said and seconds else said


def date(fields: Mapping[str, str], language: Language) -> str | None:
    """Say a date, or raise `ValueError` for a day that does not exist."""
    from babel import dates, localedata

    year, month, day = int(fields.get("y", LEAP_YEAR)), *(int(fields.get(f, 1)) for f in "md")
    moment, given = datetime.date(year or LEAP_YEAR, month, day), "".join(sorted(fields))
    said = locales.say_date(moment.year if "y" in fields else None, month, day, language)
    if said and given in ("dmy", "dm"):
        return said
    if given not in _DATE_SKELETONS or not localedata.exists(language.code):
        return None
    written = dates.format_skeleton(_DATE_SKELETONS[given], moment, locale=language.code)
    return _read(written, language).removesuffix(".")  # That of Russian's `г.` ends no sentence.


def duration(counts: Mapping[str, str], language: Language) -> str | None:
    from babel import localedata, units

    if not localedata.exists(language.code):
        return None
    parts = (
        units.format_unit(Decimal(count), f"duration-{unit}", locale=language.code)
        for unit, count in counts.items()
    )
    return _read(" ".join(parts), language)
