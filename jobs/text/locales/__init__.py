"""Numbers, money, dates and titles in languages other than English, from Unicode's CLDR."""

from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.locales import abbreviations, dates, numbers, quantities, signs
from speechqueue.jobs.text.locales.locale import NumberContext, locale_of
from speechqueue.jobs.text.rules import Rule

_RULES = (
    *dates.RULES,
    abbreviations.short_form,
    abbreviations.phrase,
    abbreviations.label,
    numbers.ordinal,
    numbers.power,
    quantities.quantity,
    numbers.code,
    abbreviations.title,
    numbers.fraction,
    numbers.roman_numeral,
    numbers.number,
    numbers.leftover_digits,
    quantities.lone_sign,
    signs.dash,
    signs.minus,
    signs.sign,
    signs.mark,
)
"""From the most particular to the most general, since the first to claim some text keeps it."""
_RULES_WITHOUT_A_TABLE = (quantities.quantity, numbers.number, quantities.lone_sign, signs.minus)
"""Those for which CLDR has all the words."""


def rules(language: Language, *, heading: bool) -> tuple[Rule, ...]:
    """Return a language's rules: none if no language is named, or CLDR does not know it."""
    locale = locale_of(language)
    if not locale:
        return ()
    own = _RULES if locale.has_table else _RULES_WITHOUT_A_TABLE
    first = (numbers.heading_numeral,) if heading else ()
    return tuple(bind(locale) for bind in (*first, *own))


def say_ordinal(value: int, language: Language) -> str | None:
    """Say an ordinal, or return None for a language that has no table."""
    locale = locale_of(language)
    if not locale or not locale.has_table or value < 0:
        return None
    return locale.corrected(locale.spell(str(value), locale.table.ordinal_form))


def say_date(year: int | None, month: int, day: int, language: Language) -> str | None:
    """Say a date. Return None for a language with no table, or a day that does not exist."""
    locale = locale_of(language)
    if not locale or not locale.has_table:
        return None
    words = dates.date_words("" if year is None else str(year), month, day, locale, NumberContext())
    return words and locale.corrected(words)


def stop_ends_sentence(lead: str, rest: str, language: Language) -> bool | None:
    """Judge the full stop and space that end `lead`; None where there is no telling."""
    locale = locale_of(language)
    return abbreviations.stop_ends_sentence(lead, rest, locale) if locale else None
