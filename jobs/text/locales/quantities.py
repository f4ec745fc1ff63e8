"""Numbers with a currency, a unit or a scale: `27,50 €`, `3 Mio. t`, `10–20 %`."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache, partial
from typing import NamedTuple

from speechqueue.jobs.text.locales.cldr import Noun
from speechqueue.jobs.text.locales.locale import (
    LETTER,
    Locale,
    Number,
    NumberContext,
    compiled,
    rule,
    spellings,
)
from speechqueue.jobs.text.locales.numbers import FRACTION, fraction_words
from speechqueue.jobs.text.locales.signs import dash_words
from speechqueue.jobs.text.locales.tables.table import NEVER
from speechqueue.jobs.text.numerals import SUPERSCRIPT_DIGITS
from speechqueue.jobs.text.rules import DIGITS, NOT_ASCII, Match, any_of, before

_ONE, _FEW, _MANY = Decimal(1), Decimal("1.5"), Decimal(1_000_000)
"""Counts that stand for their kinds. A part takes the same form as one and a half."""
_WORD = re.compile(r"(?!S?Fr\.|[A-Z]+$)[\w .]+")
"""A currency that is written so follows its number: `Euro 6` is no sum."""
_LATIN_LETTER = re.compile("[A-Za-z]")
_SIGN = re.compile("[%‰/²³℃℉]|°[CF]")
_OTHER_SPELLINGS = {
    "°C": ("° C", "ºC", "°С", "° С"),
    "°F": ("° F", "ºF"),
    "m²": ("m2", "㎡"),
    "m³": ("m3",),
    "km²": ("km2",),
    "µg": ("μg",),
    "µm": ("μm",),
    "м²": ("м2",),
    "м³": ("м3",),
    "%": ("％", "٪"),
    "¥": ("￥",),
    "$": ("＄",),
    "£": ("￡",),
}


class Nouns(NamedTuple):
    """What a locale can count, by sign."""

    currencies: dict[str, Noun]
    units: dict[str, Noun]
    scales: dict[str, Noun]


class _Counted(NamedTuple):
    noun: Noun | None
    scale: Noun | None = None
    is_money: bool = False


@cache
def nouns_of(locale: Locale) -> Nouns:
    cldr, table = locale.cldr, locale.table
    # With no table, nobody has checked that `ha`, `min` or `s` is not a word, or `3°` an ordinal.
    units = {s: noun for s, noun in cldr.units.items() if locale.has_table or _SIGN.search(s)}
    return Nouns(
        _with_other_spellings(cldr.currencies | locale.nouns(table.currencies)),
        _with_other_spellings(units | locale.nouns(table.units)),
        cldr.scales | locale.nouns(table.scales),
    )


def _with_other_spellings(nouns: dict[str, Noun]) -> dict[str, Noun]:
    others = {other: noun for s, noun in nouns.items() for other in _OTHER_SPELLINGS.get(s, ())}
    return others | nouns


def _whole_word(signs: Iterable[str]) -> str:
    """A pattern for one of `signs`, but not for the start of a longer word or of `т. е.`"""
    continuation = rf"-?{LETTER}|[\d'’{SUPERSCRIPT_DIGITS}]|\. ?{LETTER}\."
    return rf"{any_of(signs)}(?!(?<={LETTER})(?:{continuation}))"


def _pattern(locale: Locale) -> str:
    currencies, units, scales = nouns_of(locale)
    words = {sign for sign in spellings(locale.table.currencies) if _WORD.fullmatch(sign)}
    leading, number = any_of({*currencies, "%"} - words), locale.number_pattern
    fraction, per = (FRACTION, _whole_word(units)) if locale.has_table else (NEVER, NEVER)
    return (
        rf"(?:(?<!{LETTER})(?P<leading>{leading})\s?)?"
        rf"(?:(?P<fraction>{fraction})|(?P<number>{number})"
        rf"(?:(?P<no_cents>[.,][-–—]{{1,2}}(?!\d))"
        rf"|(?P<dash>\s?[-–~～]\s?)(?P=leading)?(?P<upper>{number}))?)"
        rf"(?:\s?(?P<scale>{_whole_word(scales)}|[kKM](?={any_of(currencies)})))?"
        # The sign in `in 2024 EUR 500` and `5 $10` is the next number's. `80s` is no time.
        rf"(?:(?!\s{leading}\d|(?<=\b(?:19|20)\d\d)\s{leading}\s\d)"
        rf"\s?(?(leading)(?=\w))(?P<currency>{_whole_word(currencies)})"
        rf"|(?(leading)|(?!(?<=\d0)s)\s?(?P<unit>{_whole_word(units)})))?"
        rf"(?:/(?P<per>{per}))?"
    )


@rule(_pattern, needs=lambda locale: [*DIGITS, NOT_ASCII])
def quantity(match: Match, locale: Locale) -> str | None:
    currencies, units, scales = nouns_of(locale)
    currency = currencies.get(match["currency"] or match["leading"])
    unit = "′′" if match["unit"] == "″" and "′" in before(match)[-5:] else match["unit"]
    noun = currency or units.get(unit or match["leading"])
    scale = scales.get(match["scale"])
    if not (noun or scale or match["no_cents"]):
        return None
    if scale and not currency and (not locale.has_table or _LATIN_LETTER.fullmatch(match["scale"])):
        return None  # `4K`, and Portuguese `5 mi`, may be other things
    if match["leading"] == "%" and currency:
        return None
    words = _amount(match, _Counted(noun, scale, is_money=bool(currency)), locale)
    if words and match["per"]:
        return f"{words} {locale.signs['per']} {_noun_text(units[match['per']], _ONE)}"
    return words


def _amount(match: Match, what: _Counted, locale: Locale) -> str | None:
    if match["fraction"]:
        words = fraction_words(match["fraction"], locale)
        return words and _with_nouns(words, _FEW, what, locale)
    is_a_sum = what.is_money and not what.scale
    number, lead = locale.parse(match["number"], is_money=is_a_sum), before(match)
    if not match["upper"]:
        price = is_a_sum and _price(number, what, locale)
        return price or _count(number, what, locale, lead)
    dash = dash_words(match["number"], match["dash"], match["upper"], locale)
    opening = f"{locale.say(number, NumberContext(lead))} {dash} "
    return _count(locale.parse(match["upper"], is_money=is_a_sum), what, locale, lead, opening)


def _count(
    number: Number, what: _Counted, locale: Locale, lead: str = "", opening: str = ""
) -> str:
    """Say a number and what it counts, agreeing with each other and with the words of `lead`."""
    count, noun = number.value, what.scale or what.noun
    if not number.mark and "genitive" in NumberContext(lead).choose(locale.table.cardinals, "2"):
        count = _FEW if locale.cldr.plural_category(count) == "one" else _MANY
    words = locale.say(number, NumberContext(lead, f" {_noun_text(noun, count)}" if noun else ""))
    return _with_nouns(opening + words, count, what, locale)


def _with_nouns(words: str, count: Decimal, what: _Counted, locale: Locale) -> str:
    if what.scale:
        words, count = f"{words} {what.scale(count)}", _MANY
    if not what.noun:
        return words
    ending, partitive = locale.table.partitive
    if compiled(ending).search(words):
        words = f"{words} {partitive}"
    name = what.noun(count)
    return name.replace("{}", words) if "{}" in name else f"{words} {name}"


def _price(number: Number, what: _Counted, locale: Locale) -> str | None:
    """Say a sum in units and cents; None unless it has two decimals that the table can name."""
    if not what.noun or len(number.decimals) != 2:
        return None
    units, cents = _count(Number(number.whole), what, locale), number.decimals.lstrip("0")
    name = locale.table.cents.get(what.noun(_ONE).partition(" ")[0])
    if not cents or not name:
        return None if cents else units
    hundredths = _count(Number(cents), _Counted(partial(locale.inflect, name)), locale)
    if number.value < 1:
        return hundredths
    count = locale.spell(cents) if len(cents) == 2 else hundredths
    return locale.table.price.format(units=units, count=count, cents=hundredths)


def _noun_text(noun: Noun, count: Decimal) -> str:
    return noun(count).replace("{}", "").strip()


def _lone_signs(locale: Locale) -> list[str]:
    """List the signs that need no number, since they hold more than letters and punctuation."""
    currencies, units, _ = nouns_of(locale)
    return [sign for sign in (*currencies, *units) if re.search(r"[^\w ./′″·'-]|[²³]", sign)]


@rule(
    lambda locale: (
        rf"(?:(?<!{LETTER})|(?!{LETTER})){_whole_word(_lone_signs(locale))}"
        rf"|(?<=[\d⁻{SUPERSCRIPT_DIGITS}][{SUPERSCRIPT_DIGITS}] )"
        rf"{_whole_word(nouns_of(locale).units)}"
    ),
    needs=lambda locale: ["$", "%", NOT_ASCII],
)
def lone_sign(match: Match, locale: Locale) -> str:
    """Name a currency or a unit that has no number of its own: `Preise in €`, `10⁶ km`."""
    currencies, units, _ = nouns_of(locale)
    return _noun_text(currencies.get(match[0]) or units[match[0]], _MANY)
